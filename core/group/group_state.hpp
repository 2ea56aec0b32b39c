#pragma once

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <vector>
#include <weft/group.hpp>

#include "core/collectives/placement.hpp"
#include "core/engine/engine.hpp"

namespace weft::detail {

struct Member {
  PeerKey peer;
  std::uint32_t match_id;
};

/// Keeps a company in the guest book. Its end disconnects from the members, in the background.
class Acquaintance {
 public:
  Acquaintance(const std::shared_ptr<Engine>& engine, const std::shared_ptr<Company>& members);
  Acquaintance(const Acquaintance&) = delete;
  ~Acquaintance();

  const std::shared_ptr<const Company> company;

 private:
  std::weak_ptr<Engine> engine_;  // Weak, as one of the engine's spaces may keep this.
};

/// Who is in a group. It is constant, and shared by the group and its collective lane.
struct Roster {
  int rank = 0;
  int size = 1;
  std::vector<Member> members{};                 ///< By rank. Empty for the whole job, which so costs nothing per rank.
  std::shared_ptr<const Acquaintance> others{};  ///< For the members of other jobs, if there are any.

  [[nodiscard]] Member member(int of) const noexcept {
    return members.empty() ? Member{static_cast<PeerKey>(of), MatchIds::world} : members[static_cast<std::size_t>(of)];
  }
};

/// What the copies of a Group share.
class GroupState {
 public:
  /// A group and its collective lane. It takes over the match id, or for the whole job the claim on the worker's index.
  static std::shared_ptr<GroupState> make(std::shared_ptr<Engine> engine, int worker_index, std::uint32_t match_id,
                                          Roster roster);

  GroupState(std::shared_ptr<Engine> owner, WorkerCore& carrier, std::uint32_t space_id,
             std::shared_ptr<const Roster> who);
  GroupState(const GroupState&) = delete;
  ~GroupState();

  /// The way to a member's worker, or for the whole job also to a guest's. With no index it is the worker that pairs
  /// with this one. Throws if either number is out of range.
  Route* route(int rank, std::optional<int> wanted_worker);
  void check_rank(int rank) const;

  /// Whether a request of this group is still out that `wanted` holds for. It looks at all of the worker's.
  [[nodiscard]] bool has_operation(bool (*wanted)(const Operation&)) const;

  WorkerCore& worker;
  Space* space = nullptr;
  const std::shared_ptr<Engine> engine;
  const std::shared_ptr<const Roster> roster;
  /// By rank, for this worker's index. Its pages come from the kernel as they are first written.
  const std::unique_ptr<Route*[], decltype(&std::free)> routes;
  std::optional<Group> lane;
  CollectiveState collectives;

 private:
  std::map<std::pair<int, int>, Route> known_routes_;  // Guarded by the worker.
};

}  // namespace weft::detail
