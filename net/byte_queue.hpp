#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "net/padding.hpp"

namespace weft::detail::net {

/// The longest payload of a frame that is copied. Beyond it, a round trip to match first costs less than the copies.
inline constexpr std::size_t copied_payload_bytes = 64 << 10;

/// What precedes a payload, at most.
inline constexpr std::size_t longest_prefix_bytes = sizeof(FrameHeader) + most_padding_bytes;

/// The memory of one worker's queues. A queue has a block only while it holds bytes, so quiet connections cost none.
class Blocks {
 public:
  using Block = std::array<std::byte, 2 * (longest_prefix_bytes + copied_payload_bytes)>;

  Blocks() { spare_.reserve(most_spare); }

  /// Null if memory has run out.
  [[nodiscard]] std::unique_ptr<Block> take() noexcept {
    if (spare_.empty()) return std::unique_ptr<Block>{new (std::nothrow) Block};
    auto block = std::move(spare_.back());
    spare_.pop_back();
    return block;
  }

  void give_back(std::unique_ptr<Block> block) noexcept {
    if (spare_.size() < most_spare) spare_.push_back(std::move(block));
  }

  [[nodiscard]] std::size_t spare_bytes() const noexcept { return spare_.size() * sizeof(Block); }

 private:
  static constexpr std::size_t most_spare = 80;  // A batch in each direction, and some that are left over.

  std::vector<std::unique_ptr<Block>> spare_;
};

/// Contiguous bytes, added at the back and taken from the front.
class ByteQueue {
 public:
  static constexpr std::size_t capacity = sizeof(Blocks::Block);

  explicit ByteQueue(Blocks& blocks) noexcept : blocks_{blocks} {}

  [[nodiscard]] bool empty() const noexcept { return front_ == back_; }
  [[nodiscard]] std::size_t size() const noexcept { return static_cast<std::size_t>(back_ - front_); }
  [[nodiscard]] std::size_t room() const noexcept { return capacity - size(); }
  [[nodiscard]] std::byte* front() const noexcept { return front_; }
  [[nodiscard]] std::byte* back() const noexcept { return back_; }

  /// Makes `count` bytes of the room writable at the back. Returns false if memory has run out.
  [[nodiscard]] bool reserve(std::size_t count) noexcept {
    if (!block_) {
      block_ = blocks_.take();
      if (!block_) return false;
      front_ = back_ = block_->data();
    } else if (count > static_cast<std::size_t>(block_->data() + capacity - back_)) {
      std::memmove(block_->data(), front_, size());
      back_ = block_->data() + size();
      front_ = block_->data();
    }
    return true;
  }

  void grow(std::size_t count) noexcept { back_ += count; }
  void pop(std::size_t count) noexcept { front_ += count; }

  /// Gives the block back if it holds nothing.
  void shrink() noexcept {
    if (block_ && empty()) blocks_.give_back(std::move(block_));
  }

 private:
  Blocks& blocks_;
  std::unique_ptr<Blocks::Block> block_;
  std::byte* front_ = nullptr;
  std::byte* back_ = nullptr;
};

}  // namespace weft::detail::net
