#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/clock.hpp"
#include "core/worker/uplink.hpp"

namespace weft::detail {

/// Tells a burst of nonblocking sends on one channel from a lone one. The channel refuses the messages of a burst, all
/// but the first; the core keeps them, and offers them again together when anybody waits or tests. `polls` is any
/// number that changes with each poll of the port.
class Burst {
 public:
  /// Whether to refuse a short message that comes outside a poll.
  [[nodiscard]] bool withholds(Link& link, std::uint64_t polls) noexcept {
    if (polls_ != polls) return false;
    if (!bursting_ && std::chrono::steady_clock::now() < deadline_) {
      bursting_ = true;
      note_withheld(link);
    }
    return bursting_;
  }

  /// One that was not withheld has left. Where that is costly, say when it started: a send that follows it more closely
  /// than it took is part of a burst too.
  void sent_alone(std::uint64_t polls, Time start = never) noexcept {
    const Time end = std::chrono::steady_clock::now();
    polls_ = polls;
    deadline_ = end + std::max(end - std::min(start, end), gap);
    bursting_ = false;
  }

 private:
  /// A sender that pauses for longer is computing between its messages, and may go on to do so for long.
  static constexpr Duration gap = std::chrono::microseconds{5};

  std::uint64_t polls_ = ~std::uint64_t{0};
  Time deadline_;
  bool bursting_ = false;
};

}  // namespace weft::detail
