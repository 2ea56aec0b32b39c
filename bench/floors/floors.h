// The floors: what two processes reach with a bare loop, with no library, no matching and no waiting but a spin.
#pragma once

#include <stdatomic.h>

#include "../harness/workload.h"

Sample shared_line(const Parameters* parameters);
Sample two_rings(const Parameters* parameters);
Sample ring_rate(const Parameters* parameters);
Sample attached_copy(const Parameters* parameters);
Sample mapped_copy(const Parameters* parameters);
Sample pipeline(const Parameters* parameters);
Sample columns(const Parameters* parameters);
Sample yield_ring(const Parameters* parameters);
Sample line_barrier(const Parameters* parameters);
Sample yield_barrier(const Parameters* parameters);
Sample tcp_latency(const Parameters* parameters);
Sample tcp_rate(const Parameters* parameters);

/// A count that only grows, alone on its pair of cache lines. `publish` hands over all that was written before it to
/// the partner's `await`.
typedef struct {
  _Alignas(128) _Atomic uint64_t value;
} Counter;

static inline void publish(_Atomic uint64_t* count, uint64_t value) {
  atomic_store_explicit(count, value, memory_order_release);
}

static inline void await(_Atomic uint64_t* count, uint64_t value) {
  while (atomic_load_explicit(count, memory_order_acquire) < value) {
  }
}

/// Measures a loop whose state is `bytes` of zeroed memory that both processes map.
Sample measure_shared(Loop* loop, size_t bytes, const Parameters* parameters);
