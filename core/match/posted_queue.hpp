#pragma once

#include <array>
#include <cstdint>

#include "core/base/list.hpp"
#include "core/match/pattern.hpp"
#include "core/match/pattern_index.hpp"

namespace weft::detail {

/// What a PostedQueue keeps in each receive.
struct Posted : IndexHook<> {
  Pattern pattern;
  std::uint64_t age = 0;  ///< Orders the indexed receives, from 1. It is 0 in the others.

  static Pattern key_of(const Posted& receive) noexcept { return receive.pattern; }
};

/// Receives that wait for a message, which goes to the oldest that accepts it. Most messages match the oldest of all,
/// so receives start in a plain list. One moves to the index when a message passes it over: once, so the cost of a
/// match does not grow with the depth of the queue.
class PostedQueue {
 public:
  /// `receive.age` must be 0.
  void add(Posted& receive) noexcept { fresh_.push_back(receive); }

  /// Whether there is an oldest receive, and finding it needs no index.
  [[nodiscard]] bool oldest_is_fresh() const noexcept { return index_.empty() && !is_empty(fresh_); }
  [[nodiscard]] Posted& oldest_fresh() noexcept { return fresh_.front(); }

  /// The receive that gets this message, or null. It stays in the queue.
  [[nodiscard]] Posted* find(const Pattern& message) {
    Posted* best = nullptr;
    for (unsigned shape = 0; shape < Pattern::shapes && !index_.empty(); ++shape) {
      if (indexed_[shape] == 0) continue;
      Posted* candidate = index_.oldest(message.widened(shape));
      if (candidate && (!best || candidate->age < best->age)) best = candidate;
    }
    // Every indexed receive is older than every fresh one.
    if (best) return best;
    while (!fresh_.empty()) {
      Posted& receive = fresh_.front();
      if (receive.pattern.accepts(message)) return &receive;
      fresh_.pop_front();
      receive.age = ++last_age_;
      ++indexed_[receive.pattern.shape()];
      index_.add(receive);
    }
    return nullptr;
  }

  void remove(Posted& receive) noexcept {
    if (receive.age == 0) return unlink(receive);
    receive.age = 0;
    --indexed_[receive.pattern.shape()];
    index_.remove(receive);
  }

 private:
  List<Posted> fresh_;
  PatternIndex<Posted, Posted::key_of> index_;
  std::array<std::size_t, Pattern::shapes> indexed_{};
  std::uint64_t last_age_ = 0;
};

}  // namespace weft::detail
