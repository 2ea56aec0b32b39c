#pragma once

#include <cstdint>
#include <vector>

namespace weft {
class Group;
}

namespace weft::detail {

/// Where a group's members run. All of them hold the same facts at the same call, and so choose the same algorithm.
struct Placement {
  int hosts = 0;         ///< 0 until it is known.
  bool crowded = false;  ///< Some host has more ranks than cores.
  int runs = 0;          ///< Stretches of neighbouring ranks on one host.

  std::vector<int> leaders;     ///< The lowest rank of each host.
  std::vector<int> host_of;     ///< By rank, an index of `leaders`.
  std::vector<int> neighbours;  ///< The ranks on this member's host.

  /// Whether it pays to go through one member of each host.
  [[nodiscard]] bool layered() const noexcept {
    return (crowded || hosts > 1) && host_of.size() > 2 && leaders.size() < host_of.size();
  }

  /// Whether all members run at once, and share memory.
  [[nodiscard]] bool side_by_side() const noexcept { return hosts == 1 && !crowded; }

  /// How wide a tree is within a host. Every level costs a crowded host a turn of all its ranks.
  [[nodiscard]] int radix() const noexcept { return crowded ? 32 : 2; }
};

/// What a group's collectives keep between calls. Only the thread that makes such a call touches it.
struct CollectiveState {
  Placement placement;
  int meetings = 0;  ///< Blocking calls in which everybody waits for everybody, until the placement is known.
  std::uint64_t schedules = 0;  ///< That have been started.
};

/// What one member says of itself.
struct Whereabouts {
  std::uint64_t host : 63;
  std::uint64_t crowded : 1;
};

/// Learns the group's placement, in one allgather.
void survey(const Group& group, Whereabouts mine);

/// Counts a meeting, and surveys a group once it has had a few. One that is soon dropped never pays for that.
void count_meeting(const Group& group);

}  // namespace weft::detail
