#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <weft/export.hpp>
#include <weft/request.hpp>

namespace weft {

inline constexpr std::size_t max_region_bytes = (std::size_t{1} << 44) - 1;
/// For one worker at a time.
inline constexpr std::size_t max_regions = (std::size_t{1} << 20) - 1;

/// The key to a region that some worker has exposed, or to a part of it. It is plain data, to be sent in any message.
/// Whoever has it can reach the whole region.
struct WEFT_API RemoteSpan {
  std::uint64_t secret = 0;
  std::uint64_t region = 0;
  std::uint64_t offset = 0;  ///< From the start of the region, in bytes.
  std::uint64_t size = 0;

  /// Both throw `Errc::out_of_bounds`.
  [[nodiscard]] RemoteSpan subspan(std::size_t start, std::size_t size_bytes) const {
    if (start > size || size_bytes > size - start) reject(start, size_bytes);
    return {.secret = secret, .region = region, .offset = offset + start, .size = size_bytes};
  }
  [[nodiscard]] RemoteSpan subspan(std::size_t start) const { return subspan(start, start < size ? size - start : 0); }

 private:
  [[noreturn]] void reject(std::size_t start, std::size_t size_bytes) const;
};

template <class T>
concept AtomicWord = std::integral<T> && (sizeof(T) == 4 || sizeof(T) == 8);

/// Memory that peers with its key can reach, from `Worker::expose`. Dropping it withdraws it, and waits for that.
class [[nodiscard]] Region {
 public:
  Region() noexcept = default;

  [[nodiscard]] RemoteSpan key() const noexcept { return key_; }

  /// Makes the key stale. The request is done, and the memory the program's again, when every peer that has used the
  /// key has let go of it or died.
  Request withdraw() noexcept {
    exposure_.cancel();
    return std::move(exposure_);
  }

 private:
  friend class Worker;
  Region(Request exposure, RemoteSpan key) noexcept : exposure_{std::move(exposure)}, key_{key} {}

  Request exposure_;
  RemoteSpan key_;
};

namespace detail {

/// One use of remote memory.
struct Access {
  enum class Kind : std::uint8_t { put, get, fetch_add, swap, compare_swap, flush, release };

  Kind kind;
  RemoteSpan where{};
  void* data = nullptr;  ///< For an atomic, where the old value goes.
  std::size_t size = 0;
  std::uint64_t operand = 0;
  std::uint64_t expected = 0;
};

}  // namespace detail
}  // namespace weft
