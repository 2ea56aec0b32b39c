#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "net/address.hpp"

// Which of a host's addresses are worth telling others, and which of a peer's are worth trying.

namespace weft::detail::net {

struct Subnet {
  Address address;
  int prefix_bits = 0;

  [[nodiscard]] bool contains(const Address& other) const noexcept;
};

/// One address of an interface that is up and has a carrier.
struct Interface {
  std::string name;
  Subnet subnet;        ///< With the interface's own address.
  long speed_mbps = 0;  ///< 0 if it is not known, or has not been asked.
};

/// All but those with link-local IPv6 addresses, which mean nothing without the caller's own name for the link.
[[nodiscard]] std::vector<Interface> list_interfaces();
void read_speeds(std::vector<Interface>& interfaces);

/// WEFT_INTERFACES: names, which may have wildcards, addresses and subnets, each of which `^` turns into an exclusion.
class InterfaceFilter {
 public:
  /// Throws `bad_setting`.
  explicit InterfaceFilter(const std::string& setting);

  [[nodiscard]] bool empty() const noexcept { return rules_.empty(); }

  /// The addresses to advertise, the most promising first. Loopback is among them only if it is asked for. Throws
  /// `bad_setting` if a filter leaves nothing.
  [[nodiscard]] std::vector<Address> choose(const std::vector<Interface>& interfaces) const;

 private:
  struct Rule {
    bool excludes = false;
    std::string name;  // Empty for a subnet.
    Subnet subnet;
  };

  [[nodiscard]] Rule parse_rule(std::string_view word) const;
  [[nodiscard]] bool admits(const Interface& interface) const noexcept;

  std::string setting_;
  std::vector<Rule> rules_;
};

/// A peer's addresses in the order to try them: first those on a subnet of this host. One that this host has too is
/// left out if the peer has others, as it would lead here and not there.
[[nodiscard]] std::vector<Address> order_for_dialling(std::vector<Address> peer, const std::vector<Interface>& own);

/// With commas, and only as many from the front as fit `most_bytes`.
[[nodiscard]] std::string join_addresses(const std::vector<Address>& addresses, std::size_t most_bytes);

/// Skips what is no address.
[[nodiscard]] std::vector<Address> split_addresses(std::string_view text);

}  // namespace weft::detail::net
