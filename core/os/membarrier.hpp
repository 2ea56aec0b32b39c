#pragma once

#include <atomic>
#include <string>

// Asymmetric fences. A `light_fence` costs nothing, and acts as a full fence with respect to every heavy one.

namespace weft::detail {

/// Which heavy fences this process may use.
struct Membarrier {
  bool process = false;  ///< `fence_process` works.
  bool host = false;     ///< `fence_host` works, and other processes' reaches this one.
  std::string reason;    ///< Why not, if one does not.

  /// Registers with the kernel. That takes microseconds while the process has one thread, and 12 ms or more later.
  static Membarrier enable();
};

inline void light_fence() noexcept { std::atomic_signal_fence(std::memory_order_seq_cst); }

/// Makes every running thread of this process execute a full fence.
void fence_process() noexcept;

/// The same for every registered process of this host.
void fence_host() noexcept;

}  // namespace weft::detail
