#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "core/collectives/steps.hpp"

namespace weft::detail {

/// Some of a buffer's bytes.
template <class Bytes>
Bytes slice(Bytes whole, std::size_t first, std::size_t size_bytes) noexcept {
  using Byte = std::conditional_t<std::is_same_v<Bytes, Buffer>, std::byte, const std::byte>;
  return {static_cast<Byte*>(whole.data) + first, size_bytes};
}

/// Where part `index` starts when `total` things are dealt into `parts` runs that differ by at most one.
constexpr std::size_t part_start(std::size_t total, std::size_t parts, std::size_t index) noexcept {
  return total / parts * index + total % parts * index / parts;
}

/// A buffer for each member: equal parts of one, or any that the caller lists.
template <class Bytes>
class Parts {
 public:
  Parts(Bytes whole, std::size_t part_bytes) noexcept : whole_{whole}, part_bytes_{part_bytes} {}
  explicit Parts(std::span<const Bytes> each) noexcept : each_{each.data()} {}

  Bytes operator[](int rank) const noexcept {
    return each_ ? each_[rank] : slice(whole_, part_bytes_ * rank, part_bytes_);
  }

 private:
  Bytes whole_;
  std::size_t part_bytes_ = 0;
  const Bytes* each_ = nullptr;
};

/// The members among whom an algorithm runs, ranked from 0. This process is one of them.
class Lane {
 public:
  explicit Lane(Steps& steps) noexcept
      : steps_{&steps}, first_{steps.first_rank()}, size_{steps.team().size()}, rank_{steps.team().rank()} {}

  /// Those that are listed, by their rank in the group. The list must outlive the result.
  [[nodiscard]] Lane among(std::span<const int> ranks) const noexcept {
    Lane some = *this;
    some.listed_ = ranks.data();
    some.size_ = static_cast<int>(ranks.size());
    some.rank_ = static_cast<int>(std::ranges::find(ranks, in_group(rank_)) - ranks.begin());
    some.first_ = 0;
    return some;
  }

  [[nodiscard]] Lane range(int first, int count) const noexcept {
    Lane some = *this;
    some.first_ += first;
    some.size_ = count;
    some.rank_ -= first;
    return some;
  }

  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return size_; }

  /// Brings back a rank that is less than one turn out of range.
  [[nodiscard]] int wrap(int rank) const noexcept {
    if (rank < 0) return rank + size_;
    return rank < size_ ? rank : rank - size_;
  }

  Steps* operator->() const noexcept { return steps_; }

  // Both ends know when a buffer is empty, so that needs no message. A signal is a message with nothing in it.
  void send(int to, ConstBuffer data) const {
    if (data.size != 0) steps_->send(in_group(to), data);
  }
  void receive(int from, Buffer buffer) const {
    if (buffer.size != 0) steps_->receive(in_group(from), buffer);
  }
  void signal(int to) const { steps_->send(in_group(to), {}); }
  void expect_signal(int from) const { steps_->receive(in_group(from), {}); }

  void receive_and_wait(int from, const Arrangement& arrangement, Buffer base) const {
    if (base.size != 0) return steps_->receive_and_wait(in_group(from), arrangement, base);
    steps_->wait();
  }

  void trade_signals(int to, int from) const { steps_->exchange(in_group(to), {}, in_group(from), {}); }

  /// A whole round.
  void exchange(int to, ConstBuffer data, int from, Buffer buffer) const {
    if (data.size != 0 && buffer.size != 0) return steps_->exchange(in_group(to), data, in_group(from), buffer);
    send(to, data);
    receive(from, buffer);
    steps_->wait();
  }

  // Each of these throws if an argument is wrong.
  void check_root(int root) const;
  void check_own_part(std::size_t mine_bytes, std::size_t part_bytes) const;
  void check_whole(std::size_t whole_bytes, std::size_t part_bytes) const;
  void check_list(std::size_t length) const;

 private:
  [[nodiscard]] int in_group(int rank) const noexcept { return listed_ ? listed_[first_ + rank] : first_ + rank; }

  Steps* steps_;
  const int* listed_ = nullptr;
  int first_;
  int size_;
  int rank_;
};

}  // namespace weft::detail
