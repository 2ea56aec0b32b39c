#include "net/control/tcp_door.hpp"

#include "core/os/log.hpp"
#include "net/control/interfaces.hpp"
#include "net/control/tcp_link.hpp"
#include "net/socket.hpp"

namespace weft::detail::net {
namespace {

constexpr std::chrono::seconds longest_handshake{10};

/// With the door full, each new caller puts the oldest stranger out. Taking one at most this often leaves everybody a
/// quarter of a second, in which a true peer has long finished.
constexpr Duration crowded_pace = std::chrono::milliseconds{2};

/// With a version, an id and a token, a rank's record stays under the 700 characters that Slurm can take.
constexpr std::size_t longest_address_bytes = 600;

}  // namespace

std::uint16_t TcpDoor::open(const Address& address) {
  Fd listener = listen_on(address);
  const std::uint16_t port = local_address(listener).port();
  doorways_.emplace_back(reactor_, std::move(listener), [this](Fd socket) { meet(std::move(socket)); });
  return port;
}

void TcpDoor::listen_at(const Address& address) { advertised_.push_back(address.with_port(open(address))); }

void TcpDoor::listen_everywhere(const Address& wildcard, const std::vector<Address>& addresses) {
  const std::uint16_t port = open(wildcard);
  for (const Address& address : addresses) {
    if (wildcard.family() == AF_INET6 || address.family() == AF_INET) advertised_.push_back(address.with_port(port));
  }
  if (advertised_.empty()) advertised_.push_back(Address::loopback(AF_INET, port));
}

std::string TcpDoor::address() const { return join_addresses(advertised_, longest_address_bytes); }

void TcpDoor::make_room() {
  if (strangers_.size() < most_strangers) return;
  strangers_.pop_front();
  for (Doorway& doorway : doorways_) doorway.pause(crowded_pace);
}

void TcpDoor::meet(Fd socket) {
  make_room();
  const auto stranger = strangers_.emplace(strangers_.end(), reactor_);
  stranger->deadline.start(timeout_.count() == 0 ? longest_handshake : std::min(timeout_, longest_handshake),
                           [this, stranger] { strangers_.erase(stranger); });
  const auto on_outcome = [this, stranger](Challenge::Outcome outcome, Fd proved, const std::string& why) {
    strangers_.erase(stranger);
    if (outcome == Challenge::Outcome::other_version && !std::exchange(warned_of_version_, true))
      warn("turned away a process that " + why);
    if (proved) accept_(std::make_unique<TcpLink>(reactor_, std::move(proved), timeout_));
  };
  try {
    stranger->challenge.emplace(reactor_, std::move(socket), Challenge::Side::callee, key_, on_outcome);
  } catch (const std::system_error& error) {
    strangers_.erase(stranger);
    if (!std::exchange(warned_of_shortage_, true)) warn(std::string{"turned a peer away: "} + error.what());
  }
}

}  // namespace weft::detail::net
