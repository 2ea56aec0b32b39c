#pragma once

#include <csignal>
#include <string>

namespace weft::mpiexec {

/// What the supervisor receives when the process that the user started has been killed.
inline int orphaned_signal() { return SIGRTMIN; }

/// How the launcher's signals stood when it was started, and which it now takes synchronously.
struct Signals {
  sigset_t inherited_mask;
  sigset_t watched;
};

/// Blocks the signals that the launcher handles. It installs no handler, so ranks inherit the dispositions unchanged.
Signals take_over_signals();

bool is_ignored(int signal);

/// Whether a key sent the signal, in which case the whole process group has it already.
inline bool is_from_keyboard(int signal, int code) {
  return code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT || signal == SIGTSTP);
}

/// "signal 11 (SIGSEGV, Segmentation fault)".
std::string describe_signal(int signal);

}  // namespace weft::mpiexec
