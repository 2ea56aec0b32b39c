#include "core/wait/pacer.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail {
namespace {

/// About two switches' worth: long enough for a partner that is running on another core to answer.
constexpr int crowded_spins = 128;
/// A spin in vain costs more than one that succeeds saves, so it counts for this many.
constexpr int miss_weight = 2;
constexpr int tolerated_misses = 6;
constexpr int most_doublings = 7;

constexpr int most_yields = 32;

}  // namespace

Pacer::Step Pacer::decide() noexcept {
  if (crowded(commons_)) return decide_crowded();
  const Duration budget = std::chrono::microseconds{commons_.settings.spin_us};
  if (budget == Duration{0}) return Step::sleep;
  free_spins_ = spins_between_looks;
  if (!std::exchange(started_, true)) return Step::spin;
  const Time now = commons_.clock->now();
  idle_since_ = std::min(idle_since_, now);
  if (now - idle_since_ < budget) return Step::look_around;
  free_spins_ = 0;
  return Step::sleep;
}

Pacer::Step Pacer::decide_crowded() noexcept {
  free_spins_ = 0;
  if (commons_.settings.spin_us == 0) return Step::sleep;
  if (!std::exchange(started_, true)) {
    if (history_.skips == 0) {
      trying_spin_ = true;
      free_spins_ = crowded_spins;
      return Step::spin;
    }
    --history_.skips;
  }
  if (std::exchange(trying_spin_, false)) {
    history_.misses = std::min(history_.misses + miss_weight, tolerated_misses + most_doublings);
    if (history_.misses > tolerated_misses) history_.skips = 1 << (history_.misses - tolerated_misses);
  }
  return ++yields_ <= most_yields ? Step::yield : Step::sleep;
}

}  // namespace weft::detail
