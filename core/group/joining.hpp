#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <weft/grouping.hpp>

#include "core/group/group_access.hpp"

// What the makers of groups and bridges share.

namespace weft::detail {

/// Tags in a group's collective lane, clear of those of its collectives. Each has room for a user's 32 bits.
inline constexpr std::uint64_t subgroup_tags = std::uint64_t{0xfffffff0} << 32;
inline constexpr std::uint64_t liaison_tags = std::uint64_t{0xfffffff1} << 32;

inline constexpr std::int16_t no_worker = -1;

/// The worker of `options` as it travels. Throws if it is out of range.
[[nodiscard]] std::int16_t wanted_worker(const GroupOptions& options);

/// A process's own names for the three groups of a bridge.
struct BridgeIds {
  struct Values {
    std::uint32_t both, local, remote;
  };

  explicit BridgeIds(const Group& parent)
      : both{GroupAccess::reserve_match_id(parent)},
        local{GroupAccess::reserve_match_id(parent)},
        remote{GroupAccess::reserve_match_id(parent)} {}

  [[nodiscard]] Values values() const noexcept { return {both.value(), local.value(), remote.value()}; }

  MatchId both, local, remote;
};

/// Adds the other two groups to `both`, whose second side starts at rank `second`. It sends nothing.
[[nodiscard]] Bridge complete_bridge(const Group& both, int second, BridgeIds own,
                                     std::span<const BridgeIds::Values> all);

/// Collective. Only the leader calls `work`, and every member gets what that returns, or the `std::system_error` that
/// it throws.
std::string at_leader(const Group& group, int leader, const std::function<std::string()>& work);

/// Gives some bytes to the other side's leader, and returns those that it gives.
using Trade = std::function<std::string(const std::string& bytes)>;

/// Collective over two groups, whose leaders each call `trade` a few times. What that throws is thrown on the whole
/// side. The side with the lower `precedence` comes first.
[[nodiscard]] Bridge join(const Group& local, int leader, const Trade& trade, int precedence, GroupOptions options);

}  // namespace weft::detail
