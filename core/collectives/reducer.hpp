#pragma once

#include <utility>

#include "core/collectives/bracketing.hpp"
#include "core/collectives/combiner.hpp"
#include "core/collectives/patterns.hpp"

namespace weft::detail {

/// One member's part in one reduction. The input is never copied: the first combination reads it where it is.
class Reducer {
 public:
  /// `output` is null on a member that gets no result.
  Reducer(const Lane& lane, ConstBuffer input, void* output, const Reduction& reduction, int root) noexcept
      : lane_{lane},
        reduction_{reduction},
        seats_{lane.size(), root},
        seat_{seats_.seat_of(lane.rank())},
        all_{0, input.size},
        partial_{input.data},
        result_{output} {}

  [[nodiscard]] int seats() const noexcept { return seats_.count(); }

  // One that follows another can take over its scratch memory.
  [[nodiscard]] Buffer used() const noexcept { return spare_; }
  void reuse(Buffer scratch) noexcept { spare_ = scratch; }

  /// Blocks of seats reduce to their leaders, which double what they have in each round and then tell their blocks.
  void to_all_by_doubling(int block, int radix) {
    if (climb(block, radix))
      for (int bit = block; bit < seats(); bit *= 2) trade(seats_.leader((seat_ ^ bit) & -block, block), all_, all_);
    descend(block, radix);
  }

  /// Rabenseifner's: each seat reduces a share, and the shares are gathered.
  void to_all_by_halving() {
    if (climb(1, 2)) {
      halve();
      for (int bit = seats() / 2; bit > 0; bit /= 2)
        lane_.exchange(partner(bit), partial(share(seat_, 2 * bit)), partner(bit), result(share(seat_ ^ bit, 2 * bit)));
    }
    descend(1, 2);
  }

  /// The same for ranks that pay for every round with a wait for their core. Shares go straight to everybody's
  /// `output`, which is not the memory that they are reduced in.
  void to_all_by_halving(Buffer output) {
    const bool seated = climb(1, 2);
    if (seated) halve();
    const auto place = [&](int rank) {
      const int seat = seats_.seat_of(rank);
      const Slice part = seats_.leader(seat) == rank ? share(seat, seats()) : Slice{};
      return slice(output, part.first, part.size);
    };
    const ConstBuffer own = seated ? partial(share(seat_, seats())) : ConstBuffer{};
    exchange_with_all(lane_, [&](int) { return own; }, place, [&] { lane_->copy(own.data, place(lane_.rank())); });
  }

  void to_root_by_halving(int root) {
    if (!climb(1, 2)) return;
    halve();
    // Of two partners, the one that differs from the root in that bit hands over and is finished.
    const int unlike_root = seat_ ^ seats_.seat_of(root);
    for (int bit = seats() / 2; bit > 0; bit /= 2) {
      if (unlike_root & bit) return lane_.exchange(partner(bit), partial(share(seat_, 2 * bit)), 0, {});
      lane_.exchange(0, {}, partner(bit), result(share(seat_ ^ bit, 2 * bit)));
    }
  }

  /// Reduces each block of seats to its leader, along a tree. Returns whether this member is that.
  bool climb(int block, int radix) {
    if (block == 1 && seats_.pairs(seat_, 1) == 0) return true;
    for (int below = 0, level = std::min(radix, block); below < block;
         below = std::exchange(level, std::min(level * radix, block))) {
      const int first = seat_ & -level;
      if (const int leader = seats_.leader(first, level); leader != lane_.rank()) {
        lane_.exchange(leader, partial(all_), 0, {});
        return false;
      }
      absorb(first, level, below);
    }
    return true;
  }

 private:
  /// Some of the bytes, in whole elements.
  struct Slice {
    std::size_t first;
    std::size_t size;
  };

  /// Combines a block of seats from the leaders of its smaller blocks, or if `below` is 0 from all its ranks.
  void absorb(int first, int level, int below) {
    const int pairs = below == 0 ? seats_.pairs(first, level) : 0;
    const int count = below == 0 ? level + pairs : level / below;
    const Buffer theirs = count == 2 ? landing(all_) : spare(all_.size * (count - 1));
    Operands operands;
    for (int index = 0, received = 0; index < count; ++index) {
      const int rank = below == 0 ? seats_.first_rank(first) + index : seats_.leader(first + index * below, below);
      if (rank == lane_.rank()) {
        operands.push_back(partial_);
      } else {
        const Buffer place = slice(theirs, all_.size * received++, all_.size);
        lane_.receive(rank, place);
        operands.push_back(place.data);
      }
    }
    lane_->wait();
    fold(lane_, reduction_, operands, pairs, partial_, result(all_));
    partial_ = result_;
  }

  void descend(int block, int radix) {
    const int first = seats_.first_rank(seat_ & -block);
    if (const int count = seats_.first_rank((seat_ & -block) + block) - first; count > 1)
      spread(lane_.range(first, count), result(all_), 0, radix);
  }

  /// A reduce-scatter, which leaves each seat with its share of the result. The longest messages go to the nearest
  /// ranks, which are the likeliest to be on the same host.
  void halve() {
    const bool on_arrival = reduction_.predefined && !lane_->records() && lane_->placement().side_by_side();
    for (int bit = 1; bit < seats(); bit *= 2) {
      const Slice give = share(seat_ ^ bit, 2 * bit);
      const Slice keep = share(seat_, 2 * bit);
      on_arrival ? trade_on_arrival(partner(bit), give, keep) : trade(partner(bit), give, keep);
    }
  }

  /// What a seat keeps once the elements are cut into `shares`. The lowest bit of the seat decided the first cut.
  [[nodiscard]] Slice share(int seat, int shares) const noexcept {
    Slice part = all_;
    for (int bit = 1; bit < shares; bit *= 2) {
      const std::size_t lower = part.size / reduction_.element_bytes / 2 * reduction_.element_bytes;
      part = seat & bit ? Slice{part.first + lower, part.size - lower} : Slice{part.first, lower};
    }
    return part;
  }

  void trade(int with, Slice give, Slice keep) {
    const Buffer theirs = landing(keep);
    lane_.exchange(with, partial(give), with, theirs);
    const void* left = partial(keep).data;
    const void* right = theirs.data;
    if (with < lane_.rank()) std::swap(left, right);
    lane_->combine(reduction_, left, right, result(keep));
    partial_ = result_;
  }

  /// `give` and `keep` do not overlap.
  void trade_on_arrival(int with, Slice give, Slice keep) {
    lane_.send(with, partial(give));
    lane_.receive_and_wait(with, Combiner{reduction_, partial(keep).data, lane_.rank() < with}, result(keep));
    partial_ = result_;
  }

  /// Where a partner's operand can arrive: in the result's place, unless this member's own operand is there.
  Buffer landing(Slice part) {
    const Buffer place = result(part);
    return partial_ == result_ ? spare(part.size) : place;
  }

  Buffer spare(std::size_t size_bytes) {
    if (spare_.size < size_bytes) spare_ = lane_->scratch(size_bytes);
    return {spare_.data, size_bytes};
  }

  [[nodiscard]] int partner(int bit) const noexcept { return seats_.leader(seat_ ^ bit); }
  [[nodiscard]] ConstBuffer partial(Slice part) const noexcept {
    return slice(ConstBuffer{partial_, all_.size}, part.first, part.size);
  }
  Buffer result(Slice part) {
    if (!result_) result_ = lane_->scratch(all_.size).data;
    return slice(Buffer{result_, all_.size}, part.first, part.size);
  }

  const Lane& lane_;
  const Reduction& reduction_;
  Seats seats_;
  int seat_;
  Slice all_;
  const void* partial_;  // What this member has combined so far: the input at first, and then `result_`.
  void* result_;
  Buffer spare_;
};

}  // namespace weft::detail
