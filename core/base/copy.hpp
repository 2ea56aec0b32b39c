#pragma once

#include <cstddef>
#include <cstring>

namespace weft::detail {

inline constexpr std::size_t short_copy_bytes = 64;

namespace copying {
template <std::size_t width>
[[gnu::always_inline]] inline void both_ends(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  std::memcpy(to, from, width);
  std::memcpy(to + size - width, from + size - width, width);
}
}  // namespace copying

/// Copies up to `short_copy_bytes` with no call, as two pieces that may overlap. With a size of 0 the pointers may be
/// null.
[[gnu::always_inline]] inline void copy_short(void* destination, const void* source, std::size_t size) noexcept {
  auto* to = static_cast<std::byte*>(destination);
  const auto* from = static_cast<const std::byte*>(source);
  if (size - 8 <= 8) [[likely]] {
    copying::both_ends<8>(to, from, size);
  } else if (size > 32) {
    copying::both_ends<32>(to, from, size);
  } else if (size > 16) {
    copying::both_ends<16>(to, from, size);
  } else if (size >= 4) {
    copying::both_ends<4>(to, from, size);
  } else if (size >= 2) {
    copying::both_ends<2>(to, from, size);
  } else if (size == 1) {
    *to = *from;
  }
}

[[gnu::always_inline]] inline void copy_bytes(void* destination, const void* source, std::size_t size) noexcept {
  if (size <= short_copy_bytes) [[likely]] {
    copy_short(destination, source, size);
  } else {
    std::memcpy(destination, source, size);
  }
}

}  // namespace weft::detail
