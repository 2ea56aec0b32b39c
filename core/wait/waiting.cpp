#include "core/wait/waiting.hpp"

#include <execinfo.h>
#include <sched.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "core/wait/pacer.hpp"
#include "core/wait/user_code.hpp"
#include "core/worker/closing.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/sleeping.hpp"
#include "core/worker/timeline.hpp"

namespace weft::detail {
namespace {

template <class T>
using Few = boost::container::small_vector<T, 8>;

using Operations = std::span<Operation* const>;
using Workers = std::span<WorkerCore* const>;

constexpr unsigned idle_tests_between_looks = 32;

/// Reading another thread's count of polls takes a cache line from it, so a thread that stands by looks seldom.
constexpr int standby_spins = 32;

/// For so many more waits, this thread looks at its other workers at every spin: a look has lately found work there.
[[gnu::tls_model("initial-exec")]] constinit thread_local int roving_waits = 0;
constexpr int roving_waits_per_find = 16;

/// A thread that yields to one which computes waits out its whole time slice, where a sleeper would be woken at once.
/// So a thread whose yields keep taking long sleeps in their place for a while. One long yield proves nothing.
class YieldRecord {
 public:
  [[nodiscard]] bool advises_sleep() noexcept { return sleeps_owed_ != 0 && sleeps_owed_-- != 0; }

  void note(Duration yield) noexcept {
    const bool slow = yield > std::chrono::milliseconds{1};
    evidence_ = slow ? std::min(evidence_ + slow_weight, proof) : std::max(evidence_ - 1, 0);
    if (evidence_ == proof) sleeps_owed_ = 256;
  }

 private:
  static constexpr int slow_weight = 8;
  static constexpr int proof = 5 * slow_weight;

  int evidence_ = 0;
  int sleeps_owed_ = 0;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local YieldRecord yields;

bool poll_alone(WorkerCore& worker) noexcept {
  const Hold hold{worker};
  return worker.poll();
}

bool help_out(Commons& commons) {
  return commons.asking.load(std::memory_order_relaxed) != 0 && assist_anywhere(commons);
}

bool any_done(Operations operations) noexcept {
  return std::ranges::any_of(operations, [](const Operation* operation) { return operation->done(); });
}

/// Visits the other workers that this thread was the last to use, unless they are armed. Peers may be waiting on them.
template <class Visitor>
void for_other_workers(Workers own, ThreadRecord& me, Visitor visit_one) noexcept {
  const Commons& commons = own.front()->commons;
  for (const int index : std::array{me.recent_workers}) {
    if (index < 0) return;
    WorkerCore* worker = commons.workers[static_cast<std::size_t>(index)].load(std::memory_order_acquire);
    if (worker && std::ranges::find(own, worker) == own.end() && worker->gate.last_used_by(me) &&
        !worker->armed.load(std::memory_order_relaxed))
      visit_one(*worker);
  }
}

bool poll_other_workers(Workers own, ThreadRecord& me) noexcept {
  bool moved = false;
  for_other_workers(own, me, [&](WorkerCore& worker) { moved |= poll_alone(worker); });
  return moved;
}

/// Lets another thread have the core. If that may be one of this process, it can then take the workers with no heavy
/// fence.
void give_way(Workers workers, ThreadRecord& me) noexcept {
  if (ThreadRecord::awake.load(std::memory_order_relaxed) > 1) {
    for (WorkerCore* worker : workers) worker->gate.disown(me);
  }
  ::sched_yield();
}

/// Stands in as an operation's observer when several threads sleep for it.
class Everyone final : public Observer {
  void finished(Operation& operation) noexcept override { operation.worker->wake_sleepers(); }
};

Everyone everyone;

/// One sleep of one thread, at the workers of its operations.
class Nap {
 public:
  Nap(const WaitNote& note, Workers workers, UserWork runs)
      : note_{note}, operations_{note.operations}, workers_{workers}, runs_{runs}, seats_(workers.size()) {}

  /// With `passive`, another thread is polling the one worker, and is trusted to go on.
  void take(Timeout timeout, bool passive) {
    for (std::size_t i = 0; i < workers_.size(); ++i) sit_down(*workers_[i], seats_[i], passive);
    const bool in_vain = !timeout && stranded_ == operations_.size();
    if (!in_vain) sleeper_.sleep({polled_.data(), polled_.size()}, timeout);
    for (std::size_t i = 0; i < workers_.size(); ++i) get_up(*workers_[i], seats_[i]);
    if (in_vain) give_up(*operations_.front());
  }

 private:
  static void give_up(Operation& operation) noexcept {
    const Hold hold{*operation.worker, Leaving::to_poll};
    if (is_stranded(operation)) withdraw(operation, Errc::peer_closed);
  }

  void sit_down(WorkerCore& worker, Seat& seat, bool passive) {
    enter_locked(worker);
    seat.sleeper = &sleeper_;
    seat.note = &note_;
    worker.sleepers.push_back(seat);
    for (Operation* operation : operations_) {
      if (operation->worker != &worker) continue;
      if (is_stranded(*operation)) ++stranded_;
      if (operation->done()) {
        sleeper_.wake();
      } else {
        operation->observer =
            !operation->observer || operation->observer == &sleeper_ ? static_cast<Observer*>(&sleeper_) : &everyone;
      }
    }
    if (passive && !worker.armed.load(std::memory_order_relaxed)) {
      presume_dense(worker);
    } else {
      if (!worker.poller) {
        worker.poller = &seat;
        worker.wakeup.event.clear();
        polled_.push_back(&worker);
      }
      if (!arm(worker)) sleeper_.wake();
    }
    ++worker.sleeps;
    if (has_user_work(worker, runs_) || worker.commons.asking.load() != 0) sleeper_.wake();
    worker.gate.unlock(false);
  }

  void get_up(WorkerCore& worker, Seat& seat) noexcept {
    enter_locked(worker);
    for (Operation* operation : operations_) {
      if (operation->worker == &worker && operation->observer == &sleeper_) operation->observer = nullptr;
    }
    unlink<void>(seat);
    if (worker.poller == &seat) worker.poller = nullptr;
    leave_locked(worker, Leaving::to_poll);
  }

  const WaitNote& note_;
  Operations operations_;
  Workers workers_;
  UserWork runs_;
  Sleeper sleeper_;
  Few<Seat> seats_;
  Few<WorkerCore*> polled_;
  std::size_t stranded_ = 0;
};

/// One wait of one thread.
class Wait {
 public:
  Wait(Operations operations, Workers workers, Time deadline, UserWork runs = UserWork::any) noexcept
      : operations_{operations},
        workers_{workers},
        deadline_{deadline},
        runs_{runs},
        me_{ThreadRecord::current()},
        pacer_{workers.front()->commons, me_} {}

  [[gnu::always_inline]] bool run() { return workers_.front()->timeline ? run_traced() : run_to_end(); }

 private:
  [[gnu::noinline, gnu::cold]] bool run_traced() {
    const Time start = now();
    const bool done = run_to_end();
    const Hold hold{*workers_.front()};
    workers_.front()->timeline->note_wait(start, now());
    return done;
  }

  [[gnu::always_inline]] bool run_to_end() {
    for (;;) {
      bool moved = false;
      for (WorkerCore* worker : workers_) {
        moved |= poll(*worker);
        if (has_user_work(*worker, runs_)) [[unlikely]]
          moved |= run_user_work(*worker, runs_);
      }
      if (any_done(operations_)) return true;
      if (deadline_ != never && now() >= deadline_) return false;
      if (moved) {
        pacer_.restart();
        if (++moves_ % 256 == 0) look_around();
      } else if (const auto step = pacer_.next(); step == Pacer::Step::spin) [[likely]] {
        roving_waits != 0 && look_around() ? pacer_.restart() : cpu_relax();
      } else {
        take_step(step);
      }
    }
  }

  [[nodiscard]] Time now() const noexcept { return workers_.front()->commons.clock->now(); }

  [[gnu::always_inline]] bool poll(WorkerCore& worker) noexcept {
    ThreadRecord* biased = worker.gate.try_enter();
    if (!biased) [[unlikely]]
      return poll_shared(worker);
    const bool moved = worker.poll();
    Gate::leave(*biased);
    return moved;
  }

  /// Polling is a role: while another thread is at it, this one only watches its own operations.
  [[gnu::noinline]] bool poll_shared(WorkerCore& worker) noexcept {
    if (workers_.size() == 1 && polls_seen_) {
      const auto polls = worker.polls.load(std::memory_order_relaxed);
      if (std::exchange(*polls_seen_, polls) != polls) {
        ++standbys_;
        for (int i = 0; i < standby_spins && !any_done(operations_); ++i) cpu_relax();
        return false;
      }
    }
    standbys_ = 0;
    const Hold hold{worker, Leaving::to_poll};
    const bool moved = worker.poll();
    polls_seen_ = worker.polls.load(std::memory_order_relaxed);
    return moved;
  }

  const WaitNote& write_note() noexcept {
    if (note_.since == never) note_.since = now();
    note_.operations = operations_;
    note_.timed = deadline_ != never;
    if (workers_.front()->commons.inquiring.load(std::memory_order_relaxed)) [[unlikely]]
      note_.depth = ::backtrace(note_.frames.data(), static_cast<int>(note_.frames.size()));
    return note_;
  }

  bool look_around() {
    const bool moved = poll_other_workers(workers_, me_);
    if (moved) roving_waits = roving_waits_per_find;
    return help_out(workers_.front()->commons) || moved;
  }

  [[gnu::noinline]] void take_step(Pacer::Step step) {
    if (look_around()) return pacer_.restart();
    if (step == Pacer::Step::yield && yields.advises_sleep()) step = Pacer::Step::sleep;
    if (step == Pacer::Step::yield) {
      const Time start = now();
      const auto& polls = workers_.front()->polls;
      const std::uint32_t polls_before = polls.load(std::memory_order_relaxed);
      give_way(workers_, me_);
      // Time in which other threads have been busy with this worker is not lost.
      constexpr std::uint32_t busy_polls = 64;
      yields.note(polls.load(std::memory_order_relaxed) - polls_before < busy_polls ? now() - start : Duration{0});
      // Whoever polled meanwhile may have been on this core, and is then not polling now.
      if (polls_seen_) polls_seen_ = workers_.front()->polls.load(std::memory_order_relaxed);
    } else if (step == Pacer::Step::sleep) {
      for_other_workers(workers_, me_, [&](WorkerCore& worker) {
        worker.gate.disown(me_);
        visit(worker);
      });
      Nap{write_note(), workers_, runs_}.take(deadline_ == never ? Timeout{} : std::max(deadline_ - now(), Duration{0}),
                                              standbys_ >= 16);
      standbys_ = 0;
      polls_seen_.reset();
    }
  }

  Operations operations_;
  Workers workers_;
  Time deadline_;
  UserWork runs_;
  ThreadRecord& me_;
  Pacer pacer_;
  WaitNote note_;
  unsigned moves_ = 0;
  unsigned standbys_ = 0;  // Rounds in a row in which another thread was polling.
  std::optional<std::uint32_t> polls_seen_;
};

[[gnu::noinline]] void wait_at_length(Operation& operation, UserWork runs) {
  Operation* const one = &operation;
  Wait{{&one, 1}, {&operation.worker, 1}, never, runs}.run();
}

}  // namespace

void wait_for_one(Operation& operation) {
  // Most waits of a thread with a core and a worker to itself end within these first polls, which do nothing else.
  WorkerCore& worker = *operation.worker;
  if (roving_waits != 0) [[unlikely]] {
    --roving_waits;
  } else if (spins_freely(worker.commons)) {
    for (int polls = 0; polls < spins_between_looks; ++polls) {
      ThreadRecord* me = worker.gate.try_enter();
      if (!me) break;
      const bool moved = Gate::leave(*me, worker.poll());
      if (has_user_work(worker)) [[unlikely]]
        run_user_work(worker);
      if (operation.done()) return;
      if (!moved) cpu_relax();
    }
  }
  wait_at_length(operation, UserWork::any);
}

void wait_quietly(Operation& operation) noexcept {
  while (!operation.done()) {
    try {
      wait_at_length(operation, UserWork::assistance);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the composite that it came from has failed, and tells its waiter
    }
  }
}

bool wait_for_any(Operations operations, Time deadline) {
  Few<WorkerCore*> workers;
  for (const Operation* operation : operations) {
    if (std::ranges::find(workers, operation->worker) == workers.end()) workers.push_back(operation->worker);
  }
  if (roving_waits != 0) --roving_waits;
  const bool done = Wait{operations, {workers.data(), workers.size()}, deadline}.run();
  for (WorkerCore* worker : workers) const Hold hand_on_the_role{*worker};
  return done;
}

bool poll_once(WorkerCore& worker) {
  const bool moved = poll_alone(worker);
  return (has_user_work(worker) && run_user_work(worker)) || moved;
}

bool progress(WorkerCore& worker) {
  bool has_loop = false;
  bool moved = false;
  {
    const Hold hold{worker};
    has_loop = worker.loop != nullptr;
    moved = has_loop ? attend_loop(worker) : worker.poll();
  }
  try {
    if (has_user_work(worker)) moved |= run_user_work(worker);
  } catch (...) {
    if (has_loop) rest_loop(worker);
    throw;
  }
  if (has_loop) moved |= help_out(worker.commons);
  if (has_loop) return !rest_loop(worker) || moved;
  if (!moved) test_was_idle(worker);
  return moved;
}

void test_was_idle(WorkerCore& worker) {
  cpu_relax();  // The caller is likely to spin, and would take a line from the peer that is writing it.
  ThreadRecord& me = ThreadRecord::current();
  if (help_out(worker.commons) || ++me.idle_tests % idle_tests_between_looks != 0 || !worker.running()) return;
  WorkerCore* const own = &worker;
  if (!poll_other_workers({&own, 1}, me) && crowded(worker.commons)) give_way({&own, 1}, me);
}

}  // namespace weft::detail
