#pragma once

#include <array>
#include <cstddef>
#include <forward_list>
#include <weft/buffer.hpp>

namespace weft::detail {

/// Temporary memory, aligned to a cache line, which lasts as long as this object. The first of it needs no heap call.
/// A thread keeps some of the rest for its next collective, as fresh pages cost more than all that is done with them.
class Scratch {
 public:
  Scratch() noexcept {}  // Not defaulted, so that nobody zeroes the lines.
  Scratch(const Scratch&) = delete;

  Buffer take(std::size_t size_bytes) {
    const std::size_t lines = (size_bytes + sizeof(Line) - 1) / sizeof(Line);
    if (lines > near_.size() - used_) [[unlikely]]
      return take_far(size_bytes);
    used_ += lines;
    return {near_.data() + used_ - lines, size_bytes};
  }

  /// From `weft::allocate`, unless that has run out.
  Buffer take_shared(std::size_t size_bytes);

 private:
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  struct Block {
    Block(void* start, std::size_t size, bool from_allocate) noexcept : memory{start, size}, shared{from_allocate} {}
    Block(const Block&) = delete;
    ~Block();

    Buffer memory;
    bool shared;
  };

  Buffer take_far(std::size_t size_bytes);

  std::array<Line, 8> near_;
  std::size_t used_ = 0;
  std::forward_list<Block> far_;
};

}  // namespace weft::detail
