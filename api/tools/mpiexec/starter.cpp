#include "api/tools/mpiexec/starter.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <tuple>

#include "api/tools/mpiexec/channel.hpp"

namespace weft::mpiexec {
namespace {

// Clear of the numbers that scripts like to redirect (3, 4, 5 and 9), yet a single digit, which dash requires.
constexpr int preferred_pmi_fd = 7;
constexpr int spare_descriptors = 16;

/// Everything is prepared beforehand, because until it execs the child borrows the launcher's memory.
struct Plan {
  const Executable& executable;
  const RankSetup& setup;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  std::vector<unsigned long> affinity;
  const sigset_t& signal_mask;
  const rlimit& descriptor_limit;
  int null_fd;
  pid_t launcher;
};

struct Failure {
  const char* action;
  int code;
};

/// Returns only on failure, with what could not be done.
const char* become_rank(const Plan& plan) {
  const RankSetup& setup = plan.setup;
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != plan.launcher) return "supervise";
  const bool reads_input = setup.rank == 0 && !setup.spawned;
  if ((!reads_input && ::dup2(plan.null_fd, STDIN_FILENO) < 0) || ::dup2(setup.output_fd, STDOUT_FILENO) < 0 ||
      ::dup2(setup.error_fd, STDERR_FILENO) < 0 || ::dup2(setup.pmi_fd, plan.null_fd) < 0) {
    return "pass descriptors to";
  }
  const std::string& directory = plan.executable.program.directory;
  if (!directory.empty() && ::chdir(directory.c_str()) != 0) return "enter the working directory of";
  if (!plan.affinity.empty()) {
    const auto* mask = reinterpret_cast<const cpu_set_t*>(plan.affinity.data());
    if (::sched_setaffinity(0, plan.affinity.size() * sizeof(unsigned long), mask) != 0) return "bind";
  }
  ::setrlimit(RLIMIT_NOFILE, &plan.descriptor_limit);
  ::sigprocmask(SIG_SETMASK, &plan.signal_mask, nullptr);
  ::execve(plan.executable.file.c_str(), plan.arguments.data(), plan.environment.data());
  return "run";
}

// posix_spawn can set neither the parent-death signal, the affinity nor a limit.
[[gnu::noinline]] pid_t run_child(const Plan& plan, int failure_fd) {
  const pid_t pid = ::vfork();  // NOLINT(bugprone-unsafe-functions)
  if (pid != 0) return pid;
  const Failure failure{become_rank(plan), errno};
  std::ignore = ::write(failure_fd, &failure, sizeof failure);
  ::_exit(status_cannot_run);
}

void point_at(const std::vector<std::string>& words, std::vector<char*>& pointers) {
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
}

std::vector<std::string> variables_of(const RankSetup& setup, int pmi_fd) {
  std::vector<std::string> entries{
      fmt::format("PMI_FD={}", pmi_fd), fmt::format("PMI_RANK={}", setup.rank), fmt::format("PMI_SIZE={}", setup.size),
      fmt::format("MPI_LOCALRANKID={}", setup.rank), fmt::format("MPI_LOCALNRANKS={}", setup.size)};
  if (setup.spawned) entries.emplace_back("PMI_SPAWNED=1");
  return entries;
}

bool is_text(const std::string& path) {
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::array<char, 128> start{};
  const ssize_t size = file ? ::read(file.get(), start.data(), start.size()) : -1;
  return size >= 0 && std::memchr(start.data(), 0, static_cast<std::size_t>(size)) == nullptr;
}

/// A shell runs a script that has no `#!` line, so the launcher does.
Executable under_shell(Executable script) {
  script.program.arguments.front() = script.file;
  script.program.arguments.insert(script.program.arguments.begin(), "sh");
  script.file = "/bin/sh";
  return script;
}

}  // namespace

Starter::Starter(const sigset_t& inherited_mask) : inherited_mask_{inherited_mask} {
  const Fd null{checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null")};
  null_ = Fd{checked(::fcntl(null.get(), F_DUPFD_CLOEXEC, preferred_pmi_fd), "reserve a descriptor")};
  checked(::getrlimit(RLIMIT_NOFILE, &inherited_limit_), "read the descriptor limit");
  const rlimit raised{inherited_limit_.rlim_max, inherited_limit_.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &raised);
}

void Starter::check_room(long long ranks, int descriptors_each) const {
  const auto needed = static_cast<rlim_t>(ranks * descriptors_each + spare_descriptors);
  if (needed <= inherited_limit_.rlim_max) return;
  throw LaunchError{status_failure, EMFILE,
                    fmt::format("{} ranks need {} open files, and the limit (ulimit -Hn) is {}", ranks, needed,
                                inherited_limit_.rlim_max)};
}

pid_t Starter::start(const Executable& executable, const RankSetup& setup) {
  const auto own_variables = variables_of(setup, null_.get());
  Plan plan{executable,       setup,       {},        {}, affinity_mask(setup.cpus), inherited_mask_,
            inherited_limit_, null_.get(), ::getpid()};
  point_at(executable.program.arguments, plan.arguments);
  plan.arguments.push_back(nullptr);
  point_at(executable.environment, plan.environment);
  point_at(own_variables, plan.environment);
  plan.environment.push_back(nullptr);

  // A failure comes back by pipe and not through memory, because sanitizers and emulators turn vfork into fork.
  Channel failures = open_pipe();
  const pid_t pid = checked(run_child(plan, failures.write_end.get()), "start a process");
  failures.write_end = Fd{};
  Failure failure{};
  if (::read(failures.read_end.get(), &failure, sizeof failure) <= 0) return pid;
  ::waitpid(pid, nullptr, 0);
  const auto [action, code] = failure;
  if (code == ENOEXEC && executable.file != "/bin/sh" && is_text(executable.file)) {
    return start(under_shell(executable), setup);
  }
  // The file itself was there a moment ago.
  const char* cause =
      code == ENOENT ? "its interpreter (the #! line, or the ELF loader) is missing" : std::strerror(code);
  throw LaunchError{code == ENOENT ? status_not_found : status_cannot_run, code,
                    fmt::format("cannot {} '{}': {}", action, executable.program.arguments.front(), cause)};
}

}  // namespace weft::mpiexec
