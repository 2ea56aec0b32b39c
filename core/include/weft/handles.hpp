#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <weft/callback.hpp>
#include <weft/export.hpp>

// For C interfaces, whose callers may pass any word for a handle.

namespace weft {

/// Tells the addresses of some objects from nearly all other words, with one load and without following them. It counts
/// the objects by some bits of their addresses. Declare it `constinit`: it then takes memory only as it fills.
template <std::size_t alignment>
class AddressFilter {
 public:
  void add(const void* object) noexcept { counts_[slot_of(object)].fetch_add(1, std::memory_order_relaxed); }
  void remove(const void* object) noexcept { counts_[slot_of(object)].fetch_sub(1, std::memory_order_relaxed); }

  /// Ignores the bits below the alignment.
  [[nodiscard]] bool may_hold(const void* address) const noexcept {
    return counts_[slot_of(address)].load(std::memory_order_relaxed) != 0;
  }

 private:
  static constexpr std::size_t slots = 1 << 18;

  static std::size_t slot_of(const void* address) noexcept {
    return reinterpret_cast<std::uintptr_t>(address) / alignment % slots;
  }

  // They publish nothing: whoever has a handle has it from the thread that added its object.
  std::array<std::atomic<std::uint32_t>, slots> counts_{};
};

/// Every operation that a request's handle can name, in use or not.
WEFT_API extern AddressFilter<64> operation_addresses;

/// Whether a handle's request has been consumed, and its operation not been used again. Such a request is done and has
/// failed, so a wait need not ask.
[[nodiscard]] WEFT_API bool is_stale(detail::RequestHandle request) noexcept;

}  // namespace weft
