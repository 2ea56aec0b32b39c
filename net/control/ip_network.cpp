#include "net/control/ip_network.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/control/unix_network.hpp"
#include "core/os/random.hpp"
#include "net/control/interfaces.hpp"
#include "net/control/tcp_door.hpp"
#include "net/control/tcp_link.hpp"
#include "net/socket.hpp"

namespace weft::detail::net {
namespace {

/// A rank's address is its token, a comma, and its TCP addresses. Only the launcher carries it.
class IpNetwork final : public ControlNetwork {
 public:
  explicit IpNetwork(const Settings& settings)
      : local_{settings.socket_dir},
        filter_{settings.interfaces},
        timeout_{settings.link_timeout_s},
        sockets_cross_namespaces_{!settings.socket_dir.empty()} {}

  std::string listen(Reactor& reactor, const Job& job, std::uint64_t own_id, Acceptor accept) override {
    reactor_ = &reactor;
    static_cast<void>(local_.listen(reactor, job, own_id, accept));
    const bool all_local = job.local_size >= job.size && (!job.apart || sockets_cross_namespaces_);
    accept_ = std::move(accept);
    return job.size == 1 || all_local ? std::string{} : widen();
  }

  std::string widen() override {
    if (door_) return address_;
    const std::string token = fmt::format("{:016x}{:016x}", random_id(), random_id());
    auto door = std::make_unique<TcpDoor>(*reactor_, Key{token}, timeout_, accept_);
    listen_widely(*door, Address::any(AF_INET6));
    door_ = std::move(door);
    return address_ = token + ',' + door_->address();
  }

  std::unique_ptr<ControlLink> dial(std::uint64_t id, std::string_view address) override {
    const std::size_t comma = address.find(',');
    if (comma == std::string_view::npos) return local_.dial(id, {});
    if (auto link = local_.dial_if_here(id)) return link;
    return call(address.substr(comma + 1), address.substr(0, comma));
  }

  std::unique_ptr<Door> open_door(std::string_view addresses, std::string_view secret,
                                  const Acceptor& accept) override {
    const std::vector<Address> all = split_addresses(addresses);
    if (secret.empty() && !std::ranges::all_of(all, &Address::is_loopback))
      fail(Errc::invalid_argument, fmt::format("a listener at {} needs a secret, as that is not loopback", addresses));
    auto door = std::make_unique<TcpDoor>(*reactor_, Key{secret}, timeout_, accept);
    for (std::size_t i = 0; i < all.size(); ++i) {
      try {
        all[i].with_port(0) == Address::any(all[i].family()) ? listen_widely(*door, all[i]) : door->listen_at(all[i]);
      } catch (const std::system_error& error) {
        // "localhost" has an IPv6 address also where IPv6 is off.
        const bool absent =
            error.code() == std::errc::address_not_available || error.code() == std::errc::address_family_not_supported;
        if (!absent || (i + 1 == all.size() && door->address().empty())) throw;
      }
    }
    return door;
  }

  std::unique_ptr<ControlLink> call(std::string_view addresses, std::string_view secret) override {
    std::vector<Address> all = split_addresses(addresses);
    if (all.size() > 1) all = order_for_dialling(std::move(all), own_interfaces());
    return std::make_unique<TcpLink>(*reactor_, all, Key{secret}, timeout_);
  }

 private:
  /// None if they cannot be listed: they only order the attempts.
  const std::vector<Interface>& own_interfaces() noexcept {
    try {
      if (interfaces_.empty()) interfaces_ = list_interfaces();
    } catch (const std::system_error&) {
      interfaces_.clear();
    }
    return interfaces_;
  }

  /// IPv6's wildcard covers IPv4 too, also on a host that has only that.
  void listen_widely(TcpDoor& door, const Address& wildcard) {
    listen_on_interfaces(door, has_ipv6() ? wildcard : Address::any(AF_INET, wildcard.port()));
  }

  /// Where WEFT_INTERFACES leaves an interface out, nothing listens on it.
  void listen_on_interfaces(TcpDoor& door, const Address& wildcard) {
    interfaces_ = list_interfaces();
    read_speeds(interfaces_);
    const std::vector<Address> chosen = filter_.choose(interfaces_);
    if (filter_.empty()) return door.listen_everywhere(wildcard, chosen);
    for (const Address& address : chosen) {
      if (wildcard.family() == AF_INET6 || address.family() == AF_INET)
        door.listen_at(address.with_port(wildcard.port()));
    }
    if (door.address().empty()) fail(Errc::bad_setting, "WEFT_INTERFACES leaves no IPv4 address to listen at");
  }

  UnixNetwork local_;
  const InterfaceFilter filter_;
  const std::chrono::seconds timeout_;
  const bool sockets_cross_namespaces_;
  Reactor* reactor_ = nullptr;
  std::vector<Interface> interfaces_;
  Acceptor accept_;
  std::unique_ptr<TcpDoor> door_;
  std::string address_;
};

}  // namespace

std::unique_ptr<ControlNetwork> make_ip_network(const Settings& settings) {
  return std::make_unique<IpNetwork>(settings);
}

}  // namespace weft::detail::net
