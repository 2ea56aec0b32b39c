#include "core/stalls/report.hpp"

#include <fmt/core.h>

#include <map>
#include <set>
#include <weft/stalls.hpp>

namespace weft {
namespace detail {
namespace {

using Kind = Item::Kind;
using Peer = Item::Peer;
using Ranks = std::map<int, const Account*>;

/// A shorter wait may be for a message that is on its way.
constexpr std::uint64_t least_stalled_ms = 250;
constexpr std::size_t most_remarks = 8;

/// "rank 3", or "ranks 0-2, 5".
std::string name_ranks(const std::set<int>& ranks) {
  std::string runs;
  for (auto next = ranks.begin(); next != ranks.end();) {
    const int first = *next;
    int last = first;
    while (++next != ranks.end() && *next == last + 1) ++last;
    runs += fmt::format("{}{}", runs.empty() ? "" : ", ", first) + (last == first ? "" : fmt::format("-{}", last));
  }
  return (ranks.size() == 1 ? "rank " : "ranks ") + runs;
}

/// With an `own` standing, a rank is named by how far round the job it is from that one.
std::string name_peer(const Item& item, const Standing* own) {
  if (item.peer_is == Peer::anybody) return "anybody";
  if (item.peer_is == Peer::connection) return fmt::format("connection {}", item.peer);
  if (!own) return fmt::format("rank {}", item.peer);
  const std::int64_t size = std::max(own->size, 1);
  const std::int64_t ahead = (std::int64_t{item.peer} - own->rank + size) % size;
  return ahead == 0 ? "itself" : fmt::format("its rank {:+}", 2 * ahead <= size ? ahead : ahead - size);
}

std::string name_label(const Item& item) {
  if (item.collective) return "for " + item.group.text();
  return fmt::format("with {} on {}", item.any_tag ? "any tag" : fmt::format("tag {}", item.tag), item.group.text());
}

std::string name_item(const Item& item, const Standing* own) {
  const std::string peer = name_peer(item, own);
  const char* const state = item.moving ? ", which is under way" : "";
  switch (item.kind) {
    case Kind::receive: return fmt::format("a receive from {} {}{}", peer, name_label(item), state);
    case Kind::probe: return fmt::format("a probe from {} {}", peer, name_label(item));
    case Kind::send: return fmt::format("a send of {} bytes to {} {}{}", item.size, peer, name_label(item), state);
    case Kind::unmatched: return fmt::format("{} bytes from {} {}", item.size, peer, name_label(item));
    case Kind::omitted: return fmt::format("and {} more", item.size);
    default: return "a compound operation" + (item.peer_is == Peer::none ? "" : " with " + peer);
  }
}

/// What a rank does, in lines that are the same for ranks that do the same.
std::string describe(const Account& account, bool relative) {
  const Standing& standing = *account.standing;
  std::string text;
  if (standing.stage != Standing::Stage::running)
    text += fmt::format("  waits for the other ranks to {}\n",
                        standing.stage == Standing::Stage::starting ? "start" : "shut down");
  else if (standing.awake_threads != 0 || std::ranges::none_of(account.items, &Item::thread))
    text += "  computes, or polls\n";
  std::string heading;
  std::uint32_t thread = 0;
  for (const Item& item : account.items) {
    const std::string call = item.call.text();
    const std::string wanted = item.thread != 0
                                   ? fmt::format("  a thread is in {}{}{}, for\n", call.empty() ? "a wait" : call,
                                                 item.timed ? " with a timeout" : "",
                                                 item.caller.text().empty() ? "" : " at " + item.caller.text())
                               : item.kind == Kind::omitted   ? heading
                               : item.kind == Kind::unmatched ? "  holds messages that no receive has matched\n"
                                                              : "  has also posted\n";
    if (wanted != heading || item.thread != thread) text += heading = wanted;
    thread = item.thread;
    text += fmt::format("    {}\n", name_item(item, relative ? &standing : nullptr));
  }
  return text;
}

std::string describe_alike(const Ranks& ranks) {
  std::map<std::string, std::set<int>> alike;
  std::map<std::string, std::set<int>> alike_in_turn;
  for (const auto& [rank, account] : ranks) alike[describe(*account, false)].insert(rank);
  std::erase_if(alike, [&](const auto& entry) {
    const int rank = *entry.second.begin();
    if (entry.second.size() == 1) alike_in_turn[describe(*ranks.at(rank), true)].insert(rank);
    return entry.second.size() == 1;
  });
  std::map<std::set<int>, std::string> in_order;
  for (const auto& [text, members] : alike) in_order[members] = text;
  for (const auto& [text, members] : alike_in_turn) {
    if (members.size() > 2) in_order[members] = text;
    for (const int rank : members.size() > 2 ? std::set<int>{} : members)
      in_order[{rank}] = describe(*ranks.at(rank), false);
  }

  std::string all;
  for (const auto& [members, text] : in_order) {
    std::uint64_t shortest_ms = UINT64_MAX;
    for (const int rank : members) {
      for (const Item& item : ranks.at(rank)->items)
        shortest_ms = item.thread ? std::min(shortest_ms, item.waited_ms) : shortest_ms;
    }
    all += name_ranks(members);
    if (members.size() == 1) all += fmt::format(" (process {})", ranks.at(*members.begin())->process);
    if (shortest_ms != UINT64_MAX) all += fmt::format(", for {:.1f} s", static_cast<double>(shortest_ms) / 1e3);
    all += ":\n" + text;
  }
  return all;
}

/// The ranks of which any one could end a wait of this one, with -1 for all. Nothing if it can go on by itself.
std::optional<std::set<int>> awaited_by(const Account& account) {
  if (account.standing->stage != Standing::Stage::running) return std::set<int>{};
  std::set<int> awaited;
  for (const Item& item : account.items) {
    if (item.moving) return std::nullopt;
    if (item.thread == 0) continue;
    if (item.timed || item.waited_ms < least_stalled_ms || item.peer_is > Peer::rank) return std::nullopt;
    awaited.insert(item.peer_is == Peer::rank ? item.peer : -1);
  }
  if (awaited.empty() || account.standing->awake_threads != 0) return std::nullopt;
  return awaited;
}

/// Finds the ranks that wait only for each other, and names a cycle of them.
std::string find_deadlock(const Ranks& ranks, int size) {
  std::map<int, std::set<int>> stuck;
  for (const auto& [rank, account] : ranks) {
    if (auto awaited = awaited_by(*account)) stuck.emplace(rank, *std::move(awaited));
  }
  const auto may_act = [&](int rank) { return rank < 0 ? std::ssize(stuck) < size : !stuck.contains(rank); };
  while (std::erase_if(stuck, [&](const auto& entry) { return std::ranges::any_of(entry.second, may_act); }) != 0) {
  }
  const auto start = std::ranges::find_if(stuck, [](const auto& entry) { return !entry.second.empty(); });
  if (start == stuck.end()) return {};

  std::vector<int> path{start->first};
  for (;;) {
    const std::set<int>& awaited = stuck.at(path.back());
    if (awaited.empty())
      return fmt::format("Deadlock: rank {} waits for rank {}, which makes no more calls.\n", path.end()[-2],
                         path.back());
    if (*awaited.rbegin() < 0)
      return fmt::format("Deadlock: rank {} waits for anybody, and every rank waits.\n", path.back());
    const auto again = std::ranges::find(path, *awaited.rbegin());
    if (again == path.end()) {
      path.push_back(*awaited.rbegin());
      continue;
    }
    std::string text = fmt::format("Deadlock: rank {} waits for ", *again);
    for (auto next = again + 1; next != path.end(); ++next) {
      if (next - again == most_remarks) {
        text += fmt::format("a chain of {} more, whose last waits for ", path.end() - next);
        break;
      }
      text += fmt::format("rank {}, which waits for ", *next);
    }
    return text + fmt::format("rank {}.\n", *again);
  }
}

std::string find_near_misses(const Ranks& ranks) {
  std::string text;
  std::size_t count = 0;
  for (const auto& [rank, account] : ranks) {
    for (const Item& wanted : account->items) {
      if (wanted.kind > Kind::probe || wanted.moving) continue;
      const auto held = std::ranges::find_if(account->items, [&](const Item& item) {
        return item.kind == Kind::unmatched && (wanted.peer_is == Peer::anybody || item.peer == wanted.peer);
      });
      if (held == account->items.end()) continue;
      if (++count <= most_remarks)
        text += fmt::format(
            "Near miss: rank {} wants a message from {} {}, and holds one from {} {}.\n", rank,
            name_peer(wanted, nullptr), name_label(wanted), name_peer(*held, nullptr),
            wanted.collective && held->space == wanted.space ? "for another collective" : name_label(*held));
      break;
    }
  }
  return count <= most_remarks ? text : text + fmt::format("{} more ranks have a near miss.\n", count - most_remarks);
}

}  // namespace

std::string write_report(const std::vector<Account>& accounts) {
  std::map<std::uint64_t, Ranks> jobs;
  std::string silent;
  for (const Account& account : accounts) {
    if (account.standing) {
      jobs[account.standing->job][account.standing->rank] = &account;
    } else {
      silent += fmt::format("Process {} does not answer: it is stopped, has another version or is another user's.\n",
                            account.process);
    }
  }
  std::string text;
  for (const auto& [job, ranks] : jobs) {
    const Standing& first = *ranks.begin()->second->standing;
    text += fmt::format("{}{}: {} of its {} ranks answered on this host\n", text.empty() ? "" : "\n",
                        first.program.text(), ranks.size(), first.size);
    text += describe_alike(ranks) + find_deadlock(ranks, first.size) + find_near_misses(ranks);
  }
  return text + silent;
}

}  // namespace detail

std::string stall_report(std::span<const pid_t> roots) { return detail::write_report(detail::inquire(roots)); }

}  // namespace weft
