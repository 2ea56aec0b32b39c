// Groups made from the members of one group. Each takes one allgather, and no other agreement, so that threads that
// make groups at the same time cannot deadlock.

#include <fmt/core.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <unordered_map>
#include <vector>
#include <weft/worker.hpp>

#include "core/group/joining.hpp"
#include "core/os/check.hpp"

namespace weft {

using namespace detail;

namespace {

template <class T>
using Few = boost::container::small_vector<T, 16>;

/// All that a member tells the others.
template <class Ids>
struct Application {
  std::int32_t color;
  std::int32_t key;
  Ids ids;
  std::int16_t worker;
  std::int16_t joins;
};

template <class Ids>
Application<Ids> application(std::optional<int> color, int key, Ids ids, const GroupOptions& options) {
  return {color.value_or(0), key, ids, wanted_worker(options), color.has_value()};
}

template <class T>
Few<T> from_everybody(const Group& group, const T& mine) {
  Few<T> all(static_cast<std::size_t>(group.size()), boost::container::default_init);
  allgather(group, one(mine), Buffer{all.data(), all.size() * sizeof(T)});
  return all;
}

std::uint32_t own_id(std::uint32_t id) noexcept { return id; }
std::uint32_t own_id(const BridgeIds::Values& ids) noexcept { return ids.both; }

/// Appends those of the ranks from `first` to `end` that have the colour, in the order of their keys.
template <class All>
void select(Few<NewMember>& members, const All& all, int color, int first, int end) {
  const auto known = std::ssize(members);
  for (int rank = first; rank < end; ++rank)
    if (all[rank].joins && all[rank].color == color) members.push_back({rank, own_id(all[rank].ids)});
  std::sort(members.begin() + known, members.end(), [&](NewMember a, NewMember b) {
    return std::pair{all[a.parent_rank].key, a.parent_rank} < std::pair{all[b.parent_rank].key, b.parent_rank};
  });
}

/// `choice(rank)` is the worker that the new group's member of that rank has asked for.
template <class Choice>
Group assemble(const Group& parent, MatchId id, const Few<NewMember>& members, Choice choice) {
  int worker = choice(0);
  for (std::size_t rank = 0; rank < members.size(); ++rank)
    if (choice(rank) == no_worker) worker = parent.worker_index();
  return GroupAccess::make_group(parent, std::move(id), {members.data(), members.size()}, worker);
}

/// Bruck's allgather among some members. `all` starts with this member's part, and ends in the order of `ranks`.
template <class T>
void circulate(const Group& lane, std::span<const int> ranks, std::size_t place, Tag tag, std::span<T> all) {
  const std::size_t size = ranks.size();
  for (std::size_t held = 1; held < size; held *= 2) {
    const std::size_t count = std::min(held, size - held);
    Request sending = lane.peer(ranks[(place + size - held) % size]).send(all.first(count), tag);
    lane.receive(all.subspan(held, count), tag, {.from = ranks[(place + held) % size]}).wait();
    sending.wait();
  }
  std::rotate(all.begin(), all.end() - static_cast<std::ptrdiff_t>(place), all.end());
}

void check_members(const Group& group, std::span<const int> ranks) {
  std::vector<int> sorted{ranks.begin(), ranks.end()};
  std::ranges::sort(sorted);
  if (!std::ranges::binary_search(sorted, group.rank()))
    fail(Errc::invalid_argument, fmt::format("rank {} is not in the subgroup that it makes", group.rank()));
  if (sorted.front() < 0 || sorted.back() >= group.size() || std::ranges::adjacent_find(sorted) != sorted.end())
    fail(Errc::invalid_argument, fmt::format("a subgroup needs different ranks from 0 to {}", group.size() - 1));
}

}  // namespace

std::int16_t detail::wanted_worker(const GroupOptions& options) {
  if (options.worker && (*options.worker < 0 || *options.worker >= max_workers))
    fail(Errc::invalid_argument,
         fmt::format("a group cannot be on worker {}: they run from 0 to {}", *options.worker, max_workers - 1));
  return static_cast<std::int16_t>(options.worker.value_or(no_worker));
}

std::optional<Group> split(const Group& group, std::optional<int> color, int key, GroupOptions options) {
  MatchId id = GroupAccess::reserve_match_id(group);
  const auto all = from_everybody(group, application(color, key, id.value(), options));
  if (!color) return std::nullopt;
  Few<NewMember> members;
  select(members, all, *color, 0, group.size());
  return assemble(group, std::move(id), members,
                  [&](std::size_t rank) { return all[members[rank].parent_rank].worker; });
}

Group duplicate(const Group& group, GroupOptions options) { return *split(group, 0, 0, options); }

std::optional<Bridge> split(const Bridge& bridge, std::optional<int> color, int key, GroupOptions options) {
  const Group& parent = bridge.both;
  BridgeIds own{parent};
  const auto all = from_everybody(parent, application(color, key, own.values(), options));
  if (!color) return std::nullopt;
  const int border = std::max(bridge.local_first, bridge.remote_first);
  Few<NewMember> members;
  select(members, all, *color, 0, border);
  const auto second = std::ssize(members);
  select(members, all, *color, border, parent.size());
  if (second == 0 || second == std::ssize(members)) return std::nullopt;

  std::vector<BridgeIds::Values> ids;
  ids.reserve(members.size());
  for (const NewMember& member : members) ids.push_back(all[member.parent_rank].ids);
  const Group both = assemble(parent, std::move(own.both), members,
                              [&](std::size_t rank) { return all[members[rank].parent_rank].worker; });
  return complete_bridge(both, static_cast<int>(second), std::move(own), ids);
}

Group subgroup(const Group& group, std::span<const int> ranks, std::uint32_t tag, GroupOptions options) {
  check_members(group, ranks);
  MatchId id = GroupAccess::reserve_match_id(group);
  std::vector all(ranks.size(), application(0, 0, id.value(), options));
  const auto place = static_cast<std::size_t>(std::ranges::find(ranks, group.rank()) - ranks.begin());
  circulate(GroupAccess::collective_lane(group), ranks, place, Tag{subgroup_tags | tag}, std::span{all});
  Few<NewMember> members;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) members.push_back({ranks[rank], all[rank].ids});
  return assemble(group, std::move(id), members, [&](std::size_t rank) { return all[rank].worker; });
}

std::vector<int> first_on_host(const Group& group) {
  std::unordered_map<std::uint64_t, int> firsts;
  std::vector<int> ranks;
  for (const std::uint64_t host : from_everybody(group, GroupAccess::host_id(group)))
    ranks.push_back(firsts.try_emplace(host, static_cast<int>(ranks.size())).first->second);
  return ranks;
}

}  // namespace weft
