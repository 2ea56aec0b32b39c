#pragma once

#include <cstdint>

#include "core/base/clock.hpp"
#include "core/thread/thread_record.hpp"
#include "core/worker/commons.hpp"

namespace weft::detail {

/// Whether the threads that use Weft outnumber the cores that they have.
inline bool crowded(const Commons& commons) noexcept {
  return ThreadRecord::awake.load(std::memory_order_relaxed) > commons.core_share;
}

inline bool spins_freely(const Commons& commons) noexcept { return !crowded(commons) && commons.settings.spin_us != 0; }

inline constexpr int spins_between_looks = 64;

/// Decides what a waiting thread does after a poll that found nothing. With a core to itself it spins for the time in
/// the settings, as waking a core costs tens of microseconds. When cores are short it gives way, after a brief spin
/// only if such spins have been paying. Either way it ends up asleep.
class Pacer {
 public:
  enum class Step : std::uint8_t {
    spin,
    look_around,  ///< Spin on, after seeing to the thread's other workers and the deadline.
    yield,
    sleep,
  };

  Pacer(const Commons& commons, ThreadRecord& me) noexcept : commons_{commons}, history_{me.spin} {}

  /// The wait is over.
  ~Pacer() {
    if (!trying_spin_ || history_.misses == 0) return;
    // Threads of two processes that meet on two cores then run on together, so one success is worth much more to them.
    history_.misses = ThreadRecord::awake.load(std::memory_order_relaxed) > 1 ? 0 : history_.misses - 1;
  }

  [[gnu::always_inline]] Step next() noexcept { return --free_spins_ >= 0 ? Step::spin : decide(); }

  /// Something moved, so more may soon.
  void restart() noexcept {
    idle_since_ = never;
    yields_ = 0;
  }

 private:
  Step decide() noexcept;
  Step decide_crowded() noexcept;

  const Commons& commons_;
  SpinHistory& history_;
  int free_spins_ = 0;  // Until the next decision. Reading the clock costs more than a poll.
  int yields_ = 0;
  bool started_ = false;
  bool trying_spin_ = false;
  Time idle_since_ = never;
};

}  // namespace weft::detail
