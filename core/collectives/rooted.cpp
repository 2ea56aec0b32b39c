// The collectives that move data along a tree: barrier, broadcast, gather and scatter.

#include <vector>
#include <weft/collectives.hpp>

#include "core/collectives/patterns.hpp"

namespace weft {

namespace {

using namespace detail;

/// A tree sends the whole buffer log2(size) times in a row. Scattering and gathering it moves it twice, in twice as
/// many steps, which pays once the tree is deeper than two and the parts are large.
constexpr int scatter_min_ranks = 5;
constexpr std::size_t scatter_min_part_bytes = 16 << 10;

/// A tree spares the root messages, but copies each part once for every level.
constexpr int tree_min_ranks = 8;
constexpr std::size_t tree_max_part_bytes = 2048;

// After the step at distance d, a rank has heard, at first or second hand, from the 2d - 1 before it.
void disseminate(const Lane& lane) {
  for (int distance = 1; distance < lane.size(); distance *= 2)
    lane.trade_signals(lane.wrap(lane.rank() + distance), lane.wrap(lane.rank() - distance));
}

void meet_by_host(const Lane& lane, const Placement& placement) {
  const Lane host = lane.among(placement.neighbours);
  const Tree tree{host, 0, placement.radix()};
  tree.for_each_child([&](Tree::Branch child) { host.expect_signal(child.rank); }, [] {});
  host->wait();
  if (tree.is_root()) {
    disseminate(lane.among(placement.leaders));
  } else {
    host.trade_signals(tree.parent(), tree.parent());
  }
  tree.for_each_child([&](Tree::Branch child) { host.signal(child.rank); }, [] {});
  host->wait();
}

void broadcast_among(const Lane& lane, Buffer data, int root, int radix) {
  if (radix > 2 || lane.size() < scatter_min_ranks || data.size < scatter_min_part_bytes * lane.size())
    return spread(lane, data, root, radix);
  const auto start = [&](int place) { return part_start(data.size, lane.size(), place); };
  Tree{lane, root, 2}.pass_down([&](Tree::Branch branch) {
    return slice(data, start(branch.place), start(branch.place + branch.count) - start(branch.place));
  });
  circulate(lane, data, start, root, /*origin_has_all=*/true);
}

/// The data enters each host once. On its own host the root stands in for the leader.
void broadcast_by_host(const Lane& lane, const Placement& placement, Buffer data, int root) {
  const int own_host = placement.host_of[lane.rank()];
  const int roots_host = placement.host_of[root];
  const int leader = own_host == roots_host ? root : placement.leaders[own_host];
  if (lane.rank() == leader && placement.hosts > 1) {
    std::vector<int> leaders = placement.leaders;
    leaders[roots_host] = root;
    broadcast_among(lane.among(leaders), data, roots_host, 2);
  }
  const auto local_root = std::ranges::find(placement.neighbours, leader) - placement.neighbours.begin();
  broadcast_among(lane.among(placement.neighbours), data, static_cast<int>(local_root), placement.radix());
}

/// Posts something for every member but this one, a window at a time.
template <class Post>
void for_the_others(const Lane& lane, Post post) {
  for (int step = 1; step < lane.size(); ++step) {
    post(lane.wrap(lane.rank() + step));
    if (step % window == 0) lane->wait();
  }
}

void gather_directly(const Lane& lane, ConstBuffer mine, Parts<Buffer> parts, int root) {
  if (lane.rank() != root) return lane.exchange(root, mine, root, {});
  lane.check_own_part(mine.size, parts[root].size);
  for_the_others(lane, [&](int rank) { lane.receive(rank, parts[rank]); });
  lane->copy(mine.data, parts[root]);
  lane->wait();
}

void scatter_directly(const Lane& lane, Parts<ConstBuffer> parts, Buffer mine, int root) {
  if (lane.rank() != root) return lane.exchange(root, {}, root, mine);
  lane.check_own_part(mine.size, parts[root].size);
  for_the_others(lane, [&](int rank) { lane.send(rank, parts[rank]); });
  lane->copy(parts[root].data, mine);
  lane->wait();
}

bool wants_tree(const Lane& lane, std::size_t part_bytes) noexcept {
  return lane.size() >= std::max(tree_min_ranks, lane->placement().radix() + 1) && part_bytes <= tree_max_part_bytes;
}

/// The parts of a member's branch, in the order of their places.
class BranchParts {
 public:
  /// A leaf needs no memory but its own part.
  BranchParts(const Lane& lane, const Tree& tree, Buffer mine)
      : all{tree.own().count == 1 ? mine : lane->scratch(mine.size * tree.own().count)},
        first_place_{tree.own().place},
        part_bytes_{mine.size} {}

  Buffer operator()(Tree::Branch branch) const noexcept {
    return slice(all, part_bytes_ * (branch.place - first_place_), part_bytes_ * branch.count);
  }

  const Buffer all;

 private:
  int first_place_;
  std::size_t part_bytes_;
};

/// Copies what follows `cut` to the front, and the rest behind it.
void rotate(const Lane& lane, ConstBuffer from, std::size_t cut, Buffer to) {
  lane->copy(slice(from, cut, 0).data, slice(to, 0, to.size - cut));
  lane->copy(from.data, slice(to, to.size - cut, cut));
}

}  // namespace

void barrier(const Team& team) {
  Steps steps{team, Collective::barrier};
  steps.meet();
  const Lane lane{steps};
  steps.placement().layered() ? meet_by_host(lane, steps.placement()) : disseminate(lane);
}

void broadcast(const Team& team, Buffer data, int root) {
  Steps steps{team, Collective::broadcast};
  const Lane lane{steps};
  lane.check_root(root);
  if (steps.placement().layered()) return broadcast_by_host(lane, steps.placement(), data, root);
  broadcast_among(lane, data, root, 2);
}

void gather(const Team& team, ConstBuffer mine, Buffer all, int root) {
  Steps steps{team, Collective::gather};
  const Lane lane{steps};
  lane.check_root(root);
  if (lane.rank() == root) lane.check_whole(all.size, mine.size);
  if (!wants_tree(lane, mine.size)) return gather_directly(lane, mine, {all, mine.size}, root);
  const Tree tree{lane, root, steps.placement().radix()};
  const BranchParts parts{lane, tree, {const_cast<void*>(mine.data), mine.size}};
  steps.copy(mine.data, slice(parts.all, 0, mine.size));
  tree.pass_up(parts);
  if (tree.is_root()) rotate(lane, parts.all, all.size - mine.size * root, all);
}

void gatherv(const Team& team, ConstBuffer mine, std::span<const Buffer> parts, int root) {
  Steps steps{team, Collective::gather};
  const Lane lane{steps};
  lane.check_root(root);
  if (lane.rank() == root) lane.check_list(parts.size());
  gather_directly(lane, mine, Parts{parts}, root);
}

void scatter(const Team& team, ConstBuffer all, Buffer mine, int root) {
  Steps steps{team, Collective::scatter};
  const Lane lane{steps};
  lane.check_root(root);
  if (lane.rank() == root) lane.check_whole(all.size, mine.size);
  if (!wants_tree(lane, mine.size)) return scatter_directly(lane, {all, mine.size}, mine, root);
  const Tree tree{lane, root, steps.placement().radix()};
  const BranchParts parts{lane, tree, mine};
  if (tree.is_root()) rotate(lane, all, mine.size * root, parts.all);
  tree.pass_down(parts);
  // In place, the root's own part may be memory that it can only read.
  steps.copy(tree.is_root() ? slice(all, mine.size * root, 0).data : parts.all.data, mine);
}

void scatterv(const Team& team, std::span<const ConstBuffer> parts, Buffer mine, int root) {
  Steps steps{team, Collective::scatter};
  const Lane lane{steps};
  lane.check_root(root);
  if (lane.rank() == root) lane.check_list(parts.size());
  scatter_directly(lane, Parts{parts}, mine, root);
}

}  // namespace weft
