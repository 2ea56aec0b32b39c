#pragma once

#include <cstddef>
#include <cstdint>

#include "core/transport/frame.hpp"

// Padding between a header and a payload that goes to the kernel from the user's buffer. It gives the payload the same
// place in a cache line on both sides of the kernel's copy. A copy to 16 bytes past its source, which is what a bare
// header makes of an aligned buffer, runs at half the speed on Zen 3. The header's own flags hold the length, in words.

namespace weft::detail::net {

inline constexpr std::size_t most_padding_bytes = 56;

/// For a payload that would start `offset` bytes into its write.
inline std::size_t padding_for(const void* payload, std::size_t offset) noexcept {
  return (reinterpret_cast<std::uintptr_t>(payload) - offset) & most_padding_bytes;
}

constexpr FrameHeader with_padding(FrameHeader header, std::size_t bytes) noexcept {
  static_assert(most_padding_bytes << 2 == FrameHeader::transport_bits);
  return {.word = header.word | bytes << 2, .tag = header.tag};
}

/// Clears the flags.
constexpr std::size_t take_padding(FrameHeader& header) noexcept {
  const std::uint64_t flags = header.word & FrameHeader::transport_bits;
  header.word ^= flags;
  return flags >> 2;
}

}  // namespace weft::detail::net
