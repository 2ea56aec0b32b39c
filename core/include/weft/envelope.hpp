#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

/// A message's label. All 64 bits are the user's, except that the value with every bit set is `any_tag`.
struct Tag {
  std::uint64_t value = 0;

  constexpr Tag() noexcept = default;
  constexpr explicit Tag(std::uint64_t number) noexcept : value{number} {}
  friend constexpr bool operator==(Tag, Tag) noexcept = default;
};

/// Matches every tag, in a receive or a probe.
inline constexpr Tag any_tag{~std::uint64_t{0}};

/// Matches every sender, in a receive or a probe.
inline constexpr int any_source = -1;

/// The number under which a worker keeps a handler of active messages.
enum class Handler : std::uint16_t {};

/// Who sent a message, and what it is. A finished send reports a default Envelope.
struct Envelope {
  int source = any_source;  ///< The sender's rank in the group that received the message.
  int worker = 0;           ///< The index of the sender's worker.
  Tag tag = any_tag;
  std::size_t size = 0;  ///< The length in bytes as sent, which exceeds the buffer's in a truncated receive.
};

}  // namespace weft
