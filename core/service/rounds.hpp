#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "core/base/reactor.hpp"
#include "core/service/worker_table.hpp"

namespace weft::detail {

/// The service thread's care of workers, which lets a posted operation finish while its owner computes. While some
/// worker is unarmed it ticks; one that nobody has polled for a whole tick it drives and arms, and then visits whenever
/// its poll set is readable. With every worker armed it does not tick.
class Rounds {
 public:
  Rounds(Reactor& reactor, WorkerTable& table);
  ~Rounds();

  /// From any thread. Returns whether the service thread must be woken for it.
  [[nodiscard]] bool resume_ticking() noexcept { return !ticking_.load() && !ticking_.exchange(true); }
  /// The same, to shorten the next ticks.
  [[nodiscard]] bool hasten() noexcept {
    return !haste_asked_.load() && !haste_asked_.exchange(true) && !hasty_.load();
  }
  /// From any thread. If the kernel refuses, it returns false, and the next tick must come to visit in its stead.
  [[nodiscard]] bool watch(WorkerCore& worker) noexcept;

  /// Makes the visits that are due, after every turn of the reactor. Returns whether more are due at once.
  bool run();

  /// Visits every worker at each turn from now on, without waiting for it to go stale.
  void hurry() noexcept { hurrying_ = true; }

  /// Every worker so far.
  [[nodiscard]] const std::vector<WorkerCore*>& workers();

 private:
  struct Round {
    std::uint32_t polls_seen = 0;
    bool due = false;
    bool put_off = false;  // Somebody was inside, so the visit waits for the next tick.
  };

  void on_readable();
  void tick();

  Reactor& reactor_;
  WorkerTable& table_;
  Reactor::Timer timer_;
  PollSet watched_;
  std::vector<WorkerCore*> workers_;
  std::array<Round, max_workers> rounds_{};
  bool hurrying_ = false;
  // Sequentially consistent with WorkerCore::armed: a worker that disarms sees it false, or the last tick sees that.
  std::atomic<bool> ticking_{false};
  // Sequentially consistent with `ticking_`, in the same way.
  std::atomic<bool> some_unwatched_{false};
  // Sequentially consistent with each other: a thread that asks sees `hasty_` false, or the next `run` sees it ask.
  std::atomic<bool> haste_asked_{false};
  std::atomic<bool> hasty_{false};
};

}  // namespace weft::detail
