// The processes that run a workload together. The MPI workloads and the floor loops each define the first group of
// functions, and everything else in this folder stands on those.
#pragma once

#include <stdbool.h>
#include <stddef.h>

void team_start(bool thread_multiple);
void team_finish(void);
_Noreturn void team_abort(void);
int team_rank(void);
int team_size(void);

/// The name and version of what carries the messages.
const char* team_library(void);

/// Gives every member the number of every member, in `all[0 .. team_size())`.
void team_gather(double mine, double* all);

void team_barrier(void);
double team_max(double mine);
double team_broadcast(double value, int root);

/// Zeroed memory that all members map, to be freed with `munmap`. It is null for all if they are on several hosts.
void* team_share(size_t bytes);

/// Ends the whole team with a message.
__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char* format, ...);

/// Zeroed memory that starts on a page, to be freed with `free`.
void* allocate_pages(size_t bytes);
