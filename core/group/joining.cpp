#include "core/group/joining.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/hash.hpp"
#include "core/base/wire.hpp"
#include "core/engine/asking.hpp"
#include "core/group/group_state.hpp"
#include "core/os/log.hpp"

namespace weft {
namespace detail {
namespace {

/// What a member tells both sides.
struct Card {
  std::uint64_t job;
  std::uint64_t id;
  std::uint64_t host;
  std::int32_t rank;
  BridgeIds::Values ids;
  std::int16_t wanted_worker;
  std::int16_t parent_worker;
  std::int32_t precedence;

  [[nodiscard]] ProcessId process() const noexcept { return {job, rank}; }
};

/// One side of a bridge that is being made.
struct Side {
  const Group& group;
  int leader;
  const Trade& trade;

  /// Every member's `mine`, which is of one length on a side: this side's, and then the other's.
  [[nodiscard]] std::array<std::string, 2> exchange(const std::string& mine) const {
    std::string ours(mine.size() * static_cast<std::size_t>(group.size()), '\0');
    allgather(group, mine, ours);
    std::string theirs = at_leader(group, leader, [&] { return trade(ours); });
    return {std::move(ours), std::move(theirs)};
  }
};

void append_cards(std::vector<Card>& cards, std::string_view bytes) {
  if (bytes.empty() || bytes.size() % sizeof(Card) != 0)
    fail(Errc::protocol, "the other side of a bridge sent a malformed list of its members");
  while (const auto card = take<Card>(bytes)) cards.push_back(*card);
}

void check_disjoint(const std::vector<Card>& cards) {
  std::vector<ProcessId> all(cards.size());
  std::ranges::transform(cards, all.begin(), &Card::process);
  std::ranges::sort(all);
  if (const auto twice = std::ranges::adjacent_find(all); twice != all.end())
    fail(Errc::invalid_argument, fmt::format("the two groups overlap: rank {} of a job is in both", twice->rank));
}

int choose_worker(const std::vector<Card>& cards) {
  const bool all_chose = std::ranges::find(cards, no_worker, &Card::wanted_worker) == cards.end();
  return all_chose ? cards.front().wanted_worker : cards.front().parent_worker;
}

bool all_same(const std::vector<Card>& cards, std::uint64_t Card::* field) {
  return std::ranges::all_of(cards, [&](const Card& card) { return card.*field == cards.front().*field; });
}

/// A member that cannot listen can still dial, and must not leave the others waiting.
std::string wide_address(Engine& engine) {
  try {
    return ask(engine, [](Service& service) { return service.network().widen(); });
  } catch (const std::system_error& error) {
    warn(fmt::format("other hosts cannot call rank {}: {}", engine.job().rank, error.what()));
    return {};
  }
}

/// `padded` has one address for each of the members, all of one length.
void note_addresses(std::span<Company::Member> members, std::string_view padded) {
  const std::size_t width = padded.size() / members.size();
  for (Company::Member& member : members) {
    member.address = padded.substr(0, std::min(width, padded.find('\0')));
    padded.remove_prefix(width);
  }
}

/// Collective. On return any member may dial any other, and be known.
std::shared_ptr<const Acquaintance> introduce(const Side& side, const std::vector<Card>& cards, int local_first) {
  const auto& engine = GroupAccess::state(side.group).engine;
  const auto company = std::make_shared<Company>();
  company->id = stable_hash(pack(cards.front()));
  company->own_place = static_cast<std::uint32_t>(local_first + side.group.rank());
  company->members.reserve(cards.size());
  for (const Card& card : cards) company->members.push_back({.job = card.job, .rank = card.rank, .id = card.id});
  if (!all_same(cards, &Card::host)) {
    std::string address = wide_address(*engine);
    address.resize(allreduce(side.group, address.size(), Op::max));
    const auto [ours, theirs] = side.exchange(address);
    const std::span members{company->members};
    const auto count = static_cast<std::size_t>(side.group.size());
    note_addresses(local_first == 0 ? members.first(count) : members.last(count), ours);
    note_addresses(local_first == 0 ? members.subspan(count) : members.first(members.size() - count), theirs);
  }
  auto others = std::make_shared<const Acquaintance>(engine, company);
  static_cast<void>(side.exchange("."));
  return others;
}

Roster make_roster(const Side& side, const std::vector<Card>& cards, int local_first) {
  const Job& job = GroupAccess::state(side.group).engine->job();
  Roster roster{.rank = local_first + side.group.rank(), .size = static_cast<int>(cards.size())};
  if (!all_same(cards, &Card::job)) roster.others = introduce(side, cards, local_first);
  roster.members.reserve(cards.size());
  for (const Card& card : cards) {
    if (card.job == job.id && (card.rank < 0 || card.rank >= job.size))
      fail(Errc::protocol, "the other side of a bridge has a rank that this job has not");
    const PeerKey key = card.job == job.id
                            ? static_cast<PeerKey>(card.rank)
                            : roster.others->company->first_key + static_cast<PeerKey>(roster.members.size());
    roster.members.push_back({.peer = key, .match_id = card.ids.both});
  }
  return roster;
}

}  // namespace

std::string at_leader(const Group& group, int leader, const std::function<std::string()>& work) {
  struct {
    std::uint64_t error = 0;
    std::uint64_t size = 0;
  } head;
  std::string text;
  std::exception_ptr thrown;
  if (group.rank() == leader) {
    try {
      text = work();
    } catch (const std::system_error& error) {
      thrown = std::current_exception();
      const bool own = error.code().category() == error_category();
      head.error = static_cast<std::uint64_t>(own ? error.code().value() : static_cast<int>(Errc::peer_failed));
      text = error.what();
      if (const std::string tail = ": " + error.code().message(); own && text.ends_with(tail))
        text.resize(text.size() - tail.size());
    }
    head.size = text.size();
  }
  broadcast(group, one(head), leader);
  text.resize(head.size);
  broadcast(group, text, leader);
  if (thrown) std::rethrow_exception(thrown);
  if (head.error != 0) fail(static_cast<Errc>(head.error), text);
  return text;
}

Bridge complete_bridge(const Group& both, int second, BridgeIds own, std::span<const BridgeIds::Values> all) {
  const bool is_first = both.rank() < second;
  const int local_first = is_first ? 0 : second;
  std::vector<NewMember> local;
  std::vector<NewMember> remote;
  for (int rank = 0; rank < both.size(); ++rank) {
    const BridgeIds::Values& ids = all[static_cast<std::size_t>(rank)];
    (rank < second) == is_first ? local.push_back({rank, ids.local}) : remote.push_back({rank, ids.remote});
  }
  const int worker = both.worker_index();
  return {.remote = GroupAccess::make_group(both, std::move(own.remote), remote, worker, both.rank() - local_first),
          .local = GroupAccess::make_group(both, std::move(own.local), local, worker),
          .both = both,
          .local_first = local_first,
          .remote_first = is_first ? second : 0};
}

Bridge join(const Group& local, int leader, const Trade& trade, int precedence, GroupOptions options) {
  const GroupState& parent = GroupAccess::state(local);
  parent.check_rank(leader);
  const Job& job = parent.engine->job();
  const Side side{local, leader, trade};
  BridgeIds own{local};
  const auto [ours, theirs] = side.exchange(pack(Card{.job = job.id,
                                                      .id = parent.engine->service().id(),
                                                      .host = GroupAccess::host_id(local),
                                                      .rank = job.rank,
                                                      .ids = own.values(),
                                                      .wanted_worker = wanted_worker(options),
                                                      .parent_worker = static_cast<std::int16_t>(local.worker_index()),
                                                      .precedence = precedence}));
  std::vector<Card> cards;
  append_cards(cards, ours);
  append_cards(cards, theirs);
  check_disjoint(cards);
  const auto border = cards.begin() + local.size();
  const bool is_first = std::pair{precedence, cards[0].process()} < std::pair{border->precedence, border->process()};
  const int second = is_first ? local.size() : static_cast<int>(cards.size()) - local.size();
  if (!is_first) std::rotate(cards.begin(), border, cards.end());

  std::vector<BridgeIds::Values> ids(cards.size());
  std::ranges::transform(cards, ids.begin(), &Card::ids);
  Roster roster = make_roster(side, cards, is_first ? 0 : second);
  const Group both = GroupAccess::make_group(std::move(own.both), std::move(roster), choose_worker(cards));
  return complete_bridge(both, second, std::move(own), ids);
}

}  // namespace detail

using namespace detail;

ProcessId process_id(const Group& group, int rank) {
  const GroupState& state = GroupAccess::state(group);
  const int job_rank = group.job_rank(rank);
  const PeerKey key = state.roster->member(rank).peer;
  return {.job = is_guest(key) ? state.roster->others->company->member(key).job : state.engine->job().id,
          .rank = job_rank};
}

Bridge bridge(const Group& local, int leader, const Liaison& liaison, GroupOptions options) {
  const auto trade = [&](const std::string& ours) {
    if (!liaison.group) fail(Errc::invalid_argument, "the leader of a bridge's side needs a liaison");
    const Group& lane = GroupAccess::collective_lane(*liaison.group);
    const Tag tag{liaison_tags | liaison.tag};
    Request sending = lane.peer(liaison.rank).send(ours, tag);
    std::string theirs(lane.probe(tag, {.from = liaison.rank}).size, '\0');
    lane.receive(theirs, tag, {.from = liaison.rank}).wait();
    sending.wait();
    return theirs;
  };
  return join(local, leader, trade, 0, options);
}

}  // namespace weft
