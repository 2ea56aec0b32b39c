#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <weft/context.hpp>
#include <weft/group.hpp>

namespace weft {
class JobPort;
}

namespace weft::detail {

struct OpenPort;
struct Roster;

/// A process's own name for a group that is being made. Messages may arrive under it before the group exists.
/// Dropping it unused gives the name back.
class MatchId {
 public:
  explicit MatchId(std::shared_ptr<Engine> engine);
  MatchId(MatchId&&) noexcept = default;
  ~MatchId();

  [[nodiscard]] std::uint32_t value() const noexcept { return value_; }

 private:
  friend class GroupAccess;
  std::shared_ptr<Engine> engine_;
  std::uint32_t value_;
};

/// A member of a group that is being made.
struct NewMember {
  int parent_rank;
  std::uint32_t match_id;
};

/// What the engine may do with the public handles, and users may not.
class GroupAccess {
 public:
  /// The same members in a message space of their own, which user messages never match. It lives as long as `group`.
  static const Group& collective_lane(const Group& group) noexcept;

  static MatchId reserve_match_id(const Group& parent);

  /// Makes this process's end of a group whose members, in rank order, have exchanged their match ids and agreed on a
  /// worker index. It sends nothing and does not wait. A process that is not among them has `outside_rank`.
  static Group make_group(const Group& parent, MatchId id, std::span<const NewMember> members, int worker_index,
                          int outside_rank = 0);
  static Group make_group(MatchId id, Roster roster, int worker_index);

  /// The same in processes that can reach each other's local sockets, and so share memory.
  static std::uint64_t host_id(const Group& group);

  static GroupState& state(const Group& group) noexcept { return *group.state_; }
  static const OpenPort& state(const JobPort& port) noexcept;
  static Group handle(std::shared_ptr<GroupState> state) noexcept { return Group{std::move(state)}; }
  static const std::shared_ptr<Engine>& engine(const Context& context) noexcept { return context.engine_; }
  static Context context(std::shared_ptr<Engine> engine) noexcept { return Context{std::move(engine)}; }
};

}  // namespace weft::detail
