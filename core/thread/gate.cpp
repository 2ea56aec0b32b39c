#include "core/thread/gate.hpp"

#include <algorithm>
#include <climits>
#include <utility>

#include "core/os/signalling.hpp"

namespace weft::detail {
namespace {

// An eviction costs about as much as a thousand locked entries, so at the most patience it adds a fraction to them.
constexpr std::uint32_t least_patience = 16;
constexpr std::uint32_t most_patience = 4096;

// A running owner leaves within a short message's time. One that stays is copying, or has lost its core.
constexpr int spins_before_sleep = 64;

}  // namespace

void Gate::lock(ThreadRecord& me) noexcept {
  for (int spins = 0; !mutex_.try_lock(); ++spins) {
    if (spins == spins_before_sleep) {
      sleepers_.fetch_add(1, std::memory_order_relaxed);
      mutex_.lock();
      sleepers_.fetch_sub(1, std::memory_order_relaxed);
      break;
    }
    cpu_relax();
  }
  if (std::exchange(biased_, false)) {
    ThreadRecord* owner = owner_.exchange(nullptr, std::memory_order_acquire);
    if (!owner) {
      patience_ /= 2;
    } else if (owner != &me) {
      evict(*owner);
      patience_ = std::clamp(patience_ * 2, least_patience, most_patience);
    }
  }
  streak_ = last_used_by(me) ? std::min(streak_ + 1, most_patience) : 0;
  last_user_.store(&me, std::memory_order_relaxed);
}

void Gate::evict(ThreadRecord& owner) const noexcept {
  const auto gone = [&] { return owner.inside.load(std::memory_order_acquire) != this; };
  fence_process();
  for (int spins = 0; spins < spins_before_sleep; ++spins) {
    if (gone()) return;
    cpu_relax();
  }
  owner.evictors.fetch_add(1, std::memory_order_relaxed);
  fence_process();
  for (auto seen = owner.departures.load(); !gone(); seen = owner.departures.load()) futex_wait(owner.departures, seen);
  owner.evictors.fetch_sub(1, std::memory_order_relaxed);
}

void Gate::wake_evictors(ThreadRecord& me) noexcept {
  me.departures.fetch_add(1);
  futex_wake(me.departures, INT_MAX);
}

bool Gate::try_visit() noexcept {
  if (wanted() || !mutex_.try_lock()) return false;
  if (ThreadRecord* owner = owner_.exchange(nullptr, std::memory_order_acquire)) {
    fence_process();
    if (owner->inside.load(std::memory_order_acquire) == this) {
      owner_.store(owner, std::memory_order_relaxed);
      mutex_.unlock();
      return false;
    }
  }
  biased_ = false;
  return true;
}

void Gate::unlock(bool allow_bias) noexcept {
  if (allow_bias && may_bias_ && streak_ >= patience_) {
    biased_ = true;
    owner_.store(last_user_.load(std::memory_order_relaxed), std::memory_order_relaxed);
  }
  mutex_.unlock();
}

void Gate::disown(ThreadRecord& me) noexcept {
  ThreadRecord* expected = &me;
  if (owned_by(me))
    owner_.compare_exchange_strong(expected, nullptr, std::memory_order_release, std::memory_order_relaxed);
}

}  // namespace weft::detail
