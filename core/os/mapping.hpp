#pragma once

#include <cstddef>
#include <utility>

#include "core/os/fd.hpp"

namespace weft::detail {

std::size_t page_bytes() noexcept;

/// With pages of 4 KiB. Longer mappings start at a multiple of it.
inline constexpr std::size_t huge_page_bytes = 2 << 20;

constexpr std::size_t round_up(std::size_t value, std::size_t step) noexcept {
  return (value + step - 1) / step * step;
}

/// Owns a shared, writable mapping of the start of a file. A forked child does not inherit it.
class Mapping {
 public:
  enum class Access {
    now,
    undumped,  ///< As `now`, but left out of core dumps.
    later,     ///< Only addresses are reserved, until `allow_access`.
  };

  Mapping() noexcept = default;
  Mapping(const Fd& file, std::size_t size, Access access = Access::now);
  /// Zeroed memory of this process's own, with no file.
  explicit Mapping(std::size_t size) : Mapping{Fd{}, size} {}
  Mapping(Mapping&& other) noexcept { swap(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    Mapping{std::move(other)}.swap(*this);
    return *this;
  }
  ~Mapping();

  /// Maps more of the file, perhaps at another address. Returns false if the kernel refuses.
  [[nodiscard]] bool grow(std::size_t size) noexcept;

  /// Moves a range that has at least one page onto huge pages, which gives all of it memory. It spares page faults and
  /// TLB misses. Returns false if the kernel cannot: before Linux 6.1, or with no huge page free.
  [[nodiscard]] bool use_huge_pages(std::size_t offset, std::size_t size) const noexcept;

  /// Makes the first `size` bytes accessible. Returns false if the kernel refuses.
  [[nodiscard]] bool allow_access(std::size_t size) const noexcept;

  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  void swap(Mapping& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(generation_, other.generation_);
  }

  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  unsigned generation_ = 0;
};

}  // namespace weft::detail
