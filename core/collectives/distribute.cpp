// Broadcast and allgather.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <weft/collectives.hpp>

#include "core/collectives/lane.hpp"

namespace weft {

namespace {

using detail::Lane;

/// A tree sends the whole buffer log2(size) times in a row. Scattering and gathering it moves it twice, in twice as
/// many steps, which pays once the tree is deeper than two and the parts are large.
constexpr int scatter_min_ranks = 5;
constexpr std::size_t scatter_min_part_bytes = 16 << 10;

/// The members in a circle, counted from `origin`, and a buffer with one part for each place.
class Circle {
 public:
  Circle(const Lane& lane, int origin, Buffer whole) noexcept : lane_{lane}, origin_{origin}, whole_{whole} {}

  [[nodiscard]] int size() const noexcept { return lane_.size(); }
  [[nodiscard]] int place() const noexcept { return wrap(lane_.rank() - origin_); }
  [[nodiscard]] int rank_at(int place) const noexcept { return wrap(wrap(place) + origin_); }

  /// Brings a place that is less than one turn out of range back.
  [[nodiscard]] int wrap(int place) const noexcept {
    if (place < 0) return place + size();
    return place < size() ? place : place - size();
  }

  /// The parts from `first` on: `count` of them, or up to the buffer's end.
  [[nodiscard]] Buffer parts(int first, int count) const noexcept {
    const std::size_t start = detail::part_start(whole_.size, size(), first);
    const std::size_t end = detail::part_start(whole_.size, size(), std::min(first + count, size()));
    return {static_cast<std::byte*>(whole_.data) + start, end - start};
  }

  /// As `parts`, with those that lie past the end as a second run from the start.
  [[nodiscard]] std::array<Buffer, 2> runs(int first, int count) const noexcept {
    return {parts(first, count), first + count > size() ? parts(0, first + count - size()) : Buffer{}};
  }

 private:
  const Lane& lane_;
  int origin_;
  Buffer whole_;
};

/// A binomial tree from place 0. `share(place, span)` is what the subtree of `span` places from `place` is to get.
template <class Share>
void pass_down(const Lane& lane, const Circle& circle, Share share) {
  const int place = circle.place();
  const int span = place == 0 ? static_cast<int>(std::bit_ceil<unsigned>(circle.size())) : place & -place;
  if (place != 0) lane.receive(circle.rank_at(place - span), share(place, span));
  for (int half = span / 2; half > 0; half /= 2)
    if (place + half < circle.size()) lane.send(circle.rank_at(place + half), share(place + half, half));
}

/// Bruck's allgather: each place starts with its own part, and doubles what it has from the place that far ahead.
/// Parts land where they belong, so nothing is rotated afterwards.
void circulate(const Lane& lane, const Circle& circle, bool origin_has_all) {
  const int place = circle.place();
  for (int held = 1; held < circle.size(); held *= 2) {
    const int count = std::min(held, circle.size() - held);
    const int behind = circle.wrap(place - held);
    const int ahead = circle.wrap(place + held);
    const auto outgoing = origin_has_all && behind == 0 ? std::array<Buffer, 2>{} : circle.runs(place, count);
    const auto incoming = origin_has_all && place == 0 ? std::array<Buffer, 2>{} : circle.runs(ahead, count);

    std::array<Request, 2> sends;
    std::array<Request, 2> receives;
    for (int run = 0; run < 2; ++run) {
      if (outgoing[run].size != 0) sends[run] = lane.post_send(circle.rank_at(behind), outgoing[run]);
      if (incoming[run].size != 0) receives[run] = lane.post_receive(circle.rank_at(ahead), incoming[run]);
    }
    for (int run = 0; run < 2; ++run) {
      lane.expect(std::move(receives[run]), incoming[run]);
      sends[run].wait();
    }
  }
}

}  // namespace

void broadcast(const Group& group, Buffer data, int root) {
  const Lane lane{group, detail::Collective::broadcast};
  lane.check_root(root);
  if (data.size == 0) return;
  const Circle circle{lane, root, data};
  if (lane.size() < scatter_min_ranks || data.size < scatter_min_part_bytes * lane.size()) {
    pass_down(lane, circle, [&](int, int) { return data; });
  } else {
    pass_down(lane, circle, [&](int place, int span) { return circle.parts(place, span); });
    circulate(lane, circle, /*origin_has_all=*/true);
  }
}

void allgather(const Group& group, ConstBuffer mine, Buffer all) {
  const Lane lane{group, detail::Collective::allgather};
  if (all.size != mine.size * lane.size())
    lane.reject(fmt::format("{} members give {} bytes each, but the result has {}", lane.size(), mine.size, all.size));
  if (all.size == 0) return;
  const Circle circle{lane, 0, all};
  if (void* own = circle.parts(lane.rank(), 1).data; own != mine.data) std::memmove(own, mine.data, mine.size);
  circulate(lane, circle, /*origin_has_all=*/false);
}

}  // namespace weft
