#include "api/tools/mpiexec/guard.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/tools/mpiexec/error.hpp"
#include "api/tools/mpiexec/process_tree.hpp"

namespace weft::mpiexec {
namespace {

void take_default_action(int signal) {
  sigset_t only{};
  ::sigemptyset(&only);
  ::sigaddset(&only, signal);
  ::raise(signal);
  ::sigprocmask(SIG_UNBLOCK, &only, nullptr);
  ::sigprocmask(SIG_BLOCK, &only, nullptr);
}

void kill_adopted_processes() {
  for (bool killed = true; killed;) {
    killed = false;
    for (const pid_t pid : descendants()) killed |= ::kill(pid, SIGKILL) == 0;
    if (killed && ::wait(nullptr) < 0) return;
    while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
  }
}

int guard(const Signals& signals, pid_t supervisor) {
  bool interrupted_by_key = false;
  int status = 0;
  while (::waitpid(supervisor, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int signal = ::sigwaitinfo(&signals.watched, &info);
    if (signal < 0 || signal == SIGCHLD) continue;
    if (is_from_keyboard(signal, info.si_code)) {
      interrupted_by_key |= signal == SIGINT;
      if (signal == SIGTSTP) take_default_action(SIGTSTP);
    } else {
      ::kill(supervisor, signal);
      if (signal == SIGTSTP) ::raise(SIGSTOP);
    }
  }
  if (WIFSIGNALED(status)) {
    kill_adopted_processes();
    throw LaunchError{status_signal_base + WTERMSIG(status), EINTR,
                      "the job's supervisor was killed by " + describe_signal(WTERMSIG(status))};
  }
  // A shell leaves a loop on Ctrl-C only if the command died of the signal.
  if (interrupted_by_key && WEXITSTATUS(status) == status_signal_base + SIGINT) take_default_action(SIGINT);
  return WEXITSTATUS(status);
}

}  // namespace

int run_guarded(const Signals& signals, const std::function<int()>& supervise) {
  const pid_t self = ::getpid();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (const pid_t child = checked(::fork(), "start the supervisor"); child != 0) return guard(signals, child);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_NAME, "weft-supervisor");  // So that killing mpiexec by name leaves this process to clean up.
  ::prctl(PR_SET_PDEATHSIG, orphaned_signal());
  return ::getppid() == self ? supervise() : status_failure;
}

}  // namespace weft::mpiexec
