#include "core/worker/connecting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "core/base/delay.hpp"
#include "core/worker/attempts.hpp"
#include "core/worker/closing.hpp"
#include "core/worker/credit.hpp"
#include "core/worker/inbox.hpp"
#include "core/worker/loopback.hpp"
#include "core/worker/parting.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/regions.hpp"
#include "core/worker/sending.hpp"

namespace weft::detail {
namespace {

using State = Link::State;

void post(Link& link, Letter::Kind kind, std::string_view transport, Greeting greeting, Errc error = no_error) {
  delay_point();
  link.worker.commons.caretaker->forward({.kind = kind,
                                          .peer = link.peer,
                                          .worker = link.worker.index,
                                          .remote_worker = link.remote_worker,
                                          .error = error,
                                          .transport = std::string{transport},
                                          .greeting = std::move(greeting)});
}

Greeting text(std::string_view words) { return {.bytes = std::string{words}, .descriptors = {}}; }

bool to_itself(const Link& link) noexcept {
  return link.peer == link.worker.commons.self && link.remote_worker == link.worker.index;
}

void make_channel(Link& link, std::size_t transport) {
  WorkerCore& worker = link.worker;
  auto& port = worker.ports[transport];
  if (!port) {
    port = to_itself(link) ? make_loopback() : worker.commons.transports[transport].transport->open(worker.wakeup);
    worker.open_ports.push_back(port.get());
  }
  link.channel = port->make_channel(link, link.facts);
  link.transport = transport;
  link.state = State::greeting;
}

void drop_channel(Link& link) noexcept {
  link.channel.reset();
  link.state = State::requested;
}

/// Why this side will not use a transport on this link, or nothing.
std::string_view objection(const Link& link, const Commons::Choice& choice) noexcept {
  if (!choice.allowed && !link.facts.same_process) return "left out by WEFT_TRANSPORTS";
  return choice.transport->reaches(link.facts) ? "" : "does not reach that far";
}

void note_refusal(Link& link, std::string_view transport, std::string_view why) {
  link.reason += fmt::format("{}{}: {}", link.reason.empty() ? "" : "; ", transport, why);
}

void lead(Link& link, std::size_t first) {
  const auto& choices = link.worker.commons.transports;
  for (std::size_t i = first; i < choices.size(); ++i) {
    try {
      if (const auto why = objection(link, choices[i]); !why.empty()) throw std::runtime_error{std::string{why}};
      make_channel(link, i);
      return link.channel->greet(nullptr);
    } catch (const std::exception& error) {
      drop_channel(link);
      note_refusal(link, choices[i].transport->name(), error.what());
    }
  }
  break_link(link, Errc::unreachable, fmt::format("cannot be reached ({})", link.reason));
}

void on_refusal(Link& link, std::string_view transport, std::string_view why) {
  // Frames may have been entrusted to an open channel, so no other can take its place.
  if (link.state == State::open)
    return break_link(link, Errc::unreachable, fmt::format("cannot be reached ({}: {})", transport, why));
  drop_channel(link);
  if (!link.leads) return;
  note_refusal(link, transport, why);
  lead(link, link.transport + 1);
}

void on_greeting(Link& link, Letter& letter) {
  try {
    if (!link.channel) {
      const auto& choices = link.worker.commons.transports;
      const auto choice =
          std::ranges::find(choices, letter.transport, [](const auto& c) { return c.transport->name(); });
      const auto why = choice == choices.end() ? "not built in" : objection(link, *choice);
      if (!why.empty()) throw std::runtime_error{fmt::format("{} at rank {}", why, link.worker.commons.self)};
      make_channel(link, static_cast<std::size_t>(choice - choices.begin()));
    }
    link.channel->greet(&letter.greeting);
  } catch (const std::exception& error) {
    post(link, Letter::Kind::refuse, letter.transport, text(error.what()));
    on_refusal(link, letter.transport, error.what());
  }
}

void on_gone(WorkerCore& worker, const Letter& letter) {
  for (auto& [place, link] : entries_of(worker.links, letter.peer)) {
    if (link.state == State::greeting) link.channel->hurry();
    if (link.state == State::open) link.channel->drain();
    link.peer_gone = true;
    stop_link(link, letter.error, letter.greeting.bytes);
  }
}

}  // namespace

void request_channel(Link& link) {
  if (to_itself(link)) {
    make_channel(link, link.worker.commons.transports.size());
    return opened(link);
  }
  post(link, Letter::Kind::want, {}, {});
  link.state = State::requested;
  link.listening = true;
}

void read_letter(WorkerCore& worker, Letter& letter) noexcept {
  delay_point();
  if (letter.kind == Letter::Kind::ring) return static_cast<Attempts::Bell*>(letter.hold.get())->sound();
  if (letter.kind == Letter::Kind::gone) return on_gone(worker, letter);
  if (letter.kind == Letter::Kind::part) return part_from(worker, letter.peer, letter.hold);
  if (letter.kind == Letter::Kind::forget) return forget(worker, letter.peer);
  Link& link = worker.link(letter.peer, letter.remote_worker);
  if (link.state >= State::stopping) {
    // The goodbye may be long in coming, if another link has much to deliver.
    if (link.parting != Link::Parting::no && letter.kind <= Letter::Kind::greet)
      post(link, Letter::Kind::broken, {}, text("it is disconnecting"), Errc::peer_closed);
    return;
  }
  link.facts = letter.facts;
  if (link.state == State::idle) {
    link.state = State::requested;
    link.listening = worker.running();
  }
  // A letter about an earlier attempt may cross the start of the next.
  const bool current = link.channel && letter.transport == transport_name(link);
  switch (letter.kind) {
    case Letter::Kind::want:
      if (!std::exchange(link.leads, true) && link.state == State::requested) lead(link, 0);
      break;
    case Letter::Kind::greet:
      if (current || !link.channel) on_greeting(link, letter);
      break;
    case Letter::Kind::refuse:
      if (current) on_refusal(link, letter.transport, letter.greeting.bytes);
      break;
    default:
      if (link.state == State::open) link.channel->drain();
      if (link.peer_parted) return stop_link(link, Errc::peer_closed, {});
      stop_link(link, letter.error,
                fmt::format("{} gave up the connection: {}", peer_name(link), letter.greeting.bytes));
  }
}

void reply(Link& link, Greeting greeting) {
  post(link, Letter::Kind::greet, transport_name(link), std::move(greeting));
}

void decline(Link& link, std::string_view why) noexcept {
  post(link, Letter::Kind::refuse, transport_name(link), text(why));
  link.worker.mailbox.post({.kind = Letter::Kind::refuse,
                            .peer = link.peer,
                            .worker = link.worker.index,
                            .remote_worker = link.remote_worker,
                            .facts = link.facts,
                            .transport = std::string{transport_name(link)},
                            .greeting = text(why)});
}

void opened(Link& link) noexcept {
  delay_point();
  if (link.state != State::greeting) return;
  link.state = State::open;
  link.listening = link.worker.running() && link.parting == Link::Parting::no;
  link.reason.clear();
  reconsider(link);
}

void stop_link(Link& link, Errc error, std::string reason) noexcept {
  if (link.state >= State::stopping) return;
  link.state = State::stopping;
  link.listening = false;
  link.error = error;
  link.reason = std::move(reason);
  reconsider(link);
}

void break_link(Link& link, Errc error, std::string_view what) noexcept {
  if (link.state >= State::stopping) return;
  if (link.peer_parted) return stop_link(link, Errc::peer_closed, {});
  stop_link(link, error, fmt::format("{} {}", peer_name(link), what));
  if (!to_itself(link)) post(link, Letter::Kind::broken, {}, text(link.reason), error);
}

bool try_tear_down(Link& link) noexcept {
  if (link.channel && !link.peer_gone && !link.channel->stop()) return false;
  take_back_regions(link);
  link.channel.reset();
  link.state = State::down;
  link.backlog.clear();
  link.streams.clear();
  link.control = {};
  link.assembly = {};
  link.parting_hold.reset();
  close_account(link);
  if (link.error == Errc::peer_closed) on_fin(link);
  link.worker.operations.for_each([&](Operation& operation) {
    if (operation.at() == Stage::finished || operation.at() == Stage::running || operation.pattern.source != &link)
      return;
    if (operation.at() == Stage::posted)
      return link.error == Errc::peer_closed ? void() : withdraw(operation, link.error);
    // An offer that a departed peer never answered had not matched.
    finish(operation, operation.cancelling && link.error == Errc::peer_closed ? Errc::cancelled : link.error);
  });
  if (link.worker.failure_handler) list_as_calling(link);
  return true;
}

std::string describe_failure(const Link& link) {
  if (!link.reason.empty()) return link.reason;
  return peer_name(link) + (is_guest(link.peer) ? " is disconnected" : " is shutting down");
}

std::string peer_name(const Link& link) {
  if (link.guest) return link.guest->name;
  return fmt::format("{} {}", is_guest(link.peer) ? "connection" : "rank", link.peer);
}

std::string_view transport_name(const Link& link) noexcept {
  return to_itself(link) ? "self" : link.worker.commons.transports[link.transport].transport->name();
}

}  // namespace weft::detail
