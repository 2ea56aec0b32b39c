// What the algorithms stand on: their steps, their checks, and the survey of a group's placement.

#include "core/collectives/lane.hpp"

#include <fmt/core.h>

#include <array>
#include <unordered_map>
#include <weft/collectives.hpp>
#include <weft/error.hpp>

#include "core/collectives/program.hpp"
#include "core/group/group_access.hpp"
#include "core/group/group_state.hpp"
#include "core/wait/pacer.hpp"
#include "core/worker/sleeping.hpp"

namespace weft::detail {
namespace {

constexpr int meetings_before_survey = 3;

constinit const Placement unknown_placement{};

CollectiveState& state_of(const Group& group) noexcept { return GroupAccess::state(group).collectives; }

}  // namespace

Steps::Steps(const Team& team, Collective collective) noexcept
    : team_{team},
      lane_{*GroupAccess::state(*team.group_).lane},
      program_{team.program()},
      scratch_{program_ ? &program_->scratch : &own_scratch_},
      placement_{is_whole() ? &state_of(*team.group_).placement : &unknown_placement},
      collective_{collective} {}

void Steps::receive_and_wait(int from, const Arrangement& arrangement, Buffer base) {
  // It owns nothing, and so must not outlast this call, even if that throws.
  const Scattered place{{std::shared_ptr<void>{}, &arrangement}, base.data, base.size};
  check_size(lane_.receive(place, tag(), {.from = from}).wait(), base.size);
  wait();
}

bool Steps::prefers_to_answer(int rank, std::size_t size_bytes) const noexcept {
  const Route* const route = std::atomic_ref{GroupAccess::state(lane_).routes[rank]}.load(std::memory_order_acquire);
  if (!route || !spins_freely(route->worker->commons)) return false;
  const Hold hold{*route->worker};
  return route->link->direct_below != 0 && route->link->channel->prefers_to_answer(size_bytes);
}

// Between far cores, a message and its answer in one cache line take less time than two that cross. The wait is short,
// so that a peer which comes late finds this side's message there.
void Steps::listen_and_answer(int rank, ConstBuffer data, Buffer buffer) {
  constexpr int most_tests = 12;
  Request receiving = lane_.receive(buffer, tag(), {.from = rank});
  for (int tests = 0; tests < most_tests && !receiving.test(); ++tests) {
  }
  Request sending = post(rank, data);
  check_size(receiving.wait(), buffer.size);
  sending.wait();
}

// A route cannot be made while the worker is held, so it is made now.
void Steps::record_send(int to, ConstBuffer data) {
  std::ignore = lane_.peer(to);
  program_->steps.emplace_back(Program::Send{to, data, waits_for_receiver(data)});
}

void Steps::record_receive(int from, Buffer buffer) {
  std::ignore = lane_.peer(from);
  program_->steps.emplace_back(Program::Receive{from, buffer});
}

void Steps::record_wait() { program_->steps.emplace_back(Program::Wait{}); }
void Steps::record_copy(const void* from, Buffer to) { program_->steps.emplace_back(Program::Copy{from, to}); }

void Steps::record_combine(const Reduction& reduction, const void* left, const void* right, Buffer out) {
  program_->steps.emplace_back(Program::Combine{reduction, left, right, out});
}

void Steps::reject(const std::string& reason) const {
  static constexpr std::array names{"barrier",  "broadcast", "gather",    "scatter",        "allgather",
                                    "alltoall", "reduce",    "allreduce", "reduce_scatter", "scan"};
  static_assert(names.size() == static_cast<std::size_t>(Collective::count));
  throw std::system_error{Errc::invalid_argument,
                          fmt::format("{}: {}", names[static_cast<std::size_t>(collective_)], reason)};
}

void Steps::reject_size(const Envelope& got, std::size_t expected_bytes) const {
  reject(fmt::format("the members disagree on the size: rank {} sent {} bytes where rank {} expects {}", got.source,
                     got.size, lane_.rank(), expected_bytes));
}

void Lane::check_root(int root) const {
  if (root < 0 || root >= size_) steps_->reject(fmt::format("the root is {}, in a group of {}", root, size_));
}

void Lane::check_own_part(std::size_t mine_bytes, std::size_t part_bytes) const {
  if (mine_bytes != part_bytes)
    steps_->reject(fmt::format("rank {} has {} bytes for its own part of {}", rank_, mine_bytes, part_bytes));
}

void Lane::check_whole(std::size_t whole_bytes, std::size_t part_bytes) const {
  if (whole_bytes != part_bytes * size_)
    steps_->reject(fmt::format("{} bytes are not {} parts of {}", whole_bytes, size_, part_bytes));
}

void Lane::check_list(std::size_t length) const {
  if (length != static_cast<std::size_t>(size_))
    steps_->reject(fmt::format("{} parts are listed for {} members", length, size_));
}

void survey(const Group& group, Whereabouts mine) {
  CollectiveState& state = state_of(group);
  state.meetings = 0;  // The allgather is a meeting too.
  std::vector<Whereabouts> all(group.size());
  allgather(group, one(mine), all);

  Placement found;
  std::unordered_map<std::uint64_t, int> hosts;
  for (int rank = 0; rank < group.size(); ++rank) {
    const std::uint64_t host = all[rank].host;
    const auto [entry, is_new] = hosts.try_emplace(host, found.hosts);
    if (is_new) found.leaders.push_back(rank);
    if (host == mine.host) found.neighbours.push_back(rank);
    found.host_of.push_back(entry->second);
    found.hosts += is_new;
    found.runs += rank == 0 || host != all[rank - 1].host;
    found.crowded |= all[rank].crowded != 0;
  }
  state.placement = std::move(found);
}

void count_meeting(const Group& group) {
  if (++state_of(group).meetings < meetings_before_survey) return;
  survey(group, {.host = GroupAccess::host_id(group) >> 1,
                 .crowded = GroupAccess::state(group).worker.commons.core_share < 1});
}

}  // namespace weft::detail
