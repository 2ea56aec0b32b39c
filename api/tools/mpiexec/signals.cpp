#include "api/tools/mpiexec/signals.hpp"

#include "api/tools/mpiexec/error.hpp"

namespace weft::mpiexec {

bool is_ignored(int signal) {
  struct sigaction action{};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

Signals take_over_signals() {
  Signals signals{};
  ::sigemptyset(&signals.watched);
  for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, orphaned_signal()}) {
    ::sigaddset(&signals.watched, signal);
  }
  if (!is_ignored(SIGHUP)) ::sigaddset(&signals.watched, SIGHUP);  // It is ignored under nohup.
  std::signal(SIGCHLD, SIG_DFL);                                   // Ignoring it would discard exit statuses.
  sigset_t blocked = signals.watched;
  ::sigaddset(&blocked, SIGPIPE);
  ::sigaddset(&blocked, SIGXFSZ);
  ::sigprocmask(SIG_BLOCK, &blocked, &signals.inherited_mask);
  return signals;
}

std::string describe_signal(int signal) {
  const char* name = ::sigabbrev_np(signal);
  if (name == nullptr) return fmt::format("signal {}", signal);
  return fmt::format("signal {} (SIG{}, {})", signal, name, ::sigdescr_np(signal));
}

}  // namespace weft::mpiexec
