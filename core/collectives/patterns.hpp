#pragma once

#include <algorithm>

#include "core/collectives/lane.hpp"

// The ways of passing data around that several collectives share.

namespace weft::detail {

/// A k-nomial tree. Places count round from the root, and each subtree is a run of places that starts with its own
/// root.
class Tree {
 public:
  Tree(const Lane& lane, int root, int radix) noexcept
      : lane_{lane}, root_{root}, radix_{radix}, place_{lane.wrap(lane.rank() - root)} {
    while (span_ < lane.size() && (place_ & (span_ * radix - 1)) == 0) span_ *= radix;
  }

  /// A member and all that lies below it.
  struct Branch {
    int rank;
    int place;
    int count;
  };

  [[nodiscard]] bool is_root() const noexcept { return place_ == 0; }
  [[nodiscard]] int parent() const noexcept { return lane_.wrap(root_ + (place_ & -(span_ * radix_))); }
  [[nodiscard]] Branch own() const noexcept { return branch(place_, span_); }

  /// Visits the largest branches first, and calls `after_level` once those of one size are done.
  template <class Visit, class AfterLevel>
  void for_each_child(Visit visit, AfterLevel after_level) const {
    for (int span = span_; span > 1;) {
      const int end = std::min(place_ + span, lane_.size());
      span /= radix_;
      for (int child = place_ + span; child < end; child += span) visit(branch(child, span));
      after_level();
    }
  }

  /// `share(branch)` is the buffer that a branch is to get. A level waits for the last, so that the deepest branches
  /// do not have to share the wire.
  template <class Share>
  void pass_down(Share share) const {
    if (!is_root()) lane_.exchange(0, {}, parent(), share(own()));
    for_each_child([&](Branch child) { lane_.send(child.rank, share(child)); }, [&] { lane_->wait(); });
  }

  /// `share(branch)` is the buffer that a branch is to give. This member's own part of it is in place.
  template <class Share>
  void pass_up(Share share) const {
    for_each_child([&](Branch child) { lane_.receive(child.rank, share(child)); }, [] {});
    lane_->wait();
    if (!is_root()) lane_.exchange(parent(), share(own()), 0, {});
  }

 private:
  [[nodiscard]] Branch branch(int place, int span) const noexcept {
    return {lane_.wrap(root_ + place), place, std::min(span, lane_.size() - place)};
  }

  Lane lane_;
  int root_;
  int radix_;  // A power of two.
  int place_;
  int span_ = 1;
};

inline void spread(const Lane& lane, Buffer data, int root, int radix) {
  Tree{lane, root, radix}.pass_down([&](Tree::Branch) { return data; });
}

/// Bruck's allgather: each place starts with its own part of `whole`, and doubles what it has from the place that far
/// ahead. Parts land where they belong, so nothing is rotated afterwards. Places count round from `origin`, and
/// `start(place)` is where a part starts, or for the place after the last where the whole ends.
template <class Start>
void circulate(const Lane& lane, Buffer whole, Start start, int origin = 0, bool origin_has_all = false) {
  const int size = lane.size();
  const int place = lane.wrap(lane.rank() - origin);
  // Those parts that lie past the end are a second run, from the start.
  const auto for_runs = [&](int first, int count, auto post) {
    post(slice(whole, start(first), start(std::min(first + count, size)) - start(first)));
    if (first + count > size) post(slice(whole, 0, start(first + count - size)));
  };
  for (int held = 1; held < size; held *= 2) {
    const int count = std::min(held, size - held);
    if (!origin_has_all || place != held)
      for_runs(place, count, [&](Buffer run) { lane.send(lane.wrap(lane.rank() - held), run); });
    if (!origin_has_all || place != 0)
      for_runs(lane.wrap(place + held), count, [&](Buffer run) { lane.receive(lane.wrap(lane.rank() + held), run); });
    lane->wait();
  }
}

/// How many peers a member deals with at a time. More would only queue.
inline constexpr int window = 32;

/// Sends `outgoing(rank)` to every other member, and receives `incoming(rank)`. Each starts at its neighbour, so that
/// they do not all turn to the same one. `meanwhile` is local work, which is done while the first are on their way.
template <class Outgoing, class Incoming, class Meanwhile>
void exchange_with_all(const Lane& lane, Outgoing outgoing, Incoming incoming, Meanwhile meanwhile) {
  for (int first = 1; first == 1 || first < lane.size(); first += window) {
    const int end = std::min(first + window, lane.size());
    for (int step = first; step < end; ++step) {
      const int to = lane.wrap(lane.rank() + step);
      lane.send(to, outgoing(to));
    }
    for (int step = first; step < end; ++step) {
      const int from = lane.wrap(lane.rank() - step);
      lane.receive(from, incoming(from));
    }
    if (first == 1) meanwhile();
    lane->wait();
  }
}

}  // namespace weft::detail
