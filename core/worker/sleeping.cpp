#include "core/worker/sleeping.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "core/worker/event_loop.hpp"
#include "core/worker/timeline.hpp"
#include "core/worker/timers.hpp"

namespace weft::detail {
namespace {

// Arming after every call would cost a thread that calls all the time more than the calls do. After this many calls
// this close together it leaves the sleepers to its own polls, and to the service thread if it stops.
constexpr unsigned dense_run = 32;
constexpr Duration dense_gap = std::chrono::microseconds{20};

constexpr int polls_per_visit = 64;

void disarm(WorkerCore& worker) noexcept {
  if (!worker.armed.load(std::memory_order_relaxed)) return;
  for (Port* port : worker.open_ports) port->disarm();
  worker.armed.store(false);
  worker.commons.caretaker->resume_ticking();
}

bool calls_are_dense(WorkerCore& worker, Leaving how) noexcept {
  if (how == Leaving::for_good) {
    const Time now = worker.commons.clock->now();
    worker.dense_calls =
        now - std::exchange(worker.last_call, now) < dense_gap ? std::min(worker.dense_calls + 1, dense_run) : 0;
  }
  return worker.dense_calls == dense_run;
}

void keep_watched(WorkerCore& worker) noexcept {
  if (!worker.poller) return worker.sleepers.front().sleeper->wake();
  if (!arm(worker)) worker.poller->sleeper->wake();
}

}  // namespace

void Sleeper::sleep(std::span<WorkerCore* const> polled, Timeout timeout) {
  boost::container::small_vector<int, 8> descriptors;
  for (const WorkerCore* worker : polled) descriptors.push_back(worker->wakeup.set.fd());
  // Only a worker's poller clears its event, so a signal cannot be taken from under this thread.
  if (!polled.empty()) alarm_ = &polled.front()->wakeup.event;
  std::uint32_t expected = preparing;
  if (!state_.compare_exchange_strong(expected, polled.empty() ? on_futex : on_descriptors)) return;
  ThreadRecord::awake.fetch_sub(1, std::memory_order_relaxed);
  polled.empty() ? futex_wait(state_, on_futex, timeout) : sleep_on({descriptors.data(), descriptors.size()}, timeout);
  ThreadRecord::awake.fetch_add(1, std::memory_order_relaxed);
  state_.store(woken);
}

void Sleeper::wake() noexcept {
  const std::uint32_t was = state_.exchange(woken);
  if (was == on_futex) futex_wake(state_);
  if (was == on_descriptors) alarm_->signal();
}

bool arm(WorkerCore& worker) noexcept {
  if (worker.phase.load(std::memory_order_relaxed) == Phase::closed) return false;
  // Chores come first: they may send, and a port must know of a refused frame when it is armed.
  if (!worker.do_chores() && std::ranges::all_of(worker.open_ports, &Port::arm)) {
    if (worker.timeline) worker.timeline->flush();
    if (worker.timers) worker.timers->set_alarm(*worker.commons.clock);
    worker.armed.store(true);
    return true;
  }
  if (worker.armed.load(std::memory_order_relaxed)) {
    disarm(worker);
  } else {
    for (Port* port : worker.open_ports) port->disarm();
  }
  return false;
}

void enter_locked(WorkerCore& worker) noexcept {
  ThreadRecord& me = ThreadRecord::current();
  worker.gate.lock(me);
  auto& recent = me.recent_workers;
  if (recent.front() == worker.index) return;
  auto* const last = std::find(recent.begin(), recent.end() - 1, worker.index);
  std::shift_right(recent.begin(), last + 1, 1);
  recent.front() = static_cast<std::int16_t>(worker.index);
}

void leave_locked(WorkerCore& worker, Leaving how) noexcept {
  if (worker.loop) worker.loop->alert();
  const bool carefree = worker.sleepers.empty() || worker.phase.load(std::memory_order_relaxed) == Phase::closed ||
                        calls_are_dense(worker, how);
  carefree || how == Leaving::to_poll ? disarm(worker) : keep_watched(worker);
  worker.gate.unlock(carefree);
}

void presume_dense(WorkerCore& worker) noexcept {
  worker.dense_calls = dense_run;
  worker.last_call = worker.commons.clock->now();
}

bool attend_loop(WorkerCore& worker) noexcept {
  worker.loop->attend();
  if (!worker.poller) worker.wakeup.event.clear();
  disarm(worker);
  return worker.poll();
}

bool rest_loop(WorkerCore& worker) noexcept {
  enter_locked(worker);
  worker.unwatched.store(true, std::memory_order_relaxed);
  const bool closed = worker.phase.load(std::memory_order_relaxed) == Phase::closed;
  const bool idle = worker.user_work.load(std::memory_order_relaxed) == 0 && (closed || arm(worker));
  idle ? worker.loop->rest() : worker.loop->summon();
  idle ? worker.gate.unlock(false) : leave_locked(worker, Leaving::for_good);
  return idle;
}

Visit visit(WorkerCore& worker) noexcept {
  if (!worker.gate.try_visit()) return Visit::occupied;
  if (!worker.poller) worker.wakeup.event.clear();
  for (Port* port : worker.open_ports) port->disarm();
  bool idle = false;
  int polls = 0;
  for (; polls < polls_per_visit && !idle && !worker.gate.wanted(); ++polls) idle = !worker.poll();
  const bool armed = idle && arm(worker);
  if (!armed) disarm(worker);
  if (armed && !worker.poller) worker.commons.caretaker->watch(worker);
  if (armed) worker.unwatched.store(false, std::memory_order_relaxed);
  if (worker.loop && (!armed || polls > 1)) worker.loop->alert();
  if (worker.commons.asking.load() != 0) worker.wake_sleepers();
  worker.gate.unlock(false);
  return armed ? Visit::armed : Visit::busy;
}

}  // namespace weft::detail
