#pragma once

#include <boost/intrusive/set.hpp>

#include "core/worker/composite.hpp"

namespace weft::detail {

/// An operation that ends at a given time.
class Timer final : public Composite, public boost::intrusive::set_base_hook<> {
 public:
  explicit Timer(Time deadline) noexcept : deadline_{deadline} {}

  void cancel() noexcept override { end_early(Errc::cancelled); }
  void close() noexcept override { end_early(Errc::closed); }

  friend bool operator<(const Timer& left, const Timer& right) noexcept { return left.deadline_ < right.deadline_; }

 private:
  friend class Timers;
  bool advance() noexcept override;
  void end_early(Errc why) noexcept;

  const Time deadline_;
  bool started_ = false;
};

/// A worker's timers. Polls look at the clock, and a timerfd in the poll set ends a sleep.
class Timers {
 public:
  explicit Timers(const Wakeup& wakeup);

  [[nodiscard]] bool empty() const noexcept { return pending_.empty(); }
  void expire(const Clock& clock) noexcept;

  /// Call before a sleep.
  void set_alarm(const Clock& clock) noexcept;

 private:
  friend class Timer;

  Fd alarm_;
  Time alarm_time_ = never;
  boost::intrusive::multiset<Timer> pending_;
};

Operation& start_timer(WorkerCore& worker, Space& space, Duration delay);

}  // namespace weft::detail
