#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "core/os/cpu.hpp"

namespace weft::detail {

class Gate;

/// What a thread has learnt about whether spinning pays when cores are short.
struct SpinHistory {
  int misses = 0;  ///< Rises when a spin ends in giving way, and falls when one succeeds.
  int skips = 0;   ///< Waits that will give way at once, before spinning is tried again.
};

/// One thread's state in Weft. Records are reused but never freed, so a gate may point at that of an ended thread.
struct alignas(separation_bytes) ThreadRecord {
  /// The gate that this thread has entered by bias. It is per thread so that a preempted ex-owner cannot clear its
  /// successor's mark. Each store is a release, which publishes the worker just left to `Gate::evict`.
  std::atomic<const Gate*> inside{nullptr};
  /// How many threads sleep until this one leaves. `Gate::evict`'s heavy fence pairs with `Gate::leave`'s light one.
  std::atomic<std::uint32_t> evictors{0};
  /// The futex on which they sleep.
  std::atomic<std::uint32_t> departures{0};

  SpinHistory spin;
  unsigned idle_tests = 0;
  /// The indices of the workers that this thread used last, or -1. Its waits keep those moving too.
  std::array<std::int16_t, 8> recent_workers{-1, -1, -1, -1, -1, -1, -1, -1};

  /// The calling thread's record.
  static ThreadRecord& current() { return cached != &stranger ? *cached : adopt(); }

  /// Threads that have a record and are not asleep in a wait. It is a hint, and publishes nothing.
  static inline std::atomic<int> awake{0};

  /// Stands in for a thread that has not called `current` yet, which spares the fast path a test. It owns no gate.
  static ThreadRecord stranger;
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local ThreadRecord* cached = &stranger;

 private:
  static ThreadRecord& adopt();
};

}  // namespace weft::detail
