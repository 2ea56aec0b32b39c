// What only rank 0 takes a part in: accesses to rank 1's memory while that waits, and timers and tasks.
#include <algorithm>
#include <optional>

#include "bench/suite/styles.hpp"

namespace weft::bench {
namespace {

/// Rank 1 exposes its slots, and rank 0 has slots of the same shape.
class RemoteLane : public Lane {
 public:
  RemoteLane(const Worker& worker, const Plan& plan, int thread) : Lane{worker, plan, thread} {
    RemoteSpan key;
    if (leads()) {
      this->worker().receive(one(key), tag(), {.from = peer()}).wait();
      for (int slot = 0; slot < plan.window; ++slot) spans_.push_back(key.subspan(slot * plan.size, plan.size));
    } else {
      key = region_.emplace(this->worker().expose(slots_.all())).key();
      peer().send(one(key), tag()).wait();
    }
  }

 private:
  [[nodiscard]] bool is(Operation operation) const { return plan().operation == operation; }

  void prepare() override {
    if (leads() || is(Operation::put) || is(Operation::fenced_put)) return;
    if (!is(Operation::get)) return static_cast<void>(std::ranges::fill(slots_.all(), 0));
    for (int slot = 0; slot < slots_.count(); ++slot) write(slots_[slot], first_number() + slot);
  }

  void run_rounds(std::uint64_t rounds) override {
    const std::uint64_t first = std::exchange(number_, number_ + rounds * slots_.count());
    if (!leads()) return;
    switch (plan().operation) {
      case Operation::get: return get(rounds);
      case Operation::fetch_add: return fetch_add(rounds);
      case Operation::swap:
        return replace(rounds, [this](int slot, std::uint64_t old) { return peer().swap(spans_[slot], old + 1); });
      case Operation::compare_swap:
        return replace(rounds,
                       [this](int slot, std::uint64_t old) { return peer().compare_swap(spans_[slot], old, old + 1); });
      default: return put(rounds, first);
    }
  }

  // Only the last window of puts is still there to be checked.
  void conclude() override {
    if (!leads() && (is(Operation::put) || is(Operation::fenced_put))) check(slots_, number_ - slots_.count());
  }

  void put(std::uint64_t rounds, std::uint64_t number) {
    const auto put = [&, fenced = is(Operation::fenced_put)](int slot) {
      const auto data = slots_[slot];
      write(data, number++);
      if (fenced) peer().fence();
      return peer().put(data, spans_[slot]);
    };
    alternate(*this, rounds, Window{is(Operation::flush) ? 0 : slots_.count(), put},
              Window{1, [this](int /*slot*/) { return peer().flush(); }});
  }

  void get(std::uint64_t rounds) {
    const auto get = [this](int slot) {
      const auto buffer = slots_[slot];
      write(buffer, ~(first_number() + slot));  // Or the last round's data would pass for this one's.
      return peer().get(buffer, spans_[slot]);
    };
    repeat(*this, rounds, Window{slots_.count(), get}, [this] { check(slots_, first_number()); });
  }

  // All add to one word, in no promised order, so it is the sum of a window's old values that is known.
  void fetch_add(std::uint64_t rounds) {
    const std::uint64_t count = slots_.count();
    std::uint64_t first = 0;
    std::uint64_t sum = 0;
    repeat(*this, rounds,
           Window{slots_.count(), [this, word = spans_[0]](int /*slot*/) { return peer().fetch_add(word, 1); },
                  [&](int /*slot*/, std::uint64_t old) { sum += old; }},
           [&] {
             if (std::exchange(sum, 0) != count * first + count * (count - 1) / 2) report_wrong_data(first);
             first += count;
           });
  }

  // Each slot's word counts the rounds.
  void replace(std::uint64_t rounds, auto post) {
    std::uint64_t round = 0;
    const auto take = [&](int /*slot*/, std::uint64_t old) {
      if (old != round) report_wrong_data(round);
    };
    repeat(*this, rounds, Window{slots_.count(), [&](int slot) { return post(slot, round); }, take}, [&] { ++round; });
  }

  Slots slots_ = slots_for(0);
  std::optional<Region> region_;
  std::vector<RemoteSpan> spans_;
  std::uint64_t number_ = first_number();  // Of the next run's first put.
};

class LocalLane : public Lane {
 public:
  LocalLane(const Worker& worker, const Plan& plan, int thread) : Lane{worker, plan, thread} {}

 private:
  static Task<int> identity(int value) { co_return value; }

  void run_rounds(std::uint64_t rounds) override {
    if (plan().operation == Operation::timer) {
      const std::chrono::microseconds delay{plan().size};
      return repeat(*this, rounds, Window{plan().window, [&](int /*slot*/) { return worker().after(delay); }});
    }
    const auto take = [this](int slot, int value) {
      if (value != slot) report_wrong_data(slot);
    };
    repeat(*this, rounds, Window{plan().window, [this](int slot) { return worker().spawn(identity(slot)); }, take});
  }
};

}  // namespace

std::unique_ptr<Lane> make_one_sided_lane(const Worker& worker, const Plan& plan, int thread) {
  if (plan.alone()) return std::make_unique<LocalLane>(worker, plan, thread);
  return std::make_unique<RemoteLane>(worker, plan, thread);
}

}  // namespace weft::bench
