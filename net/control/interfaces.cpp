#include "net/control/interfaces.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/tokenizer.hpp>
#include <charconv>
#include <fstream>
#include <map>
#include <memory>
#include <span>
#include <tuple>

#include "core/os/check.hpp"

namespace weft::detail::net {
namespace {

std::span<const unsigned char> bytes_of(const sockaddr* address) noexcept {
  const auto* start = reinterpret_cast<const unsigned char*>(address);
  if (address->sa_family == AF_INET) return {start + offsetof(sockaddr_in, sin_addr), sizeof(in_addr)};
  return {start + offsetof(sockaddr_in6, sin6_addr), sizeof(in6_addr)};
}

bool in_subnet(const Address& address, std::string_view network, int prefix_bits) {
  return Subnet{*Address::parse_host(network), prefix_bits}.contains(address);
}

/// Such an interface usually leads only to the containers or guests of its own host.
bool looks_private(const Interface& interface) {
  constexpr std::array prefixes{"docker", "br-",   "virbr", "podman", "cni",
                                "lxcbr",  "lxdbr", "veth",  "vmnet",  "vboxnet"};
  return in_subnet(interface.subnet.address, "169.254.0.0", 16) ||
         std::ranges::any_of(prefixes, [&](const char* prefix) { return interface.name.starts_with(prefix); });
}

std::vector<std::string> words_of(const std::string& text) {
  const boost::tokenizer words{text, boost::char_separator<char>{", \t\r\n"}};
  return {words.begin(), words.end()};
}

}  // namespace

bool Subnet::contains(const Address& other) const noexcept {
  if (other.family() != address.family()) return false;
  const auto own = bytes_of(address.data());
  const auto theirs = bytes_of(other.data());
  for (std::size_t i = 0; i < own.size(); ++i) {
    const int ignored_bits = std::clamp((8 * static_cast<int>(i + 1)) - prefix_bits, 0, 8);
    if ((own[i] ^ theirs[i]) >> ignored_bits != 0) return false;
  }
  return true;
}

std::vector<Interface> list_interfaces() {
  ifaddrs* first = nullptr;
  check(::getifaddrs(&first), "listing the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner{first, &::freeifaddrs};
  std::vector<Interface> found;
  for (const ifaddrs* next = first; next; next = next->ifa_next) {
    if (!next->ifa_addr || !next->ifa_netmask || !(next->ifa_flags & IFF_RUNNING)) continue;
    Subnet subnet{.address = Address{next->ifa_addr}};
    if (subnet.address.family() == AF_UNSPEC || in_subnet(subnet.address, "fe80::", 10)) continue;
    for (const unsigned char byte : bytes_of(next->ifa_netmask)) subnet.prefix_bits += std::popcount(byte);
    found.push_back({.name = next->ifa_name, .subnet = subnet});
  }
  return found;
}

void read_speeds(std::vector<Interface>& interfaces) {
  for (Interface& interface : interfaces) {
    if (looks_private(interface) || interface.subnet.address.is_loopback()) continue;
    const std::string device = interface.name.substr(0, interface.name.find(':'));
    std::ifstream{"/sys/class/net/" + device + "/speed"} >> interface.speed_mbps;
    interface.speed_mbps = std::max(interface.speed_mbps, 0L);
  }
}

InterfaceFilter::InterfaceFilter(const std::string& setting) : setting_{setting} {
  for (const std::string& word : words_of(setting)) rules_.push_back(parse_rule(word));
}

InterfaceFilter::Rule InterfaceFilter::parse_rule(std::string_view word) const {
  Rule rule;
  rule.excludes = word.starts_with('^');
  if (rule.excludes) word.remove_prefix(1);
  const std::size_t slash = word.find('/');
  const auto address = Address::parse_host(word.substr(0, slash));
  if (!address && slash == std::string_view::npos && !word.empty()) {
    rule.name = word;
    return rule;
  }
  const int most_bits = address && address->family() == AF_INET ? 32 : 128;
  int bits = most_bits;
  if (slash != std::string_view::npos) {
    const auto [end, error] = std::from_chars(word.begin() + slash + 1, word.end(), bits);
    if (error != std::errc{} || end != word.end()) bits = -1;
  }
  if (!address || bits < 0 || bits > most_bits)
    fail(Errc::bad_setting,
         fmt::format("WEFT_INTERFACES={}: \"{}\" is neither an interface's name nor a subnet like 192.0.2.0/24",
                     setting_, word));
  rule.subnet = {.address = *address, .prefix_bits = bits};
  return rule;
}

bool InterfaceFilter::admits(const Interface& interface) const noexcept {
  const Address& address = interface.subnet.address;
  bool admitted = !address.is_loopback() && std::ranges::all_of(rules_, &Rule::excludes);
  for (const Rule& rule : rules_) {
    const bool matches = rule.name.empty() ? rule.subnet.contains(address)
                                           : ::fnmatch(rule.name.c_str(), interface.name.c_str(), 0) == 0;
    if (matches && rule.excludes) return false;
    admitted |= matches;
  }
  return admitted;
}

std::vector<Address> InterfaceFilter::choose(const std::vector<Interface>& interfaces) const {
  // An interface's further addresses of one family come after all first ones, as a long list is cut short.
  using Merit = std::tuple<bool, int, long>;
  std::multimap<Merit, Address> ranked;
  std::map<std::pair<std::string, int>, int> seen;
  std::string all;
  for (const Interface& interface : interfaces) {
    const Address& address = interface.subnet.address;
    all += fmt::format("{}{} {}", all.empty() ? "" : ", ", interface.name, address.host());
    if (admits(interface))
      ranked.emplace(Merit{looks_private(interface), seen[{interface.name, address.family()}]++, -interface.speed_mbps},
                     address);
  }
  if (ranked.empty() && !empty())
    fail(Errc::bad_setting, fmt::format("WEFT_INTERFACES={} leaves none of this host's addresses: {}", setting_, all));
  std::vector<Address> chosen;
  for (const auto& [merit, address] : ranked) {
    if (std::ranges::find(chosen, address) == chosen.end()) chosen.push_back(address);
  }
  return chosen;
}

std::vector<Address> order_for_dialling(std::vector<Address> peer, const std::vector<Interface>& own) {
  const auto is_own = [&](const Address& address) {
    return std::ranges::any_of(own, [&](const Interface& here) { return here.subnet.address == address.with_port(0); });
  };
  if (!std::ranges::all_of(peer, is_own))
    std::erase_if(peer, [&](const Address& address) { return is_own(address) && !address.is_loopback(); });
  // Not stable_partition, which clang finds deprecated inside libstdc++ 12.
  auto front = peer.begin();
  const auto is_near = [&](const Address& address) {
    return std::ranges::any_of(
        own, [&](const Interface& here) { return !looks_private(here) && here.subnet.contains(address); });
  };
  for (auto next = front; next != peer.end(); ++next) {
    if (is_near(*next)) std::rotate(front++, next, next + 1);
  }
  return peer;
}

std::string join_addresses(const std::vector<Address>& addresses, std::size_t most_bytes) {
  std::string text;
  for (const Address& address : addresses) {
    const std::string next = fmt::format("{}{}", text.empty() ? "" : ",", address.text());
    if (text.size() + next.size() > most_bytes) break;
    text += next;
  }
  return text;
}

std::vector<Address> split_addresses(std::string_view text) {
  std::vector<Address> addresses;
  for (const std::string& word : words_of(std::string{text})) {
    if (const auto address = Address::parse(word)) addresses.push_back(*address);
  }
  return addresses;
}

}  // namespace weft::detail::net
