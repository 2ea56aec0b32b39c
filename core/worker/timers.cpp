#include "core/worker/timers.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>

#include "core/os/check.hpp"

namespace weft::detail {

bool Timer::advance() noexcept {
  if (std::exchange(started_, true)) return true;
  worker().timers->pending_.insert(*this);
  worker().has_chores = true;
  return false;
}

void Timer::end_early(Errc why) noexcept {
  if (!set_base_hook::is_linked()) return;
  auto& pending = worker().timers->pending_;
  pending.erase(pending.iterator_to(*this));
  fail_with(why);
  wake();
}

Timers::Timers(const Wakeup& wakeup)
    : alarm_{Fd::open("timerfd_create", [] { return ::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK); })} {
  wakeup.set.watch(alarm_.get(), EPOLLIN);
}

void Timers::expire(const Clock& clock) noexcept {
  if (pending_.empty()) return;
  const Time now = clock.now();
  while (!pending_.empty() && pending_.begin()->deadline_ <= now) {
    Timer& timer = *pending_.begin();
    pending_.erase(pending_.begin());
    timer.wake();
  }
}

void Timers::set_alarm(const Clock& clock) noexcept {
  const Time earliest = pending_.empty() ? never : pending_.begin()->deadline_;
  if (std::exchange(alarm_time_, earliest) == earliest) return;
  // Setting it also takes back an expiry. Zero stops it.
  const itimerspec setting{
      .it_interval = {},
      .it_value = earliest == never ? timespec{} : to_timespec(std::max(earliest - clock.now(), Duration{1}))};
  ::timerfd_settime(alarm_.get(), 0, &setting, nullptr);
}

Operation& start_timer(WorkerCore& worker, Space& space, Duration delay) {
  if (!worker.running()) fail(Errc::closed, "cannot start a timer");
  if (!worker.timers) worker.timers = std::make_unique<Timers>(worker.wakeup);
  return Composite::launch<Timer>(worker, space, deadline_after(worker.commons.clock->now(), delay));
}

}  // namespace weft::detail
