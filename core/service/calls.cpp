#include "core/service/calls.hpp"

#include <fmt/core.h>

#include "core/base/delay.hpp"

namespace weft::detail {

struct Calls::Call {
  Call(CallOrder wish, Reactor& reactor) : order{std::move(wish)}, deadline{reactor} {}

  [[nodiscard]] std::string server() const { return "the server at " + order.written; }

  CallOrder order;
  Reactor::Timer deadline;
  std::unique_ptr<ControlLink> remote;
  std::unique_ptr<ControlLink> local;  // The server closes `remote` if this one reaches it.
  std::optional<Claim> claim;
};

Calls::Calls(Reactor& reactor, ControlNetwork& network, Peers& peers) noexcept
    : reactor_{reactor}, network_{network}, peers_{peers} {}

Calls::~Calls() {
  while (!calls_.empty()) give_up(calls_.begin(), Errc::closed, "had not answered when the context shut down");
}

void Calls::start(CallOrder order) {
  const auto call = calls_.emplace(calls_.end(), std::move(order), reactor_);
  try {
    call->remote = network_.call(call->order.addresses, call->order.secret);
  } catch (const std::system_error& error) {
    return give_up(call, Errc::unreachable, fmt::format("cannot be reached ({})", error.what()));
  }
  listen_to(call, call->remote);
  call->remote->send(encode(Knock{.worker = static_cast<std::uint64_t>(call->order.worker)}));
  constexpr Duration longest = std::chrono::years{100};  // So that the clock does not overflow.
  call->deadline.start(std::clamp(call->order.timeout, Duration{0}, longest), [this, call] {
    give_up(call, Errc::unreachable,
            fmt::format("has not {} within {:g} s (tried {})", call->claim ? "accepted this client" : "answered",
                        std::chrono::duration<double>{call->order.timeout}.count(), call->order.addresses));
  });
}

void Calls::listen_to(Place call, std::unique_ptr<ControlLink>& link) {
  link->on_message = [this, call, &link](Greeting message) { on_message(call, link, decode(std::move(message))); };
  link->on_closed = [this, call, &link](const std::string& why) { on_closed(call, link, why); };
}

void Calls::on_message(Place call, std::unique_ptr<ControlLink>& link, const ControlMessage& message) {
  delay_point();
  if (const auto* ticket = std::get_if<Ticket>(&message); ticket && !call->claim) return try_locally(call, *ticket);
  const auto* admission = std::get_if<Admission>(&message);
  if (!admission || !call->claim) return give_up(call, Errc::protocol, "sent a malformed control message");
  call->order.on_end(peers_.admit(std::move(link), call->server(), static_cast<int>(admission->worker), false));
  end(call);
}

void Calls::try_locally(Place call, const Ticket& ticket) {
  call->claim = Claim{ticket.number};
  call->local = network_.dial(ticket.server_id, {});
  listen_to(call, call->local);
  call->local->send(encode(*call->claim));
}

void Calls::on_closed(Place call, std::unique_ptr<ControlLink>& link, const std::string& why) {
  drop_link(reactor_, std::move(link));
  if (call->remote) return call->remote->send(encode(*call->claim));
  if (call->local) return;
  give_up(call, Errc::unreachable,
          call->claim ? "has hung up without accepting this client" : fmt::format("cannot be reached ({})", why));
}

void Calls::give_up(Place call, Errc error, const std::string& what) {
  call->order.on_end(Failure{.code = error, .message = call->server() + ' ' + what, .envelope = {}, .attachment = {}});
  end(call);
}

void Calls::end(Place call) {
  drop_link(reactor_, std::move(call->remote));
  drop_link(reactor_, std::move(call->local));
  calls_.erase(call);
}

}  // namespace weft::detail
