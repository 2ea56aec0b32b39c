#include "core/service/reception.hpp"

#include <fmt/core.h>

#include "core/base/delay.hpp"
#include "core/os/random.hpp"

namespace weft::detail {
namespace {

// A listener on loopback may have no secret, so those who have proved it are limited too.
constexpr std::size_t most_visitors = 4096;
constexpr Duration longest_arrival = std::chrono::seconds{60};

std::string name_client(const PeerFacts& facts) {
  if (!facts.same_host) return "the client at " + facts.peer_address;
  return facts.pid != 0 ? fmt::format("the client with process id {}", facts.pid) : "a client on this host";
}

}  // namespace

/// A client that has proved the secret, and is not yet accepted.
struct Reception::Visitor {
  enum class Stage : std::uint8_t { silent, has_ticket, seated };

  Visitor(Hall& where, Reactor& reactor) : hall{where}, deadline{reactor} {}

  Hall& hall;
  Reactor::Timer deadline;
  Stage stage = Stage::silent;
  std::unique_ptr<ControlLink> link;
  decltype(Claim::number) ticket{};
  int worker = 0;
};

struct Reception::Hall {
  void announce() const {
    const std::lock_guard lock{lobby->mutex};
    lobby->waiting = seated.size();
    lobby->closed = !door;
    lobby->changed.notify_all();
    for (const auto& waiter : std::exchange(lobby->bells, {})) {
      if (const auto bell = waiter.lock()) bell->ring();
    }
  }

  const std::shared_ptr<Lobby> lobby = std::make_shared<Lobby>();
  std::unique_ptr<Door> door;
  Visitors arriving;
  Visitors seated;  // The oldest first.
};

Reception::Reception(Reactor& reactor, ControlNetwork& network, Peers& peers)
    : reactor_{reactor}, network_{network}, peers_{peers} {
  peers.on_claim = [this](std::unique_ptr<ControlLink> link, const Claim& claim) { on_claim(std::move(link), claim); };
}

Reception::~Reception() {
  peers_.on_claim = nullptr;
  while (!halls_.empty()) close(*halls_.begin()->second->lobby);
}

std::shared_ptr<Lobby> Reception::open(std::string_view addresses, std::string_view secret) {
  auto made = std::make_unique<Hall>();
  Hall& hall = *made;
  hall.door = network_.open_door(addresses, secret,
                                 [this, &hall](std::unique_ptr<ControlLink> link) { arrive(hall, std::move(link)); });
  hall.lobby->address = hall.door->address();
  halls_.emplace(hall.lobby.get(), std::move(made));
  return hall.lobby;
}

// NOLINTNEXTLINE(bugprone-exception-escape): a bell that is rung has an owner
void Reception::close(Lobby& lobby) noexcept {
  const auto found = halls_.find(&lobby);
  if (found == halls_.end()) return;
  Hall& hall = *found->second;
  hall.door.reset();
  while (!hall.arriving.empty()) dismiss(hall.arriving.begin());
  while (!hall.seated.empty()) dismiss(hall.seated.begin());
  hall.announce();
  halls_.erase(found);
}

void Reception::arrive(Hall& hall, std::unique_ptr<ControlLink> link) {
  const std::size_t waiting = hall.arriving.size() + hall.seated.size();
  if (waiting >= most_visitors) return drop_link(reactor_, std::move(link));
  peers_.make_room(waiting + 1);
  const auto visitor = hall.arriving.emplace(hall.arriving.end(), hall, reactor_);
  visitor->link = std::move(link);
  visitor->deadline.start(longest_arrival, [this, visitor] { dismiss(visitor); });
  listen_to(visitor);
}

void Reception::listen_to(Visitors::iterator visitor) {
  visitor->link->on_message = [this, visitor](Greeting message) { on_message(visitor, decode(std::move(message))); };
  visitor->link->on_closed = [this, visitor](const std::string&) { dismiss(visitor); };
}

void Reception::on_message(Visitors::iterator visitor, const ControlMessage& message) {
  delay_point();
  if (visitor->stage == Visitor::Stage::has_ticket && std::holds_alternative<Claim>(message)) return seat(visitor);
  const auto* knock = std::get_if<Knock>(&message);
  if (visitor->stage != Visitor::Stage::silent || !knock) return dismiss(visitor);
  visitor->worker = static_cast<int>(knock->worker);
  visitor->ticket = {random_id(), random_id()};
  visitor->stage = Visitor::Stage::has_ticket;
  tickets_.emplace(visitor->ticket, visitor);
  visitor->link->send(encode(Ticket{.server_id = peers_.id(), .number = visitor->ticket}));
}

void Reception::on_claim(std::unique_ptr<ControlLink> link, const Claim& claim) {
  const auto found = tickets_.find(claim.number);
  if (found == tickets_.end()) return drop_link(reactor_, std::move(link));
  const auto visitor = found->second;
  drop_link(reactor_, std::exchange(visitor->link, std::move(link)));
  listen_to(visitor);
  seat(visitor);
}

void Reception::seat(Visitors::iterator visitor) {
  Hall& hall = visitor->hall;
  tickets_.erase(visitor->ticket);
  visitor->deadline.stop();
  visitor->stage = Visitor::Stage::seated;
  hall.seated.splice(hall.seated.end(), hall.arriving, visitor);
  hall.announce();
}

// NOLINTNEXTLINE(bugprone-exception-escape): as in close
void Reception::dismiss(Visitors::iterator visitor) noexcept {
  Hall& hall = visitor->hall;
  drop_link(reactor_, std::move(visitor->link));
  tickets_.erase(visitor->ticket);
  const bool seated = visitor->stage == Visitor::Stage::seated;
  (seated ? hall.seated : hall.arriving).erase(visitor);
  if (seated) hall.announce();
}

std::shared_ptr<Guest> Reception::admit(Lobby& lobby, int worker) {
  const auto found = halls_.find(&lobby);
  if (found == halls_.end() || found->second->seated.empty()) return nullptr;
  Hall& hall = *found->second;
  Visitor& visitor = hall.seated.front();
  visitor.link->send(encode(Admission{.worker = static_cast<std::uint64_t>(worker)}));
  std::string name = name_client(visitor.link->facts());
  // The server leads, so that a transport which needs one side to listen has the side that can be reached.
  auto guest = peers_.admit(std::move(visitor.link), std::move(name), visitor.worker, true);
  guest->on_end = [seen = hall.lobby, &client = *guest, worker] {
    const std::lock_guard lock{seen->mutex};
    if (!client.closing.load(std::memory_order_relaxed)) seen->departed.emplace(client.key, worker);
  };
  dismiss(hall.seated.begin());
  return guest;
}

}  // namespace weft::detail
