// The reductions: which algorithm each takes, and the two that are not the Reducer's.

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <vector>
#include <weft/collectives.hpp>

#include "core/collectives/reducer.hpp"

namespace weft {

namespace {

using namespace detail;

/// From here on, moving and combining a shrinking share beats doing so for the whole in half as many steps.
constexpr std::size_t halving_min_bytes = 32 << 10;

/// Within a host an allreduce goes a segment at a time. What it combines is then still in the cache when it is sent on,
/// and the messages are short enough to stream through shared memory. In a crowd it only bounds the scratch memory.
constexpr std::size_t segment_bytes = 512 << 10;
constexpr std::size_t crowded_segment_bytes = 4 << 20;

/// A message to each member, in one round, beats halving if they are few or the parts are large.
constexpr int direct_max_ranks = 8;
constexpr std::size_t direct_min_part_bytes = 8 << 10;

void check_elements(const Lane& lane, std::size_t size_bytes, const Reduction& reduction) {
  if (reduction.element_bytes == 0 || size_bytes % reduction.element_bytes != 0) [[unlikely]]
    lane->reject(fmt::format("{} bytes are no whole number of elements of {}", size_bytes, reduction.element_bytes));
}

/// Checks the buffers, finishes the cases that need no message, and says whether any work is left.
bool prepare(const Lane& lane, ConstBuffer input, const Buffer* output, const Reduction& reduction) {
  check_elements(lane, input.size, reduction);
  if (output && output->size != input.size) [[unlikely]]
    lane->reject(fmt::format("the input has {} bytes, but the output has {}", input.size, output->size));
  if (lane.size() == 1 && output) lane->copy(input.data, *output);
  return input.size != 0 && lane.size() > 1;
}

bool is_divisible(const Lane& lane, ConstBuffer input, const Reduction& reduction) noexcept {
  return input.size >= halving_min_bytes && input.size / reduction.element_bytes >= std::size_t(lane.size());
}

/// A wide tree holds many operands at once, so it is for small ones.
int radix_for(const Lane& lane, ConstBuffer input) noexcept {
  return input.size < halving_min_bytes ? lane->placement().radix() : 2;
}

/// How many seats reduce to one leader before anything goes further: about those of one host.
int block_for(const Lane& lane, int seats) noexcept {
  const Placement& placement = lane->placement();
  return placement.layered() ? static_cast<int>(std::bit_ceil<unsigned>((seats + placement.runs - 1) / placement.runs))
                             : 1;
}

/// Every member gets its part of each other's input, and brackets them alone. `out` may be its own part.
template <class Part>
void reduce_directly(const Lane& lane, Part part, Buffer out, const Reduction& reduction) {
  const Buffer theirs = lane->scratch(out.size * (lane.size() - 1));
  const auto place = [&](int rank) { return slice(theirs, out.size * (rank - (rank > lane.rank())), out.size); };
  exchange_with_all(lane, part, place, [] {});
  const void* own = part(lane.rank()).data;
  Operands operands;
  for (int rank = 0; rank < lane.size(); ++rank) operands.push_back(rank == lane.rank() ? own : place(rank).data);
  const Seats seats{lane.size()};
  fold(lane, reduction, operands, seats.pairs(0, seats.count()), own, out);
}

void reduce_small_to_all(const Lane& lane, ConstBuffer input, Buffer output, const Reduction& reduction) {
  Reducer reducer{lane, input, output.data, reduction, Seats::no_root};
  reducer.to_all_by_doubling(block_for(lane, reducer.seats()), radix_for(lane, input));
}

void reduce_large_to_all(const Lane& lane, ConstBuffer input, Buffer output, const Reduction& reduction) {
  const Placement& placement = lane->placement();
  const bool in_turns = placement.crowded && placement.hosts == 1 && lane.size() <= window;
  const std::size_t most_bytes = in_turns                   ? crowded_segment_bytes
                                 : placement.side_by_side() ? segment_bytes
                                                            : input.size;
  const std::size_t count = input.size / reduction.element_bytes;
  const std::size_t segments = std::min((input.size + most_bytes - 1) / most_bytes, count / lane.size());
  const Buffer shared = in_turns ? lane->shared_scratch((count / segments + 1) * reduction.element_bytes) : Buffer{};
  Buffer spare;
  for (std::size_t segment = 0; segment < segments; ++segment) {
    const std::size_t first = part_start(count, segments, segment) * reduction.element_bytes;
    const Buffer out = slice(output, first, part_start(count, segments, segment + 1) * reduction.element_bytes - first);
    Reducer reducer{lane, slice(input, first, out.size), (in_turns ? shared : out).data, reduction, Seats::no_root};
    reducer.reuse(spare);
    in_turns ? reducer.to_all_by_halving(out) : reducer.to_all_by_halving();
    spare = reducer.used();
  }
}

void reduce_to_all(const Lane& lane, ConstBuffer input, Buffer output, const Reduction& reduction) {
  (is_divisible(lane, input, reduction) ? reduce_large_to_all : reduce_small_to_all)(lane, input, output, reduction);
}

}  // namespace

void reduce(const Team& team, ConstBuffer input, Buffer output, const Reduction& reduction, int root) {
  Steps steps{team, Collective::reduce};
  const Lane lane{steps};
  lane.check_root(root);
  const bool is_root = lane.rank() == root;
  if (!prepare(lane, input, is_root ? &output : nullptr, reduction)) return;
  Reducer reducer{lane, input, is_root ? output.data : nullptr, reduction, root};
  // Halving shares the work out, but makes more of it, which is of no use without cores to spare.
  if (is_divisible(lane, input, reduction) && !steps.placement().crowded) return reducer.to_root_by_halving(root);
  reducer.climb(reducer.seats(), radix_for(lane, input));
}

void allreduce(const Team& team, ConstBuffer input, Buffer output, const Reduction& reduction) {
  Steps steps{team, Collective::allreduce};
  const Lane lane{steps};
  if (!prepare(lane, input, &output, reduction)) return;
  steps.meet();
  reduce_to_all(lane, input, output, reduction);
}

void reduce_scatter(const Team& team, ConstBuffer input, Buffer output, const Reduction& reduction,
                    std::span<const std::size_t> counts) {
  Steps steps{team, Collective::reduce_scatter};
  const Lane lane{steps};
  check_elements(lane, output.size, reduction);
  if (!counts.empty()) lane.check_list(counts.size());
  std::vector<std::size_t> starts(lane.size() + 1);
  for (int rank = 0; rank < lane.size(); ++rank)
    starts[rank + 1] = starts[rank] + (counts.empty() ? output.size : counts[rank] * reduction.element_bytes);
  if (starts.back() != input.size)
    steps.reject(fmt::format("the input has {} bytes, but the parts have {}", input.size, starts.back()));
  const auto part = [&](int rank) { return slice(input, starts[rank], starts[rank + 1] - starts[rank]); };
  lane.check_own_part(output.size, part(lane.rank()).size);
  if (input.size == 0) return;

  const bool few = lane.size() <= direct_max_ranks && (lane.size() <= 3 || input.size >= halving_min_bytes);
  // A member gets a copy of its part from each of the others, which for one that has most of the result is too much.
  const std::size_t largest_bytes = counts.empty() ? output.size : std::ranges::max(counts) * reduction.element_bytes;
  const bool balanced = largest_bytes * (lane.size() - 1) <= 2 * input.size;
  if (balanced && (few || input.size >= direct_min_part_bytes * lane.size())) {
    // In place, the output may overlap this member's part without being it.
    const Buffer out = output.data == input.data && starts[lane.rank()] != 0 ? steps.scratch(output.size) : output;
    reduce_directly(lane, part, out, reduction);
    steps.copy(out.data, output);
  } else {
    const Buffer all = steps.scratch(input.size);
    reduce_to_all(lane, input, all, reduction);
    steps.copy(slice(all, starts[lane.rank()], 0).data, output);
  }
}

// In both scans a member's window is the result for itself and the `distance - 1` ranks before it. It doubles in each
// round, by the window of the rank that far back.

void inclusive_scan(const Team& team, ConstBuffer input, Buffer output, const Reduction& reduction) {
  Steps steps{team, Collective::scan};
  const Lane lane{steps};
  if (!prepare(lane, input, &output, reduction)) return;
  const int rank = lane.rank();
  const Buffer earlier = steps.scratch(rank == 0 ? 0 : input.size);
  ConstBuffer own = input;
  for (int distance = 1; distance < lane.size(); distance *= 2) {
    lane.exchange(rank + distance, rank + distance < lane.size() ? own : ConstBuffer{}, rank - distance,
                  rank >= distance ? earlier : Buffer{});
    if (rank < distance) continue;
    steps.combine(reduction, earlier.data, own.data, output);
    own = output;
  }
  steps.copy(own.data, output);
}

void exclusive_scan(const Team& team, ConstBuffer input, Buffer output, const Reduction& reduction) {
  Steps steps{team, Collective::scan};
  const Lane lane{steps};
  const int rank = lane.rank();
  if (!prepare(lane, input, rank == 0 ? nullptr : &output, reduction)) return;
  const Buffer earlier = steps.scratch(rank == 0 ? 0 : input.size);
  const Buffer widened = steps.scratch(rank + 2 < lane.size() ? earlier.size : 0);
  ConstBuffer own = input;
  for (int distance = 1; distance < lane.size(); distance *= 2) {
    lane.exchange(rank + distance, rank + distance < lane.size() ? own : ConstBuffer{}, rank - distance,
                  rank >= distance ? earlier : Buffer{});
    if (rank < distance) continue;
    if (rank + 2 * distance < lane.size()) {
      steps.combine(reduction, earlier.data, own.data, widened);
      own = widened;
    }
    distance == 1 ? steps.copy(earlier.data, output) : steps.combine(reduction, earlier.data, output.data, output);
  }
}

}  // namespace weft
