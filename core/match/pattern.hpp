#pragma once

#include <cstdint>
#include <weft/envelope.hpp>

namespace weft::detail {

struct Link;

/// A message's sender and tag, or what a receive accepts: there a null source and `any_tag` are wildcards.
struct Pattern {
  Link* source = nullptr;
  std::uint64_t tag = 0;

  /// Patterns have four shapes: bit 0 says any source, and bit 1 any tag.
  static constexpr unsigned shapes = 4;

  [[nodiscard]] unsigned shape() const noexcept { return (source ? 0U : 1U) | (tag == any_tag.value ? 2U : 0U); }

  /// The one pattern of that shape which accepts this message.
  [[nodiscard]] Pattern widened(unsigned shape) const noexcept {
    return {.source = shape & 1 ? nullptr : source, .tag = shape & 2 ? any_tag.value : tag};
  }

  [[nodiscard]] bool accepts(const Pattern& message) const noexcept {
    return (tag == message.tag || tag == any_tag.value) && (source == message.source || !source);
  }

  friend bool operator==(const Pattern&, const Pattern&) = default;
};

}  // namespace weft::detail
