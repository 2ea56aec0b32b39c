#pragma once

#include <cstddef>

#include "core/transport/transport.hpp"
#include "net/byte_queue.hpp"
#include "net/transfer.hpp"

namespace weft::detail::net {

/// Cuts a socket's bytes into frames and delivers them. The payload of a `data` frame is read into the user's buffer.
class Inbound {
 public:
  Inbound(Link& link, Blocks& blocks) noexcept : link_{link}, queue_{blocks} {}

  /// Says where the next bytes go. Returns false if memory has run out.
  [[nodiscard]] bool describe(Transfer& read) noexcept;

  /// Takes the bytes that the read brought, if any. Returns how many went straight to a user's buffer.
  std::size_t advance(std::size_t count) noexcept;

  /// A `data` frame is on its way, so reads should not take much of it before its header has been seen.
  void expect_data() noexcept { cautious_ = true; }

  /// What has yet to arrive of the `data` frame that is under way.
  [[nodiscard]] std::size_t missing_bytes() const noexcept { return missing_; }
  [[nodiscard]] bool between_frames() const noexcept { return queue_.empty() && missing_ == 0; }

 private:
  bool deliver_next() noexcept;
  bool start_data(std::size_t prefix_bytes) noexcept;
  void end_data() noexcept;

  Link& link_;
  ByteQueue queue_;
  bool cautious_ = false;
  FrameHeader data_;  // The frame whose last `missing_` bytes belong at `place_`.
  std::byte* place_ = nullptr;
  std::size_t missing_ = 0;
};

}  // namespace weft::detail::net
