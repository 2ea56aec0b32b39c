#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "core/base/copy.hpp"
#include "net/byte_queue.hpp"
#include "net/transfer.hpp"

namespace weft::detail::net {

/// The frames that a socket has yet to take. All are copies, but for at most one payload that is on loan.
class Outbound {
 public:
  explicit Outbound(Blocks& blocks) noexcept : queue_{blocks} {}

  [[nodiscard]] bool empty() const noexcept { return queue_.empty() && !borrowing(); }
  [[nodiscard]] bool borrowing() const noexcept { return loan_bytes_ != 0; }
  [[nodiscard]] bool fits(std::size_t payload_bytes) const noexcept {
    return longest_prefix_bytes + payload_bytes <= queue_.room();
  }

  /// Makes sure of memory for a frame that fits. Returns false if there is none.
  [[nodiscard]] bool reserve(std::size_t payload_bytes) noexcept {
    return queue_.reserve(longest_prefix_bytes + payload_bytes);
  }

  void copy(FrameHeader header, const void* payload) noexcept {
    append(&header, sizeof header);
    append(payload, header.size());
  }

  void borrow(FrameHeader header, const void* payload) noexcept {
    const std::size_t padding = padding_for(payload, queue_.size() + sizeof header);
    const std::array<FrameHeader, 5> prefix{with_padding(header, padding)};
    static_assert(sizeof prefix >= longest_prefix_bytes);
    append(prefix.data(), sizeof header + padding);
    before_loan_ = queue_.size();
    loan_ = static_cast<const std::byte*>(payload);
    loan_bytes_ = header.size();
  }

  /// Ends the loan of the last frame by copying what is left of it, for which memory was reserved.
  void keep_loan() noexcept {
    append(loan_, std::exchange(loan_bytes_, 0));
    before_loan_ = 0;
  }

  void describe(Transfer& write) const noexcept {
    write.add(queue_.front(), before_loan_);
    write.add(loan_, loan_bytes_);
    write.add(queue_.front() + before_loan_, queue_.size() - before_loan_);
  }

  /// Forgets the bytes that the socket took. Returns how many of them were on loan.
  std::size_t advance(std::size_t count) noexcept {
    const std::size_t leading = std::min(count, before_loan_);
    const std::size_t lent = std::min(count - leading, loan_bytes_);
    before_loan_ -= leading;
    loan_ += lent;
    loan_bytes_ -= lent;
    queue_.pop(count - lent);
    if (empty()) queue_.shrink();
    return lent;
  }

  void clear() noexcept { advance(queue_.size() + loan_bytes_); }

 private:
  void append(const void* bytes, std::size_t count) noexcept {
    copy_bytes(queue_.back(), static_cast<const std::byte*>(bytes), count);
    queue_.grow(count);
  }

  ByteQueue queue_;
  std::size_t before_loan_ = 0;  // How much of the queue precedes the loan in the stream.
  const std::byte* loan_ = nullptr;
  std::size_t loan_bytes_ = 0;
};

}  // namespace weft::detail::net
