#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/os/fd.hpp"

namespace weft::detail::net {

/// A random number that is used once, and that only the two ends of a control link know.
struct Cookie {
  [[nodiscard]] static Cookie random();

  /// Takes as long whichever bits differ.
  [[nodiscard]] bool matches(const Cookie& other) const noexcept {
    return ((words[0] ^ other.words[0]) | (words[1] ^ other.words[1])) == 0;
  }

  /// Writes it to a new connection, which always has room. Returns false if that has failed.
  [[nodiscard]] bool write_to(const Fd& socket) const noexcept;

  std::array<std::uint64_t, 2> words;
};

/// The first bytes in each direction of a data connection.
struct Cookies {
  Cookie call;
  Cookie answer;
};

/// Collects a cookie from a socket, however it is cut up, and reads nothing beyond it.
class CookieReader {
 public:
  enum class Progress : std::uint8_t { waiting, complete, hung_up };

  [[nodiscard]] Progress read(const Fd& socket) noexcept;
  [[nodiscard]] const Cookie& cookie() const noexcept { return cookie_; }

 private:
  Cookie cookie_{};
  std::size_t size_ = 0;
};

}  // namespace weft::detail::net
