#include "bench/compare/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <csignal>
#include <cstring>
#include <fstream>
#include <utility>

#include "bench/compare/fd.hpp"

namespace weft::compare {
namespace {

using Clock = std::chrono::steady_clock;

std::string shell_word(const std::string& word) {
  const auto plain = [](unsigned char letter) { return std::isalnum(letter) || std::strchr("_-+=:,./", letter); };
  if (!word.empty() && std::ranges::all_of(word, plain)) return word;
  return "'" + boost::replace_all_copy(word, "'", "'\\''") + "'";
}

[[noreturn]] void become(Command command, int output, int errors) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  for (auto& assignment : command.environment) putenv(assignment.data());
  std::vector<char*> arguments;
  arguments.reserve(command.arguments.size() + 1);
  for (auto& argument : command.arguments) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  fmt::print(stderr, "error: cannot run {}: {}\n", arguments[0], std::strerror(errno));
  _exit(127);
}

/// A file in memory that many processes write to. Unlike a pipe it never holds them up, nor wakes this process.
class Capture {
 public:
  Capture() { checked(fcntl(fd(), F_SETFL, O_APPEND), "fcntl"); }
  [[nodiscard]] int fd() const { return file_.get(); }
  [[nodiscard]] std::size_t size() const { return lseek(fd(), 0, SEEK_END); }
  [[nodiscard]] std::string text() const {
    std::string text(size(), '\0');
    text.resize(checked(pread(fd(), text.data(), text.size(), 0), "pread"));
    return text;
  }

 private:
  Fd file_{memfd_create("output", MFD_CLOEXEC), "memfd_create"};
};

bool ends_within(const Fd& process, std::chrono::duration<double, std::milli> timeout) {
  pollfd watch{process.get(), POLLIN, 0};
  return poll(&watch, 1, static_cast<int>(timeout.count())) > 0;
}

bool ends_while_writing(const Fd& process, const Capture& output, std::chrono::duration<double> patience) {
  std::size_t written = 0;
  for (auto last_write = Clock::now(); Clock::now() - last_write < patience;) {
    if (ends_within(process, patience / 8)) return true;
    if (std::exchange(written, output.size()) != written) last_write = Clock::now();
  }
  return false;
}

// Launchers put ranks in sessions of their own, but as orphans they all come to their subreaper.
void end_descendants() {
  do {
    std::ifstream children{fmt::format("/proc/self/task/{}/children", getpid())};
    for (pid_t child = 0; children >> child;) kill(child, SIGKILL);
  } while (wait(nullptr) > 0);
}

std::string describe(int status) {
  if (WIFSIGNALED(status)) return fmt::format("failed ({})", strsignal(WTERMSIG(status)));
  return status == 0 ? "" : fmt::format("failed (status {})", WEXITSTATUS(status));
}

}  // namespace

std::string Command::text() const {
  std::string line = environment.empty() ? "" : "env";
  for (const Words* words : {&environment, &arguments})
    for (const auto& word : *words) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

Outcome run(const Command& command, std::chrono::duration<double> patience) {
  checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
  const Capture output;
  const Capture errors;
  const auto start = Clock::now();
  const pid_t child = checked(fork(), "fork");
  if (child == 0) become(command, output.fd(), errors.fd());
  const Fd process{syscall(SYS_pidfd_open, child, 0), "pidfd_open"};

  const bool ended = ends_while_writing(process, output, patience);
  const auto elapsed = Clock::now() - start;
  if (!ended) {
    // A launcher that is asked first removes its files.
    kill(child, SIGTERM);
    if (!ends_within(process, std::chrono::seconds{2})) kill(child, SIGKILL);
  }
  int status = 0;
  checked(waitpid(child, &status, 0), "waitpid");
  end_descendants();
  return {output.text(), errors.text(), ended ? describe(status) : "timed out", elapsed};
}

}  // namespace weft::compare
