#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <vector>
#include <weft/collectives.hpp>
#include <weft/error.hpp>
#include <weft/worker.hpp>

#include "core/group/group_access.hpp"

namespace weft {

namespace {

using detail::GroupAccess;

constexpr std::int16_t no_worker = -1;

/// All that a member tells the others, so that making a group needs no agreement beyond one allgather.
struct Application {
  std::int32_t color;
  std::int32_t key;
  std::uint32_t match_id;
  std::int16_t worker;
  std::int16_t joins;
};

}  // namespace

std::optional<Group> split(const Group& group, std::optional<int> color, int key, GroupOptions options) {
  if (options.worker && (*options.worker < 0 || *options.worker >= max_workers))
    throw std::system_error{Errc::invalid_argument, fmt::format("a group cannot be on worker {}: they run from 0 to {}",
                                                                *options.worker, max_workers - 1)};
  detail::MatchId id = GroupAccess::reserve_match_id(group);
  const Application mine{.color = color.value_or(0),
                         .key = key,
                         .match_id = id.value(),
                         .worker = static_cast<std::int16_t>(options.worker.value_or(no_worker)),
                         .joins = color.has_value()};
  std::vector<Application> all(group.size());
  allgather(group, one(mine), all);
  if (!color) return std::nullopt;

  std::vector<detail::NewMember> members;
  members.reserve(all.size());
  for (int rank = 0; rank < group.size(); ++rank)
    if (all[rank].joins && all[rank].color == *color) members.push_back({rank, all[rank].match_id});
  std::ranges::sort(members, {},
                    [&](auto member) { return std::pair{all[member.parent_rank].key, member.parent_rank}; });

  const auto choice = [&](const detail::NewMember& member) -> int { return all[member.parent_rank].worker; };
  const bool all_chose = std::ranges::find(members, no_worker, choice) == members.end();
  return GroupAccess::make_group(group, std::move(id), members, all_chose ? choice(members[0]) : group.worker_index());
}

Group duplicate(const Group& group, GroupOptions options) { return *split(group, 0, 0, options); }

}  // namespace weft
