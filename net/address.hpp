#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weft::detail::net {

/// A numeric IPv4 or IPv6 address with a port. Nothing here looks up a name.
class Address {
 public:
  /// No address: its family is AF_UNSPEC.
  Address() noexcept = default;
  /// From the kernel. An IPv4 address mapped into IPv6 becomes plain IPv4, and another family becomes no address.
  explicit Address(const sockaddr* address) noexcept;

  /// Reads "10.0.0.1", "::1" or "fe80::1%eth0".
  [[nodiscard]] static std::optional<Address> parse_host(std::string_view host, std::uint16_t port = 0);
  /// Reads what `text` writes.
  [[nodiscard]] static std::optional<Address> parse(std::string_view text);

  [[nodiscard]] static Address loopback(int family, std::uint16_t port = 0) noexcept;
  [[nodiscard]] static Address any(int family, std::uint16_t port = 0) noexcept;

  /// "10.0.0.1" or "::1".
  [[nodiscard]] std::string host() const;
  /// "10.0.0.1:80" or "[::1]:80".
  [[nodiscard]] std::string text() const;

  [[nodiscard]] int family() const noexcept { return storage_.v6.sin6_family; }
  [[nodiscard]] std::uint16_t port() const noexcept { return ntohs(storage_.v6.sin6_port); }
  [[nodiscard]] Address with_port(std::uint16_t port) const noexcept;
  [[nodiscard]] bool is_loopback() const noexcept;

  [[nodiscard]] const sockaddr* data() const noexcept { return &storage_.common; }
  [[nodiscard]] socklen_t size() const noexcept {
    return family() == AF_INET ? sizeof storage_.v4 : sizeof storage_.v6;
  }

  friend bool operator==(const Address& left, const Address& right) noexcept;

 private:
  // Both forms start with the family and the port.
  union {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr common;
  } storage_{};
};

}  // namespace weft::detail::net
