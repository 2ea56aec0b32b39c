#include "test/support/command.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <ostream>
#include <system_error>

#include "api/tools/mpiexec/fd.hpp"

namespace weft::test {
namespace {

using Clock = std::chrono::steady_clock;
using mpiexec::Fd;

template <class Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), call};
  return result;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::transform(words.begin(), words.end(), pointers.begin(), [](auto& w) { return const_cast<char*>(w.c_str()); });
  return pointers;
}

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  for (const std::string& change : changes) {
    const std::string prefix = change.substr(0, change.find('=')) + '=';
    std::erase_if(entries, [&](const std::string& entry) { return entry.starts_with(prefix); });
    if (change.starts_with(prefix)) entries.push_back(change);
  }
  return entries;
}

/// How the child is set up, and the descriptors that must stay open until it has started.
struct Recipe {
  Recipe() {
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawnattr_init(&attributes);
    sigset_t signals{};
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  ~Recipe() {
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
  }

  void give(Fd fd, int target) {
    ::posix_spawn_file_actions_adddup2(&actions, fd.get(), target);
    given.push_back(std::move(fd));
  }

  void give_input(const std::string& text) {
    Fd file{checked(::memfd_create("input", MFD_CLOEXEC), "memfd_create")};
    checked(::pwrite(file.get(), text.data(), text.size(), 0), "pwrite");
    give(std::move(file), STDIN_FILENO);
  }

  Fd capture(int target) {
    std::array<int, 2> ends{};
    checked(::pipe2(ends.data(), O_CLOEXEC), "pipe2");
    give(Fd{ends[1]}, target);
    return Fd{ends[0]};
  }

  Fd give_terminal() {
    Fd master{checked(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), "posix_openpt")};
    checked(::unlockpt(master.get()), "unlockpt");
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, ::ptsname(master.get()), O_RDWR, 0);
    ::posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO);
    return master;
  }

  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
  std::vector<Fd> given;
};

struct Capture {
  Fd fd;
  bool open = false;  ///< The descriptor outlasts this, as closing a terminal would hang up on its user.

  void read_into(std::string& text) {
    std::array<char, 64 << 10> buffer;
    const ssize_t size = ::read(fd.get(), buffer.data(), buffer.size());
    if (size > 0) text.append(buffer.data(), static_cast<std::size_t>(size));
    open = size > 0;
  }
};

int occurrences(std::string_view text, std::string_view wanted) {
  int count = 0;
  for (auto at = text.find(wanted); at != std::string_view::npos; at = text.find(wanted, at + wanted.size())) ++count;
  return count;
}

}  // namespace

struct Command::State {
  pid_t pid = 0;
  Fd running;  ///< A pidfd, until the program exits.
  Capture out;
  Capture err;
  Clock::time_point deadline;
  CommandResult result;

  /// False if there is nothing left to wait for, or no time.
  bool wait() {
    if (!running && !out.open && !err.open) return false;
    std::array<pollfd, 3> fds{{{running.get(), POLLIN, 0},
                               {out.open ? out.fd.get() : -1, POLLIN, 0},
                               {err.open ? err.fd.get() : -1, POLLIN, 0}}};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    result.timed_out = left <= 0;
    if (result.timed_out) return false;
    ::poll(fds.data(), fds.size(), static_cast<int>(left));
    if (fds[0].revents != 0) running = Fd{};
    if (fds[1].revents != 0) out.read_into(result.out);
    if (fds[2].revents != 0) err.read_into(result.err);
    return true;
  }

  // Waiting comes last, so that the group's number cannot have passed to another process.
  void end() {
    if (pid == 0) return;
    ::kill(-pid, SIGKILL);
    int status = 0;
    ::waitpid(std::exchange(pid, 0), &status, 0);
    if (!result.timed_out) result.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
};

Command::Command(const std::vector<std::string>& arguments, const CommandOptions& options)
    : state_{std::make_unique<State>()} {
  Recipe recipe;
  if (options.terminal) {
    state_->out = {recipe.give_terminal(), true};
  } else {
    recipe.give_input(options.input);
    state_->out = {recipe.capture(STDOUT_FILENO), true};
    state_->err = {recipe.capture(STDERR_FILENO), true};
  }
  if (!options.directory.empty()) ::posix_spawn_file_actions_addchdir_np(&recipe.actions, options.directory.c_str());
  const auto environment = environment_with(options.environment);
  const int error = ::posix_spawnp(&state_->pid, arguments.at(0).c_str(), &recipe.actions, &recipe.attributes,
                                   pointers_to(arguments).data(), pointers_to(environment).data());
  if (error != 0) throw std::system_error{error, std::generic_category(), "cannot run " + arguments[0]};
  state_->running = Fd{static_cast<int>(checked(::syscall(SYS_pidfd_open, state_->pid, 0), "pidfd_open"))};
  state_->deadline = Clock::now() + options.deadline;
}

Command::~Command() { state_->end(); }

pid_t Command::pid() const { return state_->pid; }

const std::string& Command::output() const { return state_->result.out; }

bool Command::wait_for_output(std::string_view text, int times) {
  while (occurrences(output(), text) < times) {
    if (!state_->out.open || !state_->wait()) return false;
  }
  return true;
}

void Command::type(std::string_view keys) { checked(::write(state_->out.fd.get(), keys.data(), keys.size()), "write"); }

CommandResult Command::finish() {
  while (state_->wait()) continue;
  state_->end();
  return state_->result;
}

CommandResult run_command(const std::vector<std::string>& arguments, const CommandOptions& options) {
  return Command{arguments, options}.finish();
}

std::ostream& operator<<(std::ostream& stream, const CommandResult& result) {
  constexpr std::size_t shown_bytes = 8 << 10;
  stream << (result.timed_out ? "timed out" : "status " + std::to_string(result.status));
  return stream << "\nstdout:\n"
                << result.out.substr(0, shown_bytes) << "\nstderr:\n"
                << result.err.substr(0, shown_bytes);
}

}  // namespace weft::test
