#include "core/worker/parting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "core/worker/closing.hpp"
#include "core/worker/connecting.hpp"
#include "core/worker/inbox.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/sending.hpp"

namespace weft::detail {
namespace {

using Parting = Link::Parting;

void start_parting(Link& link) noexcept {
  link.parting = Parting::flushing;
  if (link.state >= Link::State::stopping) return;
  if (link.state == Link::State::idle) return stop_link(link, Errc::peer_closed, {});
  on_fin(link);
  link.owes_fin = true;
  reconsider(link);
}

/// Looking through the pool now and then spares every request a count. Each look is paid for by many links.
void free_unnamed_links(WorkerCore& worker) {
  if (worker.retired_links.size() <= worker.operations.size() / 128) return;
  std::unordered_set<const Link*> named;
  worker.operations.for_each([&](const Operation& operation) {
    if (const Link* link = operation.pattern.source; link && link->state == Link::State::down) named.insert(link);
  });
  std::erase_if(worker.retired_links, [&](const auto& node) { return !named.contains(&node.mapped()); });
}

}  // namespace

Route& route_to_guest(WorkerCore& worker, PeerKey key, std::optional<int> remote_worker) {
  if (!worker.running()) fail(Errc::closed, "cannot reach a connection's peer");
  // A guest that is not dropped is forgotten only by a letter that is still to be read, so no link is left behind.
  const auto routes = entries_of(worker.guest_routes, key);
  const auto from_book = routes.empty() ? worker.commons.guests.find(key) : nullptr;
  const Guest* guest = routes.empty() ? from_book.get() : routes.front().second.link->guest.get();
  if (!guest || guest->dropped.load(std::memory_order_relaxed))
    fail(Errc::peer_closed, fmt::format("there is no connection {} any more", key));

  const std::pair place{key, remote_worker.value_or(guest->remote_worker)};
  if (const auto known = worker.guest_routes.find(place); known != worker.guest_routes.end()) return known->second;
  const Route route{.worker = &worker,
                    .link = &worker.link(key, place.second),
                    .eager_word = FrameHeader::make_word(FrameKind::eager, MatchIds::world),
                    .space = worker.find_space(MatchIds::world),
                    .rank = static_cast<int>(key)};
  return worker.guest_routes.emplace(place, route).first->second;
}

void greet_guest(Link& link) {
  link.guest = link.worker.commons.guests.find(link.peer);
  if (!link.guest || link.guest->closing.load(std::memory_order_relaxed)) return start_parting(link);
  // The letter that told of its end may have come before this link.
  if (link.guest->ended.load(std::memory_order_acquire)) {
    link.peer_gone = true;
    stop_link(link, link.guest->error, link.guest->reason);
  }
}

void part_from(WorkerCore& worker, PeerKey key, const std::shared_ptr<void>& hold) noexcept {
  for (auto& [place, link] : entries_of(worker.links, key)) {
    if (link.state != Link::State::down && hold) link.parting_hold = hold;
    if (link.parting != Parting::no) continue;
    start_parting(link);
    for (auto& [id, space] : worker.spaces) discard_arrivals_from(*space, link);
  }
}

bool push_parting(Link& link) noexcept {
  if (link.parting == Parting::answered) {
    // The peer must hear of it. Its own `part` would get no answer here, while the goodbye waits for another link.
    break_link(link, Errc::peer_closed, "is disconnected");
    return true;
  }
  if (link.parting != Parting::flushing || link.transfers != 0 || link.owes_fin ||
      !link.channel->send(FrameHeader::make(FrameKind::part, 0, 0, 0), nullptr))
    return false;
  link.parting = Parting::asked;
  return true;
}

void on_part(Link& link) noexcept {
  link.peer_parted = true;
  send_control(link, {FrameHeader::make(FrameKind::parted, 0, 0, 0)});
}

bool on_parted(Link& link) noexcept {
  if (link.parting != Parting::asked) return false;
  link.parting = Parting::answered;
  // If both sides part at once, this side's answer may still wait for room.
  reconsider(link);
  return true;
}

bool has_seen_off(WorkerCore& worker, PeerKey key) noexcept {
  return std::ranges::all_of(entries_of(worker.links, key), [](const auto& entry) {
    const Link& link = entry.second;
    return link.state == Link::State::idle || (link.state == Link::State::down && link.held == 0);
  });
}

void forget(WorkerCore& worker, PeerKey key) noexcept {
  part_from(worker, key, nullptr);
  const auto routes = entries_of(worker.guest_routes, key);
  worker.guest_routes.erase(routes.begin(), routes.end());
  const auto links = entries_of(worker.links, key);
  worker.lost_peers.erase(key);
  if (links.empty()) return;
  for (auto next = links.begin(); next != links.end();) {
    Link& link = next->second;
    link.peer_gone = true;
    if (link.state != Link::State::down) {
      stop_link(link, Errc::peer_closed, {});
      try_tear_down(link);
    }
    clear_inbox(link);
    worker.forgotten_traffic.add(link.traffic);
    if (std::exchange(link.busy, false)) unlink<void>(link);
    worker.retired_links.push_back(worker.links.extract(next++));
  }
  free_unnamed_links(worker);
}

}  // namespace weft::detail
