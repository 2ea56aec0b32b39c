#pragma once

#include "api/tools/mpiexec/options.hpp"
#include "api/tools/mpiexec/signals.hpp"

namespace weft::mpiexec {

/// Where a process that is to be adopted leaves its PMI socket.
inline constexpr int adoption_fd = 3;

/// Runs the job until none of its processes is left and its output is written. Returns the launcher's exit status.
int supervise(const Options& options, const Signals& signals);

}  // namespace weft::mpiexec
