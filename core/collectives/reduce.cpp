// Reduce and allreduce. Every variant combines neighbouring ranks first, then neighbouring pairs, and so on, with the
// lower ranks on the left. That one bracketing is why their results agree to the bit.

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <new>
#include <weft/collectives.hpp>

#include "core/collectives/lane.hpp"

namespace weft {

namespace {

using detail::Lane;

/// From here on, moving and combining a shrinking share beats doing so for the whole in half as many steps.
constexpr std::size_t halving_min_bytes = 32 << 10;
constexpr int no_root = -1;

/// Temporary memory that is made on first use, and on the stack if small.
class Scratch {
 public:
  /// No later call may ask for more than the first.
  std::byte* get(std::size_t size_bytes) {
    if (size_bytes <= small_.size()) return small_.data();
    if (!large_) large_ = std::make_unique_for_overwrite<Line[]>(size_bytes / sizeof(Line) + 1);
    return large_[0].bytes.data();
  }

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  alignas(Line) std::array<std::byte, 1024> small_;
  std::unique_ptr<Line[]> large_;
};

/// A power of two of seats at which the members combine. The first ranks share one in pairs: the root or else the
/// lower rank sits, and the other only hands over its input.
class Seats {
 public:
  Seats(int ranks, int root) noexcept
      : count_{static_cast<int>(std::bit_floor<unsigned>(ranks))}, shared_{ranks - count_}, root_{root} {}

  [[nodiscard]] int count() const noexcept { return count_; }
  [[nodiscard]] bool shares(int rank) const noexcept { return rank < 2 * shared_; }
  [[nodiscard]] int seat_of(int rank) const noexcept { return shares(rank) ? rank / 2 : rank - shared_; }
  [[nodiscard]] int rank_at(int seat) const noexcept {
    if (seat >= shared_) return seat + shared_;
    return root_ == 2 * seat + 1 ? root_ : 2 * seat;
  }

 private:
  int count_;
  int shared_;
  int root_;
};

/// Some of the elements.
struct Slice {
  std::size_t first;
  std::size_t count;
};

/// One member's part in one reduction. The input is never copied: the first combination reads it where it is.
class Reducer {
 public:
  /// `output` is null on a member that gets no result.
  Reducer(const Lane& lane, ConstBuffer input, void* output, const Reduction& reduction, int root)
      : lane_{lane},
        reduction_{reduction},
        seats_{lane.size(), root},
        seat_{seats_.seat_of(lane.rank())},
        all_{0, input.size / reduction.element_bytes},
        halving_{input.size >= halving_min_bytes && all_.count >= static_cast<std::size_t>(seats_.count())},
        partial_{static_cast<const std::byte*>(input.data)},
        result_{static_cast<std::byte*>(output)} {}

  void to_all() {
    const int mate = lane_.rank() ^ 1;
    if (!take_seat()) return lane_.receive(mate, result(all_));
    if (halving_) {
      halve();
      for (int bit = seats_.count() / 2; bit > 0; bit /= 2)
        lane_.exchange(partner(bit), partial(share(seat_, 2 * bit)), partner(bit), result(share(seat_ ^ bit, 2 * bit)));
    } else {
      for (int bit = 1; bit < seats_.count(); bit *= 2) trade(partner(bit), all_, all_);
    }
    if (seats_.shares(lane_.rank())) lane_.send(mate, partial(all_));
  }

  void to_root(int root) {
    if (!take_seat()) return;
    // Of two partners, the one that differs from the root in that bit hands over and is finished.
    const int unlike_root = seat_ ^ seats_.seat_of(root);
    if (halving_) {
      halve();
      for (int bit = seats_.count() / 2; bit > 0; bit /= 2) {
        if (unlike_root & bit) return lane_.send(partner(bit), partial(share(seat_, 2 * bit)));
        lane_.receive(partner(bit), result(share(seat_ ^ bit, 2 * bit)));
      }
    } else {
      for (int bit = 1; bit < seats_.count(); bit *= 2) {
        if (unlike_root & bit) return lane_.send(partner(bit), partial(all_));
        absorb(partner(bit));
      }
    }
  }

 private:
  /// Returns whether this member goes on.
  bool take_seat() {
    if (!seats_.shares(lane_.rank())) return true;
    const int mate = lane_.rank() ^ 1;
    if (seats_.rank_at(seat_) == mate) {
      lane_.send(mate, partial(all_));
      return false;
    }
    absorb(mate);
    return true;
  }

  /// Rabenseifner's reduce-scatter, which leaves each seat with its share of the result.
  void halve() {
    for (int bit = 1; bit < seats_.count(); bit *= 2)
      trade(partner(bit), share(seat_ ^ bit, 2 * bit), share(seat_, 2 * bit));
  }

  /// What a seat keeps once the elements are cut into `shares`. The lowest bit of the seat decided the first cut.
  [[nodiscard]] Slice share(int seat, int shares) const noexcept {
    Slice slice = all_;
    for (int bit = 1; bit < shares; bit *= 2) {
      const std::size_t lower = slice.count / 2;
      slice = seat & bit ? Slice{slice.first + lower, slice.count - lower} : Slice{slice.first, lower};
    }
    return slice;
  }

  void absorb(int from) {
    const Buffer theirs = landing(all_);
    lane_.receive(from, theirs);
    combine(from, theirs, all_);
  }

  void trade(int with, Slice give, Slice keep) {
    const Buffer theirs = landing(keep);
    lane_.exchange(with, partial(give), with, theirs);
    combine(with, theirs, keep);
  }

  /// Where a partner's operand can arrive: in the result's place, unless this member's own operand is there.
  Buffer landing(Slice slice) {
    const Buffer place = result(slice);
    return partial_ == result_ ? Buffer{operand_.get(place.size), place.size} : place;
  }

  void combine(int from, Buffer theirs, Slice slice) {
    const void* left = partial(slice).data;
    const void* right = theirs.data;
    if (from < lane_.rank()) std::swap(left, right);
    reduction_.kernel(left, right, result(slice).data, slice.count, reduction_.context);
    partial_ = result_;
  }

  [[nodiscard]] int partner(int bit) const noexcept { return seats_.rank_at(seat_ ^ bit); }
  [[nodiscard]] std::size_t bytes(std::size_t elements) const noexcept { return elements * reduction_.element_bytes; }
  [[nodiscard]] ConstBuffer partial(Slice slice) const noexcept {
    return {partial_ + bytes(slice.first), bytes(slice.count)};
  }
  Buffer result(Slice slice) {
    if (!result_) result_ = own_result_.get(bytes(all_.count));
    return {result_ + bytes(slice.first), bytes(slice.count)};
  }

  Scratch operand_;
  Scratch own_result_;
  const Lane& lane_;
  const Reduction& reduction_;
  Seats seats_;
  int seat_;
  Slice all_;
  bool halving_;
  const std::byte* partial_;  // What this member has combined so far: the input at first, and then `result_`.
  std::byte* result_;
};

/// Checks the buffers, finishes the cases that need no message, and says whether any work is left.
bool prepare(const Lane& lane, ConstBuffer input, const Buffer* output, const Reduction& reduction) {
  if (reduction.element_bytes == 0 || input.size % reduction.element_bytes != 0)
    lane.reject(fmt::format("{} bytes are no whole number of elements of {}", input.size, reduction.element_bytes));
  if (output && output->size != input.size)
    lane.reject(fmt::format("the input has {} bytes, but the output has {}", input.size, output->size));
  if (input.size == 0) return false;
  if (lane.size() > 1) return true;
  if (output && output->data != input.data) std::memmove(output->data, input.data, input.size);
  return false;
}

}  // namespace

void reduce(const Group& group, ConstBuffer input, Buffer output, const Reduction& reduction, int root) {
  const Lane lane{group, detail::Collective::reduce};
  lane.check_root(root);
  const bool is_root = lane.rank() == root;
  if (prepare(lane, input, is_root ? &output : nullptr, reduction))
    Reducer{lane, input, is_root ? output.data : nullptr, reduction, root}.to_root(root);
}

void allreduce(const Group& group, ConstBuffer input, Buffer output, const Reduction& reduction) {
  const Lane lane{group, detail::Collective::allreduce};
  if (prepare(lane, input, &output, reduction)) Reducer{lane, input, output.data, reduction, no_root}.to_all();
}

}  // namespace weft
