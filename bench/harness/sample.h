// Takes one time-bounded sample of a loop that the whole team runs.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t first;  ///< Iterations are numbered from here, and no number is used twice in a sample.
  uint64_t end;
  bool thorough;  ///< Write and check every byte, where a timed batch may look only at a message's ends.
} Batch;

typedef void Loop(void* state, Batch batch);

typedef struct {
  double value;
  double before_ns;  ///< The distance between the cores just before the timed part, or 0 if it was not taken.
  double after_ns;
} Sample;

double now_s(void);

/// Warms `loop` up and times it for about `seconds`, between two thorough batches that are not timed.
/// The value is the slowest member's seconds per iteration.
Sample measure(Loop* loop, void* state, double seconds);

/// From seconds per iteration to nanoseconds per operation.
static inline Sample as_ns(Sample sample, double operations_per_iteration) {
  sample.value *= 1e9 / operations_per_iteration;
  return sample;
}

/// From seconds per iteration to units per second.
static inline Sample as_rate(Sample sample, double units_per_iteration) {
  sample.value = units_per_iteration / sample.value;
  return sample;
}
