#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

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

}  // namespace

int main(int argc, char** argv) {
  using namespace weft::mpiexec;
  try {
    fill_closed_standard_descriptors();
    const Options options = parse_options(std::vector<std::string>(argv + 1, argv + argc));
    if (!options.answer.empty()) return std::fputs(options.answer.c_str(), stdout) < 0 ? status_failure : 0;
    const Signals signals = take_over_signals();
    return run_guarded(signals, [&] { return supervise(options, signals); });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mpiexec: %s\n", error.what());
    const auto* launch_error = dynamic_cast<const LaunchError*>(&error);
    return launch_error != nullptr ? launch_error->status : status_failure;
  }
}
