#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "core/worker/worker_core.hpp"

// Who watches a worker that nobody is polling. Of the threads asleep at a worker, one is its poller and sleeps on its
// poll set; the others sleep on a futex. With no poller, the service thread watches the poll set. While a worker is
// armed its gate has no owner, so the next thread to enter takes the lock, and puts things right as it leaves.

namespace weft::detail {

/// A thread on its way to sleep, asleep, or on its way back.
class Sleeper final : public Observer {
 public:
  /// Sleeps, unless woken already. `polled` has the workers whose poller this is.
  void sleep(std::span<WorkerCore* const> polled, Timeout timeout);

  /// Needs a worker held at which this sleeper has a seat.
  void wake() noexcept;

  void finished(Operation&) noexcept override { wake(); }

 private:
  enum : std::uint32_t { preparing, woken, on_futex, on_descriptors };

  // The change from `preparing` publishes `alarm_` to the exchange in wake.
  std::atomic<std::uint32_t> state_{preparing};
  const Event* alarm_ = nullptr;
};

/// Readies the ports for sleep. Returns false, unarmed, if there is work to poll for.
[[nodiscard]] bool arm(WorkerCore& worker) noexcept;

enum class Leaving : std::uint8_t {
  for_good,  ///< The thread may not be back for long.
  to_poll,   ///< It is waiting, and will enter again, for good, before it returns to the user.
};

void enter_locked(WorkerCore& worker) noexcept;
void leave_locked(WorkerCore& worker, Leaving how) noexcept;

/// Says that another thread is calling so densely that it needs no watcher. Needs the worker held.
void presume_dense(WorkerCore& worker) noexcept;

/// Holds a worker for a scope.
class Hold {
 public:
  [[gnu::always_inline]] explicit Hold(WorkerCore& worker, Leaving how = Leaving::for_good) noexcept
      : worker_{worker}, biased_{worker.gate.try_enter()}, how_{how} {
    if (!biased_) [[unlikely]]
      enter_locked(worker);
  }
  Hold(const Hold&) = delete;
  [[gnu::always_inline]] ~Hold() {
    if (biased_) [[likely]] {
      Gate::leave(*biased_);
    } else {
      leave_locked(worker_, how_);
    }
  }

 private:
  WorkerCore& worker_;
  ThreadRecord* biased_;
  Leaving how_;
};

/// The poll with which `progress` starts on a worker that has an event loop. Needs the worker held.
bool attend_loop(WorkerCore& worker) noexcept;

/// How it ends, with nothing held. Returns false, with the descriptor readable, if there is more to do.
bool rest_loop(WorkerCore& worker) noexcept;

enum class Visit : std::uint8_t {
  armed,     ///< It is idle, and watched.
  busy,      ///< It has more work than one visit does.
  occupied,  ///< Another thread is inside.
};

/// Drives a worker that its owner has left alone, then arms it. It takes the worker itself, and never waits for it.
Visit visit(WorkerCore& worker) noexcept;

}  // namespace weft::detail
