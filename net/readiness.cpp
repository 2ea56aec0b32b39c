#include "net/readiness.hpp"

#include <algorithm>

namespace weft::detail::net {
namespace {

/// Together they cost a few times what setting the doorbell does.
constexpr unsigned looks_after_traffic = 64;

// The gap between looks grows by a sixteenth of the time that the sockets stay quiet, up to what waking a thread takes.
constexpr Duration shortest_gap = std::chrono::microseconds{3};
constexpr Duration longest_gap = std::chrono::microseconds{20};

/// Reading the clock takes longer than a poll of shared memory, so polls that come this densely share a reading.
constexpr Duration dense_gap = std::chrono::microseconds{2};
constexpr unsigned polls_per_reading = 16;

constexpr unsigned highest_price = 1 << 16;

}  // namespace

bool Readiness::due_by_the_clock() noexcept {
  const Time now = std::chrono::steady_clock::now();
  const bool dense = now - std::exchange(last_reading_, now) < dense_gap;
  if (dense && now < next_look_) blind_polls_ = polls_per_reading - 1;
  return now >= next_look_;
}

std::span<const epoll_event> Readiness::look() noexcept {
  doorbell_set_ = false;
  ++counters_.readiness_calls;
  const int count = ::epoll_wait(set_.fd(), events_.data(), static_cast<int>(events_.size()), 0);
  if (count > 0) {
    eager_looks_ = looks_after_traffic;
    gap_ = {};
    return std::span{events_}.first(static_cast<std::size_t>(count));
  }
  if (eager_looks_ != 0) {
    --eager_looks_;
  } else {
    gap_ = std::clamp(gap_ + (gap_ / 16), shortest_gap, longest_gap);
    next_look_ = std::chrono::steady_clock::now() + gap_;
    if (io_uring_) set_doorbell();
  }
  return {};
}

void Readiness::set_doorbell() noexcept {
  const auto me = std::this_thread::get_id();
  if (!doorbell_ || ringer_ != me) {
    claim_ = std::exchange(claimant_, me) == me ? claim_ + 1 : 0;
    if (claim_ < price_) return;
    claim_ = 0;
    price_ = std::min(2 * price_, highest_price);
    ringer_ = me;
    try {
      doorbell_.emplace(set_.fd());
    } catch (const std::exception&) {
      return;  // Descriptors and locked memory may be there the next time.
    }
  }
  ++counters_.readiness_calls;
  doorbell_set_ = doorbell_->set();
  if (!doorbell_set_) doorbell_.reset();
}

}  // namespace weft::detail::net
