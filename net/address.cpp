#include "net/address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <net/if.h>

#include <array>
#include <charconv>
#include <cstring>

namespace weft::detail::net {
namespace {

template <class Number>
std::optional<Number> parse_number(std::string_view text) noexcept {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

}  // namespace

Address::Address(const sockaddr* address) noexcept {
  if (address->sa_family == AF_INET) std::memcpy(&storage_, address, sizeof storage_.v4);
  if (address->sa_family != AF_INET6) return;
  sockaddr_in6 given{};
  std::memcpy(&given, address, sizeof given);
  if (IN6_IS_ADDR_V4MAPPED(&given.sin6_addr)) {
    *this = any(AF_INET, ntohs(given.sin6_port));
    storage_.v4.sin_addr.s_addr = given.sin6_addr.s6_addr32[3];
  } else {
    storage_.v6 = given;
    storage_.v6.sin6_flowinfo = 0;
  }
}

std::optional<Address> Address::parse_host(std::string_view host, std::uint16_t port) {
  if (host.find('\0') != std::string_view::npos) return std::nullopt;
  Address address = any(AF_INET, port);
  if (::inet_pton(AF_INET, std::string{host}.c_str(), &address.storage_.v4.sin_addr) == 1) return address;
  address = any(AF_INET6, port);
  sockaddr_in6& v6 = address.storage_.v6;
  const std::size_t percent = host.find('%');
  if (::inet_pton(AF_INET6, std::string{host.substr(0, percent)}.c_str(), &v6.sin6_addr) != 1) return std::nullopt;
  if (percent != std::string_view::npos) {
    const std::string zone{host.substr(percent + 1)};
    const auto index = parse_number<std::uint32_t>(zone);
    v6.sin6_scope_id = index ? *index : ::if_nametoindex(zone.c_str());
    if (v6.sin6_scope_id == 0) return std::nullopt;
  }
  return Address{address.data()};
}

std::optional<Address> Address::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto port = parse_number<std::uint16_t>(text.substr(colon + 1));
  const std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (!port || bracketed != (host.find(':') != std::string_view::npos)) return std::nullopt;
  return parse_host(bracketed ? host.substr(1, host.size() - 2) : host, *port);
}

Address Address::any(int family, std::uint16_t port) noexcept {
  Address address;
  address.storage_.v6.sin6_family = static_cast<sa_family_t>(family);
  return address.with_port(port);
}

Address Address::loopback(int family, std::uint16_t port) noexcept {
  Address address = any(family, port);
  if (family == AF_INET) address.storage_.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (family == AF_INET6) address.storage_.v6.sin6_addr = in6addr_loopback;
  return address;
}

std::string Address::host() const {
  std::array<char, INET6_ADDRSTRLEN> digits{};
  if (family() == AF_INET) return ::inet_ntop(AF_INET, &storage_.v4.sin_addr, digits.data(), digits.size());
  if (family() != AF_INET6) return {};
  const char* plain = ::inet_ntop(AF_INET6, &storage_.v6.sin6_addr, digits.data(), digits.size());
  return storage_.v6.sin6_scope_id == 0 ? plain : fmt::format("{}%{}", plain, storage_.v6.sin6_scope_id);
}

std::string Address::text() const {
  return family() == AF_INET6 ? fmt::format("[{}]:{}", host(), port()) : fmt::format("{}:{}", host(), port());
}

Address Address::with_port(std::uint16_t port) const noexcept {
  Address address = *this;
  address.storage_.v6.sin6_port = htons(port);
  return address;
}

bool Address::is_loopback() const noexcept {
  if (family() == AF_INET) return ntohl(storage_.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  return family() == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&storage_.v6.sin6_addr);
}

bool operator==(const Address& left, const Address& right) noexcept {
  return left.family() == right.family() && std::memcmp(left.data(), right.data(), left.size()) == 0;
}

}  // namespace weft::detail::net
