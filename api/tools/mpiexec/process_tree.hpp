#pragma once

#include <sys/types.h>

#include <vector>

namespace weft::mpiexec {

/// Every process below this one, parents first. Empty where /proc is absent or belongs to another PID namespace.
std::vector<pid_t> descendants();

/// Whether the process has begun to exit or to dump core, which can take long before it can be waited for.
bool is_dying(pid_t pid);

}  // namespace weft::mpiexec
