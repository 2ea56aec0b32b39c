#pragma once

#include <algorithm>
#include <bit>
#include <boost/container/small_vector.hpp>

#include "core/collectives/lane.hpp"

// Every reduction combines neighbouring ranks first, then neighbouring pairs, and so on, with the lower ranks on the
// left. That one bracketing is why the results of all the algorithms agree to the bit.

namespace weft::detail {

/// A power of two of seats, which are the leaves of the bracketing. The first ranks share theirs in pairs.
class Seats {
 public:
  static constexpr int no_root = -1;

  explicit Seats(int ranks, int root = no_root) noexcept
      : count_{static_cast<int>(std::bit_floor<unsigned>(ranks))}, shared_{ranks - count_}, root_{root} {}

  [[nodiscard]] int count() const noexcept { return count_; }
  [[nodiscard]] int seat_of(int rank) const noexcept { return rank < 2 * shared_ ? rank / 2 : rank - shared_; }

  /// For the seat after the last, the number of ranks.
  [[nodiscard]] int first_rank(int seat) const noexcept { return seat + std::min(seat, shared_); }

  /// How many of a block of seats are shared.
  [[nodiscard]] int pairs(int seat, int seats) const noexcept { return std::clamp(shared_ - seat, 0, seats); }

  /// Who acts for a block of seats: the root if it has one of them, or else the lowest rank.
  [[nodiscard]] int leader(int seat, int seats = 1) const noexcept {
    const int first = first_rank(seat);
    return root_ >= first && root_ < first_rank(seat + seats) ? root_ : first;
  }

 private:
  int count_;
  int shared_;
  int root_;
};

using Operands = boost::container::small_vector<const void*, 16>;

/// Brackets operands that one member holds into `out`. The first `pairs` pairs of them share a seat. It overwrites all
/// but `own`, which is also the only one that may be `out`.
inline void fold(const Lane& lane, const Reduction& reduction, Operands& operands, int pairs, const void* own,
                 Buffer out) {
  std::size_t count = operands.size();
  for (std::size_t merges = pairs != 0 ? pairs : count / 2; count > 1; merges = count / 2) {
    for (std::size_t index = 0; index < merges; ++index) {
      const void* left = operands[2 * index];
      const void* right = operands[2 * index + 1];
      void* place = count == 2 ? out.data : const_cast<void*>(left == own ? right : left);
      lane->combine(reduction, left, right, {place, out.size});
      operands[index] = place;
    }
    count -= merges;
    for (std::size_t index = merges; index < count; ++index) operands[index] = operands[index + merges];
  }
  if (operands.size() == 1) lane->copy(own, out);
}

}  // namespace weft::detail
