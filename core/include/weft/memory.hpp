#pragma once

#include <cstddef>
#include <limits>
#include <new>
#include <weft/export.hpp>

namespace weft {

/// Memory that the other processes of this host can map, so that large messages to or from it need one plain copy.
/// It is aligned to 64 bytes, needs no Context, and is not inherited by a forked child. Throws `std::bad_alloc`.
[[nodiscard]] WEFT_API void* allocate(std::size_t size_bytes);

/// Frees what `allocate` returned; null is ignored. Any other pointer throws `std::system_error`.
WEFT_API void deallocate(void* memory);

/// `allocate` for containers: `std::vector<double, weft::Allocator<double>>`.
template <class T>
struct Allocator {
  static_assert(alignof(T) <= 64);
  using value_type = T;

  Allocator() noexcept = default;
  template <class U>
  Allocator(const Allocator<U>&) noexcept {}

  [[nodiscard]] T* allocate(std::size_t count) {
    if (count > std::numeric_limits<std::size_t>::max() / sizeof(T)) throw std::bad_array_new_length{};
    return static_cast<T*>(weft::allocate(count * sizeof(T)));
  }
  void deallocate(T* memory, std::size_t) { weft::deallocate(memory); }

  friend bool operator==(Allocator, Allocator) noexcept { return true; }
};

}  // namespace weft
