// A round is two steps, such as a window of sends and the receive of its answer, and then a check. A lane says what
// the steps are, once, and this file runs them in each style of completion.
#pragma once

#include <coroutine>
#include <functional>
#include <vector>
#include <weft/weft.hpp>

#include "bench/suite/lane.hpp"

namespace weft::bench {

struct Ignore {
  void operator()(auto&&... /*anything*/) const {}
};

/// A step that posts `count` operations with `post(slot)`, and finishes them. A future's value goes to `take(slot,
/// value)`.
template <class Post, class Take = Ignore>
class Window {
  using Pending = std::invoke_result_t<Post, int>;

 public:
  Window(int count, Post post, Take take = {}) : count_{count}, post_{post}, take_{take}, pending_(count) {}

  void wait(Worker& /*worker*/) {
    if (count_ == 1) return take_(0, post_(0).wait());
    if (count_ == 0) return;
    post_all();
    if constexpr (std::is_same_v<Pending, Request>) {
      wait_all(pending_);
    } else {
      for (int slot = 0; slot < count_; ++slot) take_(slot, pending_[slot].wait());
    }
  }

  /// Returns false if there is nothing to wait for, and else calls `next` later.
  bool start(auto next) {
    left_ = count_;
    for (int slot = 0; slot < count_; ++slot)
      post_(slot).then([this, slot, next](auto result) {
        take_(slot, std::move(*result));
        if (--left_ == 0) next();
      });
    return count_ > 0;
  }

  /// Gives what a coroutine is to await, each in turn.
  std::span<Pending> post_all() {
    Pending* const pending = pending_.data();
    for (int slot = 0, count = count_; slot < count; ++slot) pending[slot] = post_(slot);
    return pending_;
  }

  void take(int slot, auto&& value) { take_(slot, std::forward<decltype(value)>(value)); }

 private:
  int count_;
  Post post_;
  Take take_;
  std::vector<Pending> pending_;
  int left_ = 0;
};

/// A step that waits until a handler has called `add` another `count` times.
class Arrivals {
 public:
  explicit Arrivals(int count) : count_{count} {}

  void add() {
    if (++arrived_ == count_ && std::exchange(awaited_, false)) next_();
  }

  void wait(Worker& worker) {
    while (!await_ready()) worker.progress();
    await_resume();
  }

  /// `next` must be the same for a whole run.
  bool start(auto next) {
    if (await_ready()) {
      await_resume();
      return false;
    }
    if (!next_)
      next_ = [this, next] {
        await_resume();
        next();
      };
    return awaited_ = true;
  }

  std::span<Arrivals> post_all() { return {this, 1}; }
  void take(int /*slot*/, Nothing /*value*/) {}

  [[nodiscard]] bool await_ready() const { return arrived_ >= count_; }
  void await_suspend(std::coroutine_handle<> task) {
    if (!next_) next_ = task;
    awaited_ = true;
  }
  Nothing await_resume() {
    arrived_ -= count_;
    return {};
  }

  void begin_run() { next_ = nullptr; }

 private:
  std::int64_t count_;
  std::int64_t arrived_ = 0;
  bool awaited_ = false;
  std::function<void()> next_;
};

/// The leading rank takes `out` and then `in`, and the other `in` and then `out`. `check` ends each round.
template <class Out, class In, class Check>
class Rounds {
 public:
  Rounds(Lane& lane, Out& out, In& in, Check check, std::uint64_t rounds)
      : lane_{lane}, out_{out}, in_{in}, check_{check}, steps_left_{2 * rounds}, outward_{lane.leads()} {}

  void run() {
    if (lane_.style() == Style::wait) return by_waiting();
    if (lane_.style() == Style::await) return lane_.worker().run(by_awaiting());
    by_callbacks();
    lane_.progress_until(finished_);
  }

 private:
  void end_step() {
    if (outward_) lane_.sent();
    outward_ = !outward_;
    if (--steps_left_ % 2 == 0) check_();
  }

  void by_waiting() {
    for (Worker& worker = lane_.worker(); steps_left_ > 0; end_step()) {
      if (outward_) {
        out_.wait(worker);
      } else {
        in_.wait(worker);
      }
    }
  }

  void by_callbacks() {
    const auto next = [this] {
      end_step();
      by_callbacks();
    };
    for (; steps_left_ > 0; end_step())
      if (outward_ ? out_.start(next) : in_.start(next)) return;
    finished_ = true;
  }

  Task<> by_awaiting() {
    for (; steps_left_ > 0; end_step()) {
      int slot = 0;
      if (outward_) {
        for (auto& pending : out_.post_all()) out_.take(slot++, co_await pending);
      } else {
        for (auto& pending : in_.post_all()) in_.take(slot++, co_await pending);
      }
    }
  }

  Lane& lane_;
  Out& out_;
  In& in_;
  Check check_;
  std::uint64_t steps_left_;
  bool outward_;
  bool finished_ = false;
};

template <class Out, class In, class Check = Ignore>
void alternate(Lane& lane, std::uint64_t rounds, Out&& out, In&& in, Check check = {}) {
  Rounds<std::remove_reference_t<Out>, std::remove_reference_t<In>, Check>{lane, out, in, check, rounds}.run();
}

/// Rounds of one step.
template <class Step, class Check = Ignore>
void repeat(Lane& lane, std::uint64_t rounds, Step&& step, Check check = {}) {
  alternate(lane, rounds, step, Arrivals{0}, check);
}

}  // namespace weft::bench
