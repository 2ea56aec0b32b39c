#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::detail::net {

/// One read or write of one socket. It never waits, so it may move only some of the bytes, or none.
struct Transfer {
  enum class Direction : std::uint8_t { in, out };

  /// The message may point into this object, so it is set up in place.
  void start(int descriptor, Direction way) noexcept {
    socket = descriptor;
    direction = way;
    message = {};
    message.msg_iov = parts.data();
    size = 0;
  }

  void add(const std::byte* bytes, std::size_t count) noexcept {
    if (count != 0) parts[message.msg_iovlen++] = {.iov_base = const_cast<std::byte*>(bytes), .iov_len = count};
    size += count;
  }

  int socket;
  Direction direction;
  msghdr message;
  std::array<iovec, 3> parts;
  std::size_t size;  ///< Of all the parts.
  ssize_t result;    ///< How many bytes moved, or the negated `errno`.
};

}  // namespace weft::detail::net
