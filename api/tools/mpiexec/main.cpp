#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "api/tools/mpiexec/error.hpp"
#include "api/tools/mpiexec/guard.hpp"
#include "api/tools/mpiexec/supervisor.hpp"

namespace {

// Otherwise a pipe or socket could take a standard number, and be mistaken for that stream.
void fill_closed_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) weft::mpiexec::checked(::open("/dev/null", O_RDWR), "open /dev/null");
  }
}

/// The launcher and the jobs that it spawns must not keep that process's other descriptors open, nor run alone too.
void prepare_adoption() {
  using namespace weft::mpiexec;
  int type = 0;
  socklen_t size = sizeof type;
  if (::getsockopt(adoption_fd, SOL_SOCKET, SO_TYPE, &type, &size) != 0)
    reject("--adopt is for Weft's library, which passes a socket with it");
  ::fcntl(adoption_fd, F_SETFD, FD_CLOEXEC);
  ::syscall(SYS_close_range, adoption_fd + 1, ~0U, 0);
  ::unsetenv("WEFT_LAUNCHER");
}

}  // namespace

int main(int argc, char** argv) {
  using namespace weft::mpiexec;
  try {
    fill_closed_standard_descriptors();
    const Options options = parse_options(std::vector<std::string>(argv + 1, argv + argc));
    if (!options.answer.empty()) return std::fputs(options.answer.c_str(), stdout) < 0 ? status_failure : 0;
    if (options.adopts) prepare_adoption();
    const Signals signals = take_over_signals();
    return run_guarded(signals, [&] { return supervise(options, signals); });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mpiexec: %s\n", error.what());
    const auto* launch_error = dynamic_cast<const LaunchError*>(&error);
    return launch_error != nullptr ? launch_error->status : status_failure;
  }
}
