#include "core/service/rounds.hpp"

#include <sys/epoll.h>

#include <algorithm>

#include "core/worker/sleeping.hpp"

namespace weft::detail {
namespace {

/// A tick takes a core from the job for some microseconds. An operation whose owner computes waits for up to two.
constexpr Duration tick_period = std::chrono::milliseconds{2};

/// The period while messages are being withheld, and how long a sender may keep them before a tick sends them for it.
constexpr Duration hasty_tick_period = std::chrono::milliseconds{1};
constexpr Duration longest_withholding = std::chrono::microseconds{200};

std::uint32_t polls_of(const WorkerCore& worker) noexcept { return worker.polls.load(std::memory_order_relaxed); }

}  // namespace

Rounds::Rounds(Reactor& reactor, WorkerTable& table) : reactor_{reactor}, table_{table}, timer_{reactor} {
  reactor.watch(watched_.fd(), EPOLLIN, [this] { on_readable(); });
}

Rounds::~Rounds() { reactor_.forget(watched_.fd()); }

bool Rounds::watch(WorkerCore& worker) noexcept try {
  watched_.watch(worker.wakeup.set.fd(), EPOLLIN | EPOLLONESHOT, &worker);
  return true;
} catch (const std::exception&) {
  some_unwatched_.store(true);
  return false;
}

const std::vector<WorkerCore*>& Rounds::workers() {
  std::ranges::copy(table_.made_after(workers_.size()), std::back_inserter(workers_));
  return workers_;
}

void Rounds::on_readable() {
  std::array<epoll_event, 64> events;
  const int count = ::epoll_wait(watched_.fd(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span{events}.first(static_cast<std::size_t>(std::max(count, 0)))) {
    const WorkerCore& worker = *static_cast<WorkerCore*>(event.data.ptr);
    if (worker.armed.load())
      rounds_[static_cast<std::size_t>(worker.index)] = {.polls_seen = polls_of(worker), .due = true};
  }
}

void Rounds::tick() {
  ticking_.store(false);
  hasty_.store(haste_asked_.exchange(false));
  const bool all_watched = !some_unwatched_.exchange(false);
  for (const WorkerCore* worker : workers()) {
    Round& round = rounds_[static_cast<std::size_t>(worker->index)];
    const bool watched = worker->armed.load() && !worker->unwatched.load(std::memory_order_relaxed);
    if (!std::exchange(round.put_off, false) && watched && all_watched) continue;
    ticking_.store(true);
    const std::uint32_t polls = polls_of(*worker);
    round.due = std::exchange(round.polls_seen, polls) == polls || worker->armed.load();
    if (const Time since = worker->withheld_since.load(std::memory_order_relaxed); since != never) {
      hasty_.store(true);
      round.due |= worker->commons.clock->now() - since > longest_withholding;
    }
  }
}

bool Rounds::run() {
  bool more = false;
  for (WorkerCore* worker : workers()) {
    Round& round = rounds_[static_cast<std::size_t>(worker->index)];
    // Polls that are not this thread's mean that the owner is back.
    const bool owner_back = polls_of(*worker) != round.polls_seen && !worker->armed.load();
    if (!(std::exchange(round.due, false) && !owner_back) && !(hurrying_ && !worker->armed.load())) continue;
    const Visit result = visit(*worker);
    round = {.polls_seen = polls_of(*worker), .due = result == Visit::busy, .put_off = result == Visit::occupied};
    more |= round.due;
    if (result != Visit::armed) ticking_.store(true);
  }
  if (!ticking_.load() && !timer_.running()) hasty_.store(false);
  const bool hastened = haste_asked_.load() && !hasty_.exchange(true);
  if (hastened || (ticking_.load() && !timer_.running()))
    timer_.start(hasty_.load() ? hasty_tick_period : tick_period, [this] { tick(); });
  return more;
}

}  // namespace weft::detail
