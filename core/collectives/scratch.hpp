#pragma once

#include <array>
#include <cstddef>
#include <forward_list>
#include <memory>
#include <weft/buffer.hpp>
#include <weft/memory.hpp>

namespace weft::detail {

/// Temporary memory, aligned to a cache line, which lasts as long as this object. The first of it needs no heap call.
class Scratch {
 public:
  Scratch() noexcept {}  // Not defaulted, so that nobody zeroes the lines.
  Scratch(const Scratch&) = delete;

  Buffer take(std::size_t size_bytes) {
    const std::size_t lines = (size_bytes + sizeof(Line) - 1) / sizeof(Line);
    if (lines > near_.size() - used_) [[unlikely]]
      return {far_.emplace_front(std::make_unique_for_overwrite<Line[]>(lines)).get(), size_bytes};
    used_ += lines;
    return {near_.data() + used_ - lines, size_bytes};
  }

  /// From `weft::allocate`, unless that has run out.
  Buffer take_shared(std::size_t size_bytes) try {
    std::unique_ptr<void, Deallocate> memory{allocate(size_bytes)};
    return {shared_.emplace_front(std::move(memory)).get(), size_bytes};
  } catch (const std::bad_alloc&) {
    return take(size_bytes);
  }

 private:
  struct Deallocate {
    void operator()(void* memory) const { deallocate(memory); }
  };
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  std::array<Line, 8> near_;
  std::size_t used_ = 0;
  std::forward_list<std::unique_ptr<Line[]>> far_;
  std::forward_list<std::unique_ptr<void, Deallocate>> shared_;
};

}  // namespace weft::detail
