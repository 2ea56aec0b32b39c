// How far apart two cores are. On a virtual machine that changes within seconds, and triples a latency.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/// Confines the calling thread to one of the cores that it may use, which the ranks take in turn.
void bind_to_core(int rank);

/// Finds two members of the team on different cores. All members call it once, before `distance_ns`.
void distance_prepare(void);

/// The time in which a cache line crosses between the two cores, or 0 if the team has only one, or several hosts.
/// All members call it, and rank 0 gets the answer.
double distance_ns(void);

/// One side's part in passing a counter back and forth through one line. The counter starts at `2 * first_trip`.
static inline void bounce_line(_Atomic uint64_t* line, int side, uint64_t first_trip, long trips) {
  // Relaxed: the counter is the whole message, and publishes nothing else.
  for (uint64_t turn = 2 * first_trip + side; trips > 0; --trips, turn += 2) {
    while (atomic_load_explicit(line, memory_order_relaxed) != turn) {
    }
    atomic_store_explicit(line, turn + 1, memory_order_relaxed);
  }
}
