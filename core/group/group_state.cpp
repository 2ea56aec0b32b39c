#include "core/group/group_state.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>

#include "core/base/hash.hpp"
#include "core/group/group_access.hpp"
#include "core/wait/user_code.hpp"
#include "core/worker/parting.hpp"
#include "core/worker/sleeping.hpp"

namespace weft::detail {
namespace {

using Ranks = std::vector<std::pair<PeerKey, int>>;

std::shared_ptr<const Ranks> ranks_by_process(const Roster& roster) {
  auto ranks = std::make_shared<Ranks>();
  ranks->reserve(roster.members.size());
  for (const Member& member : roster.members) ranks->emplace_back(member.peer, static_cast<int>(ranks->size()));
  std::ranges::sort(*ranks);
  return ranks;
}

}  // namespace

Acquaintance::Acquaintance(const std::shared_ptr<Engine>& engine, const std::shared_ptr<Company>& members)
    : company{members}, engine_{engine} {
  engine->commons().guests.add(members);
}

Acquaintance::~Acquaintance() {
  const auto engine = engine_.lock();
  if (!engine || engine->forked()) return;
  Service& service = engine->service();
  service.run([&service, keys = engine->commons().guests.close(*company)] {
    for (const PeerKey key : keys) service.peers().forget(key);
  });
}

std::shared_ptr<GroupState> GroupState::make(std::shared_ptr<Engine> engine, int worker_index, std::uint32_t match_id,
                                             Roster roster) {
  WorkerCore& worker = engine->workers().get(worker_index);
  const auto shared = std::make_shared<const Roster>(std::move(roster));
  auto group = std::make_shared<GroupState>(engine, worker, match_id, shared);
  auto lane = std::make_shared<GroupState>(std::move(engine), worker, match_id + 1, shared);
  if (!shared->members.empty()) group->space->ranks = lane->space->ranks = ranks_by_process(*shared);
  group->lane = GroupAccess::handle(std::move(lane));
  worker.groups.fetch_add(1, std::memory_order_relaxed);
  return group;
}

GroupState::GroupState(std::shared_ptr<Engine> owner, WorkerCore& carrier, std::uint32_t space_id,
                       std::shared_ptr<const Roster> who)
    : worker{carrier},
      engine{std::move(owner)},
      roster{std::move(who)},
      routes{static_cast<Route**>(std::calloc(static_cast<std::size_t>(roster->size), sizeof(Route*))), &std::free} {
  if (!routes) throw std::bad_alloc{};
  const Hold hold{worker};
  space = worker.find_space(space_id);
}

GroupState::~GroupState() {
  if (worker.forked()) return;
  if (lane && worker.groups.fetch_sub(1, std::memory_order_acq_rel) == 1) abandon_user_code(worker);
  if (roster->members.empty()) {
    if (lane) engine->workers().release(worker.index);
    return;
  }
  if (lane) engine->commons().match_ids.release(space->id);
  // Disconnecting waits for sends by itself.
  const bool listens = roster->others && has_operation([](const Operation& pending) { return !pending.sends(); });
  std::vector<std::unique_ptr<Space>> unused;
  const Hold hold{worker};
  if (listens) space->guests = roster->others;
  unused = retire(worker, *space);
}

bool GroupState::has_operation(bool (*wanted)(const Operation&)) const {
  bool found = false;
  const Hold hold{worker};
  worker.operations.for_each(
      [&](const Operation& operation) { found |= operation.space == space && wanted(operation); });
  return found;
}

void GroupState::check_rank(int rank) const {
  if (rank < 0 || rank >= roster->size)
    fail(Errc::invalid_argument, fmt::format("rank {} is not in a group of {}", rank, roster->size));
}

Route* GroupState::route(int rank, std::optional<int> wanted_worker) {
  const int remote_worker = wanted_worker.value_or(worker.index);
  check_worker_index(remote_worker);
  const bool guest = is_guest(static_cast<PeerKey>(rank)) && space->id == MatchIds::world;
  if (!guest) check_rank(rank);
  const Hold hold{worker};
  if (guest) return &route_to_guest(worker, static_cast<PeerKey>(rank), wanted_worker);
  auto place = known_routes_.find({rank, remote_worker});
  if (place == known_routes_.end()) {
    const Member member = roster->member(rank);
    const Route made{.worker = &worker,
                     .link = &worker.link(member.peer, remote_worker),
                     .eager_word = FrameHeader::make_word(FrameKind::eager, member.match_id + (space->id & 1)),
                     .space = space,
                     .rank = rank};
    place = known_routes_.emplace(std::pair{rank, remote_worker}, made).first;
    if (remote_worker == worker.index)
      std::atomic_ref{routes[static_cast<std::size_t>(rank)]}.store(&place->second, std::memory_order_release);
  }
  return &place->second;
}

MatchId::MatchId(std::shared_ptr<Engine> engine)
    : engine_{std::move(engine)}, value_{engine_->commons().match_ids.reserve()} {}

MatchId::~MatchId() {
  if (engine_) engine_->commons().match_ids.release(value_);
}

const Group& GroupAccess::collective_lane(const Group& group) noexcept { return *state(group).lane; }

MatchId GroupAccess::reserve_match_id(const Group& parent) { return MatchId{state(parent).engine}; }

Group GroupAccess::make_group(const Group& parent, MatchId id, std::span<const NewMember> members, int worker_index,
                              int outside_rank) {
  const Roster& known = *state(parent).roster;
  Roster roster{.rank = outside_rank, .size = static_cast<int>(members.size())};
  roster.members.reserve(members.size());
  for (const NewMember& member : members) {
    if (member.parent_rank == parent.rank()) roster.rank = static_cast<int>(roster.members.size());
    const PeerKey peer = known.member(member.parent_rank).peer;
    roster.members.push_back({.peer = peer, .match_id = member.match_id});
    if (is_guest(peer) && !roster.others) roster.others = known.others;
  }
  return make_group(std::move(id), std::move(roster), worker_index);
}

Group GroupAccess::make_group(MatchId id, Roster roster, int worker_index) {
  auto made = GroupState::make(id.engine_, worker_index, id.value_, std::move(roster));
  id.engine_.reset();
  return handle(std::move(made));
}

std::uint64_t GroupAccess::host_id(const Group& group) {
  std::string boot;
  std::getline(std::ifstream{"/proc/sys/kernel/random/boot_id"}, boot);
  const std::string& folder = state(group).engine->commons().settings.socket_dir;
  struct stat sockets{};
  ::stat(folder.empty() ? "/proc/self/ns/net" : folder.c_str(), &sockets);
  utsname host{};
  if (boot.empty()) ::uname(&host);
  return stable_hash(fmt::format("{} {} {} {}", boot, host.nodename, sockets.st_dev, sockets.st_ino));
}

}  // namespace weft::detail
