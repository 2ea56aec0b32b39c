// The collectives in which everybody hears from everybody: allgather and all-to-all.

#include <vector>
#include <weft/collectives.hpp>

#include "core/collectives/patterns.hpp"

namespace weft {

namespace {

using namespace detail;

/// Up to this many members, or within a host, a message to each costs little more than a few rounds.
constexpr int few_ranks = 8;
constexpr std::size_t direct_min_part_bytes = 4096;

/// A ring takes a step for each member, but enters each host over one link. That counts once the wire is the limit.
constexpr std::size_t ring_min_part_bytes = 64 << 10;

/// Bruck's all-to-all sends each part about log2(size) / 2 times, in only log2(size) messages.
constexpr std::size_t bruck_max_part_bytes = 256;

/// How much an all-to-all in place sets aside at a time, unless one part is larger.
constexpr std::size_t in_place_batch_bytes = 256 << 10;

void pass_round(const Lane& lane, Parts<Buffer> parts) {
  const int rank = lane.rank();
  for (int step = 0; step < lane.size() - 1; ++step)
    lane.exchange(lane.wrap(rank + 1), parts[lane.wrap(rank - step)], lane.wrap(rank - 1),
                  parts[lane.wrap(rank - step - 1)]);
}

/// Gathers parts that are large, or few. Returns false, having done nothing, for any others.
bool gather_separately(const Lane& lane, ConstBuffer mine, Parts<Buffer> parts, std::size_t total_bytes) {
  const std::size_t mean_bytes = total_bytes / lane.size();
  const auto keep_own = [&] { lane->copy(mine.data, parts[lane.rank()]); };
  if (lane.size() <= 3 ||
      (mean_bytes >= direct_min_part_bytes && (lane.size() <= few_ranks || lane->placement().hosts == 1))) {
    exchange_with_all(lane, [&](int) { return mine; }, [&](int rank) { return parts[rank]; }, keep_own);
    return true;
  }
  if (mean_bytes < ring_min_part_bytes) return false;
  // In a ring every step takes as long as the largest part.
  for (int rank = 0; rank < lane.size(); ++rank)
    if (parts[rank].size > 4 * mean_bytes) return false;
  keep_own();
  pass_round(lane, parts);
  return true;
}

/// Gathers parts that lie in one buffer in rank order, each from `start(rank)` on.
template <class Start>
void gather_together(const Lane& lane, ConstBuffer mine, Buffer all, Start start) {
  lane->copy(mine.data, slice(all, start(lane.rank()), mine.size));
  const Placement& placement = lane->placement();
  if (!placement.layered() || placement.runs != placement.hosts) return circulate(lane, all, start);

  const int first = placement.neighbours.front();
  const Lane host = lane.range(first, static_cast<int>(placement.neighbours.size()));
  Tree{host, 0, placement.radix()}.pass_up([&](Tree::Branch branch) {
    const int rank = first + branch.place;
    return slice(all, start(rank), start(rank + branch.count) - start(rank));
  });
  if (host.rank() == 0)
    circulate(lane.among(placement.leaders), all,
              [&](int index) { return index == placement.hosts ? all.size : start(placement.leaders[index]); });
  spread(host, all, 0, placement.radix());
}

bool wants_bruck(const Lane& lane, std::size_t part_bytes) noexcept {
  const Placement& placement = lane->placement();
  return part_bytes <= bruck_max_part_bytes && lane.size() > (placement.hosts == 1 ? window : few_ranks);
}

/// A part that must go `d` ranks ahead sits at place `d`, and travels by each bit of `d` in turn.
void transpose_in_rounds(const Lane& lane, ConstBuffer outgoing, Buffer incoming, std::size_t part_bytes) {
  const int size = lane.size();
  const Buffer places = lane->scratch(outgoing.size);
  const Buffer leaving = lane->scratch(part_bytes * (size / 2));
  const Buffer arriving = lane->scratch(leaving.size);
  const auto run = [&](auto whole, int first, int count) {
    return slice(whole, part_bytes * first, part_bytes * count);
  };
  lane->copy(run(outgoing, lane.rank(), 0).data, run(places, 0, size - lane.rank()));
  lane->copy(outgoing.data, run(places, size - lane.rank(), lane.rank()));
  for (int bit = 1; bit < size; bit *= 2) {
    int count = 0;
    for (int place = bit; place < size; place += 2 * bit) {
      const int length = std::min(bit, size - place);
      lane->copy(run(places, place, 0).data, run(leaving, count, length));
      count += length;
    }
    lane.exchange(lane.wrap(lane.rank() + bit), run(leaving, 0, count), lane.wrap(lane.rank() - bit),
                  run(arriving, 0, count));
    for (int place = bit; place < size; place += 2 * bit)
      lane->copy(run(arriving, (place - bit) / 2, 0).data, run(places, place, std::min(bit, size - place)));
  }
  for (int place = 0; place < size; ++place)
    lane->copy(run(places, place, 0).data, run(incoming, lane.wrap(lane.rank() - place), 1));
}

void transpose_directly(const Lane& lane, Parts<ConstBuffer> outgoing, Parts<Buffer> incoming) {
  const int own = lane.rank();
  lane.check_own_part(outgoing[own].size, incoming[own].size);
  exchange_with_all(
      lane, [&](int rank) { return outgoing[rank]; }, [&](int rank) { return incoming[rank]; },
      [&] { lane->copy(outgoing[own].data, incoming[own]); });
}

/// In each step the members pair off, so a part has left before its place is needed. Members may cut the steps into
/// batches differently: the earliest step that is unfinished anywhere is always posted by both of its pair.
void transpose_in_place(const Lane& lane, Parts<Buffer> parts) {
  std::size_t largest = 0;
  std::size_t total = 0;
  for (int rank = 0; rank < lane.size(); ++rank) {
    if (rank == lane.rank()) continue;
    largest = std::max(largest, parts[rank].size);
    total += parts[rank].size;
  }
  const Buffer aside = lane->scratch(std::max(largest, std::min(total, in_place_batch_bytes)));
  std::size_t used = 0;
  for (int step = 0; step < lane.size(); ++step) {
    const int partner = lane.wrap(step - lane.rank());
    const Buffer part = partner == lane.rank() ? Buffer{} : parts[partner];
    if (used + part.size > aside.size || step % window == window - 1) {
      lane->wait();
      used = 0;
    }
    const Buffer copy = slice(aside, std::exchange(used, used + part.size), part.size);
    lane->copy(part.data, copy);
    lane.send(partner, copy);
    lane.receive(partner, part);
  }
  lane->wait();
}

}  // namespace

void allgather(const Team& team, ConstBuffer mine, Buffer all) {
  Steps steps{team, Collective::allgather};
  const Lane lane{steps};
  lane.check_whole(all.size, mine.size);
  if (all.size == 0) return;
  steps.meet();
  if (!gather_separately(lane, mine, {all, mine.size}, all.size))
    gather_together(lane, mine, all, [&](int rank) { return mine.size * rank; });
}

void allgatherv(const Team& team, ConstBuffer mine, std::span<const Buffer> parts) {
  Steps steps{team, Collective::allgather};
  const Lane lane{steps};
  lane.check_list(parts.size());
  lane.check_own_part(mine.size, parts[lane.rank()].size);
  std::vector<std::size_t> starts(parts.size() + 1);
  for (int rank = 0; rank < lane.size(); ++rank) starts[rank + 1] = starts[rank] + parts[rank].size;
  if (starts.back() == 0 || gather_separately(lane, mine, Parts{parts}, starts.back())) return;

  const Buffer all = steps.scratch(starts.back());
  gather_together(lane, mine, all, [&](int rank) { return starts[rank]; });
  for (int rank = 0; rank < lane.size(); ++rank)
    steps.copy(rank == lane.rank() ? mine.data : slice(all, starts[rank], 0).data, parts[rank]);
}

void alltoall(const Team& team, ConstBuffer outgoing, Buffer incoming) {
  Steps steps{team, Collective::alltoall};
  const Lane lane{steps};
  const std::size_t part_bytes = outgoing.size / lane.size();
  lane.check_whole(outgoing.size, part_bytes);
  lane.check_whole(incoming.size, part_bytes);
  if (part_bytes == 0) return;
  steps.meet();
  if (wants_bruck(lane, part_bytes)) return transpose_in_rounds(lane, outgoing, incoming, part_bytes);
  if (outgoing.data == incoming.data) return transpose_in_place(lane, {incoming, part_bytes});
  transpose_directly(lane, {outgoing, part_bytes}, {incoming, part_bytes});
}

void alltoall(const Team& team, Buffer all) { alltoall(team, all, all); }

void alltoallv(const Team& team, std::span<const ConstBuffer> outgoing, std::span<const Buffer> incoming) {
  Steps steps{team, Collective::alltoall};
  const Lane lane{steps};
  lane.check_list(outgoing.size());
  lane.check_list(incoming.size());
  transpose_directly(lane, Parts{outgoing}, Parts{incoming});
}

void alltoallv(const Team& team, std::span<const Buffer> parts) {
  Steps steps{team, Collective::alltoall};
  const Lane lane{steps};
  lane.check_list(parts.size());
  transpose_in_place(lane, Parts{parts});
}

}  // namespace weft
