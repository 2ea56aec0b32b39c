#pragma once

#include <functional>

#include "api/tools/mpiexec/signals.hpp"

namespace weft::mpiexec {

/// Runs `supervise` in a child process, passes signals on to it, and returns its result in both processes.
///
/// The kernel can kill a process's children when it dies, but not their children. With two processes, each of which
/// adopts orphans, whichever outlives a SIGKILL ends everything that the job started.
int run_guarded(const Signals& signals, const std::function<int()>& supervise);

}  // namespace weft::mpiexec
