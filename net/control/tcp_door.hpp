#pragma once

#include <chrono>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "core/control/control_network.hpp"
#include "core/control/doorway.hpp"
#include "net/address.hpp"
#include "net/control/challenge.hpp"

namespace weft::detail::net {

/// Listens for TCP links, and hands on those whose callers prove that they have the key. Until then a caller is a
/// stranger, and strangers are limited in number and in time.
class TcpDoor final : public Door {
 public:
  static constexpr std::size_t most_strangers = 128;

  TcpDoor(Reactor& reactor, const Key& key, std::chrono::seconds timeout, ControlNetwork::Acceptor accept)
      : reactor_{reactor}, key_{key}, timeout_{timeout}, accept_{std::move(accept)} {}

  /// Listens at that address, which may have port 0, and has others told of it.
  void listen_at(const Address& address);
  /// Listens at a wildcard address, and has others told of those `addresses` that it covers.
  void listen_everywhere(const Address& wildcard, const std::vector<Address>& addresses);

  [[nodiscard]] std::string address() const override;

 private:
  struct Stranger {
    explicit Stranger(Reactor& reactor) : deadline{reactor} {}

    Reactor::Timer deadline;
    std::optional<Challenge> challenge;
  };

  std::uint16_t open(const Address& address);
  void meet(Fd socket);
  void make_room();

  Reactor& reactor_;
  const Key key_;
  const std::chrono::seconds timeout_;
  const ControlNetwork::Acceptor accept_;
  std::list<Doorway> doorways_;
  std::vector<Address> advertised_;
  std::list<Stranger> strangers_;  // The oldest first.
  bool warned_of_version_ = false;
  bool warned_of_shortage_ = false;
};

}  // namespace weft::detail::net
