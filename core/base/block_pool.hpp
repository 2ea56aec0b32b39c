#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <new>
#include <utility>

namespace weft::detail {

/// Memory for one worker or thread. Freed blocks are kept by size class, up to a bound, so steady traffic
/// makes no heap call and a flood's memory goes back. Classes are a quarter of an octave apart.
class BlockPool {
 public:
  static constexpr std::size_t largest_bytes = std::size_t{2} << 20;

  BlockPool() = default;
  BlockPool(const BlockPool&) = delete;
  ~BlockPool() {
    for (FreeBlock* block : free_) {
      while (block) ::operator delete(std::exchange(block, block->next));
    }
  }

  [[nodiscard]] void* allocate(std::size_t size) {
    if (size > largest_bytes) [[unlikely]]
      return ::operator new(size);
    const auto [index, bytes] = classify(size);
    FreeBlock* block = free_[index];
    if (!block) return ::operator new(bytes);
    free_[index] = block->next;
    kept_bytes_ -= bytes;
    return block;
  }

  void deallocate(void* memory, std::size_t size) noexcept {
    const auto [index, bytes] = classify(size);
    if (size > largest_bytes || kept_bytes_ + bytes > most_kept_bytes) return ::operator delete(memory);
    free_[index] = new (memory) FreeBlock{free_[index]};
    kept_bytes_ += bytes;
  }

 private:
  static constexpr std::size_t most_kept_bytes = std::size_t{8} << 20;

  struct FreeBlock {
    FreeBlock* next;
  };
  struct SizeClass {
    std::size_t index;
    std::size_t bytes;
  };

  static constexpr SizeClass classify(std::size_t size) noexcept {
    const std::size_t last = (size - 1) | 31;
    const auto shift = static_cast<std::size_t>(std::bit_width(last)) - 3;
    return {.index = (shift * 4) + (last >> shift) - 12, .bytes = ((last >> shift) + 1) << shift};
  }

  std::array<FreeBlock*, 4 * std::bit_width(largest_bytes)> free_{};
  std::size_t kept_bytes_ = 0;
};

}  // namespace weft::detail
