#pragma once

#include <array>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "core/base/list.hpp"
#include "core/match/pattern.hpp"
#include "core/match/pattern_index.hpp"

namespace weft::detail {

template <unsigned shape>
using ShapeTag = std::integral_constant<unsigned, shape>;

/// What an ArrivalQueue keeps in each message.
struct Arrived : Hook<>, IndexHook<ShapeTag<0>>, IndexHook<ShapeTag<1>>, IndexHook<ShapeTag<2>> {
  Pattern label;
  std::uint8_t indexed = 0;  ///< A bit for each shape whose index has this message.

  template <unsigned shape>
  static Pattern key_of(const Arrived& message) noexcept {
    return message.label.widened(shape);
  }
};

/// Messages that wait for a receive, which takes the oldest that it accepts. Each shape of pattern has an index, and a
/// message enters it only when a receive of that shape passes it over: once, so the cost of a match does not grow with
/// the depth of the queue. The shape that accepts everything needs none.
class ArrivalQueue {
 public:
  ArrivalQueue() noexcept { unindexed_.fill(all_.end()); }
  ArrivalQueue(const ArrivalQueue&) = delete;

  [[nodiscard]] bool empty() const noexcept { return is_empty(all_); }
  [[nodiscard]] auto begin() noexcept { return all_.begin(); }
  [[nodiscard]] auto end() noexcept { return all_.end(); }

  void add(Arrived& message) noexcept {
    all_.push_back(message);
    for (auto& first : unindexed_) {
      if (first == all_.end()) first = all_.iterator_to(message);
    }
  }

  /// The message that this receive gets, or null. It stays in the queue.
  [[nodiscard]] Arrived* find(const Pattern& receive) {
    if (all_.empty()) return nullptr;
    if (receive.accepts(all_.front().label)) return &all_.front();
    switch (receive.shape()) {
      case 0: return search<0>(receive);
      case 1: return search<1>(receive);
      default: return search<2>(receive);
    }
  }

  void remove(Arrived& message) noexcept {
    for (auto& first : unindexed_) {
      if (first == all_.iterator_to(message)) ++first;
    }
    unlink<void>(message);
    unindex<0>(message);
    unindex<1>(message);
    unindex<2>(message);
  }

 private:
  template <unsigned shape>
  using Index = PatternIndex<Arrived, Arrived::key_of<shape>, ShapeTag<shape>>;

  template <unsigned shape>
  Arrived* search(const Pattern& receive) {
    auto& index = std::get<shape>(indexes_);
    if (Arrived* message = index.oldest(receive)) return message;
    for (auto& next = unindexed_[shape]; next != all_.end(); ++next) {
      if (receive.accepts(next->label)) return &*next;
      index.add(*next);
      next->indexed |= 1U << shape;
    }
    return nullptr;
  }

  template <unsigned shape>
  void unindex(Arrived& message) noexcept {
    if (message.indexed & (1U << shape)) std::get<shape>(indexes_).remove(message);
  }

  List<Arrived> all_;
  std::array<List<Arrived>::iterator, 3> unindexed_;  // For each shape, where the messages start that its index lacks.
  std::tuple<Index<0>, Index<1>, Index<2>> indexes_;
};

}  // namespace weft::detail
