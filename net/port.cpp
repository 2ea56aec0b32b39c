#include "net/port.hpp"

#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace weft::detail::net {
namespace {

/// A channel goes hot after so many reads in a row that no other channel had a part in, and cools after so many that
/// bring nothing: about as long as a thread spins before it sleeps.
constexpr unsigned reads_to_heat = 8;
constexpr unsigned misses_to_cool = 256;

}  // namespace

TcpPort::TcpPort(PortOptions options, const Wakeup& wakeup)
    : readiness_{options.io_uring, counters_},
      silence_limit_{options.silence_limit},
      carrier_{options.io_uring, counters_},
      acceptor_{readiness_.set(), counters_},
      timer_{
          Fd::open("creating a timer", [] { return ::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC); })} {
  readiness_.set().watch(timer_.get(), EPOLLIN, &timer_);
  wakeup.set.watch(readiness_.set().fd(), EPOLLIN);
}

std::unique_ptr<Channel> TcpPort::make_channel(Link& link, const PeerFacts& peer) {
  return std::make_unique<TcpChannel>(*this, link, peer);
}

void TcpPort::remove(TcpChannel& channel) noexcept {
  unlink<void>(channel);
  if (channel.unflushed) std::erase(unflushed_, &channel);
  if (hot_ == &channel) hot_ = nullptr;
  candidate_ = nullptr;
}

bool TcpPort::poll() noexcept {
  ++polls_;
  return (stirred_ || readiness_.due()) && work();
}

[[gnu::noinline]] bool TcpPort::work() noexcept {
  gathering_ = true;
  urgent_ = !unflushed_.empty();
  bool moved = readiness_.due() && look();
  moved |= read_all();
  if (std::exchange(failures_, false)) {
    for (TcpChannel& channel : channels_) moved |= channel.report_failure();
  }
  moved |= flush();
  stirred_ = hot_ || failures_ || !unflushed_.empty();
  return moved;
}

/// Returns whether anything was ready.
bool TcpPort::look() noexcept {
  const auto events = readiness_.look();
  bool callers = false;
  bool timer = false;
  for (const epoll_event& event : events) {
    if (event.data.ptr == &acceptor_) {
      callers = true;
    } else if (event.data.ptr == &timer_) {
      timer = true;
    } else if (auto* channel = static_cast<TcpChannel*>(event.data.ptr); channel->on_ready(event.events)) {
      readable_.push_back(channel);
    }
  }
  if (callers) acceptor_.serve();
  if (timer) check_all();
  if (acceptor_.has_callers()) start_checking();
  return !events.empty();
}

template <auto start, auto end>
bool TcpPort::transfer(std::span<TcpChannel* const> channels) noexcept {
  std::array<Transfer, Carrier::largest_batch> transfers;
  std::array<TcpChannel*, Carrier::largest_batch> owners;
  bool moved = false;
  for (auto next = channels.begin(); next != channels.end();) {
    std::size_t count = 0;
    for (; next != channels.end() && count < transfers.size(); ++next) {
      if (((*next)->*start)(transfers[count])) owners[count++] = *next;
    }
    carrier_.run(std::span{transfers}.first(count));
    for (std::size_t i = 0; i < count; ++i) moved |= (owners[i]->*end)(transfers[i]);
  }
  return moved;
}

bool TcpPort::read_all() noexcept {
  if (hot_ && readable_.empty() && hot_->resting()) return false;
  // Among several busy channels none is worth a read that may bring nothing.
  const bool crowd = readable_.size() > 1;
  TcpChannel* const lone = readable_.size() == 1 ? readable_.front() : nullptr;
  if (hot_) readable_.push_back(hot_);
  const bool moved = transfer<&TcpChannel::start_read, &TcpChannel::end_read>(readable_);
  readable_.clear();

  if (lone) {
    candidate_reads_ = std::exchange(candidate_, lone) == lone ? candidate_reads_ + 1 : 1;
    if (candidate_reads_ == reads_to_heat) make_hot(lone);
  } else if (moved) {
    candidate_ = nullptr;
    hot_misses_ = 0;
  }
  if (hot_ && (crowd || ++hot_misses_ > misses_to_cool)) make_hot(nullptr);
  return moved;
}

void TcpPort::make_hot(TcpChannel* channel) noexcept {
  if (hot_) hot_->set_hot(false);
  hot_ = channel;
  if (hot_) hot_->set_hot(true);
  hot_misses_ = 0;
  candidate_ = nullptr;
  hot_ ? readiness_.calm() : readiness_.wake();
}

bool TcpPort::flush() noexcept {
  gathering_ = false;
  return urgent_ && write_all();
}

bool TcpPort::write_all() noexcept {
  urgent_ = false;
  flushing_.swap(unflushed_);
  for (TcpChannel* channel : flushing_) channel->unflushed = false;
  const bool moved = transfer<&TcpChannel::start_write, &TcpChannel::end_write>(flushing_);
  flushing_.clear();
  return moved;
}

bool TcpPort::arm() noexcept {
  if (hot_) make_hot(nullptr);
  return !write_all() && !failures_;
}

void TcpPort::start_checking() noexcept {
  if (std::exchange(checking_, true)) return;
  const itimerspec once{.it_interval = {}, .it_value = {.tv_sec = 1, .tv_nsec = 0}};
  ::timerfd_settime(timer_.get(), 0, &once, nullptr);
}

void TcpPort::check_all() noexcept {
  std::uint64_t expiries = 0;
  if (::read(timer_.get(), &expiries, sizeof expiries) < 0) return;
  checking_ = false;
  const Time now = std::chrono::steady_clock::now();
  acceptor_.drop_late_callers(now);
  for (TcpChannel& channel : channels_) {
    if (channel.check(now)) start_checking();
  }
}

void TcpPort::count(std::vector<Counter>& counters) const {
  counters.insert(counters.end(), {{"tcp.io_uring_bytes", counters_.io_uring_bytes},
                                   {"tcp.io_uring_calls", counters_.io_uring_calls},
                                   {"tcp.direct_bytes", counters_.direct_bytes},
                                   {"tcp.direct_calls", counters_.direct_calls},
                                   {"tcp.readiness_calls", counters_.readiness_calls},
                                   {"tcp.writes", counters_.writes},
                                   {"tcp.in_place_bytes", counters_.in_place_bytes},
                                   {"tcp.strangers", counters_.strangers},
                                   {"tcp.spare_bytes", blocks_.spare_bytes()}});
}

}  // namespace weft::detail::net
