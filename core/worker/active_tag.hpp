#pragma once

#include <cstddef>
#include <cstdint>
#include <weft/envelope.hpp>

namespace weft::detail {

/// The tag of an active message. A short one is its payload and then its header, as one message. A long one is only its
/// payload, and the header travels in the offer.
struct ActiveTag {
  Handler handler{};
  std::size_t header_bytes = 0;
  bool is_long = false;
  std::uint32_t call = 0;  ///< The tag of the reply, or 0. It comes last, as shared memory has a form for small tags.

  static constexpr ActiveTag of(std::uint64_t tag) noexcept {
    return {.handler = static_cast<Handler>(tag & 0xffff),
            .header_bytes = (tag >> 16) & 0xfff,
            .is_long = ((tag >> 28) & 1) != 0,
            .call = static_cast<std::uint32_t>(tag >> 32)};
  }

  /// Whether a message of fewer than 4,096 bytes may have this tag.
  static constexpr bool fits_short(std::uint64_t tag, std::size_t size) noexcept {
    return ((tag >> 16) & 0x1fff) <= size;
  }

  [[nodiscard]] constexpr std::uint64_t word() const noexcept {
    return static_cast<std::uint64_t>(handler) | header_bytes << 16 | std::uint64_t{is_long} << 28 |
           std::uint64_t{call} << 32;
  }
};

}  // namespace weft::detail
