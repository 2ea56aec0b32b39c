#pragma once

#include <algorithm>

#include "core/os/cpu.hpp"
#include "shm/layout.hpp"

namespace weft::shm {

/// Awaits the answer to a passed baton so that its line crosses once for each message, in place of twice. A look that
/// comes too early takes the line back before the peer has answered in it, so this learns how long to hold off. Looks
/// go one at a time, and ask for the line in order to write it, or it would have to cross again for the next pass.
/// It only chooses moments, and has no say in what is delivered.
class BatonTiming {
 public:
  /// Spends up to about a microsecond, and next to nothing unless answers have been prompt.
  template <class RingHasFrames>
  void await(Baton& baton, std::uint32_t turn, RingHasFrames ring_has_frames) noexcept {
    if (rest_ > 0) {
      --rest_;
      return;
    }
    for (int step = 0; step < delay_; ++step) {
      if (ring_has_frames()) return give_up();
    }
    bool too_early = false;
    for (int look = 0; look < most_looks; ++look) {
      detail::stop_speculation();
      detail::prefetch_for_write(&baton);
      if (baton.turn.load(std::memory_order_relaxed) == turn) [[likely]] {
        baton.noticed.store(static_cast<std::uint16_t>(turn), std::memory_order_relaxed);
        delay_ = std::clamp(delay_ + (too_early ? miss_step : -hit_step), 0, most_delay);
        failures_ = 0;
        return;
      }
      too_early |= baton.noticed.load(std::memory_order_relaxed) == static_cast<std::uint16_t>(turn - 1);
      if (ring_has_frames()) break;
      detail::cpu_relax();
    }
    give_up();
  }

 private:
  // In steps of the delay loop, of about a cycle each. The ratio lets about one wait in nine look too early.
  static constexpr int hit_step = 1;
  static constexpr int miss_step = 8;
  static constexpr int most_delay = 1024;
  static constexpr int most_looks = 12;

  /// This is no prompt exchange. Each time in a row, it is twice as long until the next try.
  void give_up() noexcept {
    delay_ -= delay_ / 4;
    rest_ = (1 << failures_) - 1;
    failures_ = std::min(failures_ + 1, 8);
  }

  int delay_ = 0;
  int rest_ = 0;
  int failures_ = 0;
};

}  // namespace weft::shm
