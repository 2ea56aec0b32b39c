#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "shm/layout.hpp"

// The two ends of a Lane's ring. A release hands the right to some bytes to the other end, and an acquire takes it: the
// first word of a record hands the record to the reader, and `head` hands it back.

namespace weft::shm {

constexpr std::size_t record_bytes(std::size_t payload_bytes) noexcept {
  return (sizeof(FrameHeader) + payload_bytes + 7) & ~std::size_t{7};
}

inline std::atomic_ref<std::uint64_t> first_word(std::byte* record) noexcept {
  return std::atomic_ref{*reinterpret_cast<std::uint64_t*>(record)};
}

class RingWriter {
 public:
  RingWriter() = default;
  explicit RingWriter(Lane& lane) noexcept : next_{lane.ring.data()}, lane_{&lane} { set_limit(); }

  /// Whether a record fits in what is already known to be free.
  [[nodiscard]] bool fits(std::size_t bytes) const noexcept {
    return static_cast<std::size_t>(limit_ - next_) >= bytes;
  }

  /// Looks at how far the reader has come, and starts a new lap if this one has no room. Returns whether the record
  /// fits. It may publish a skip either way.
  [[nodiscard]] bool make_room(std::size_t bytes, std::uint64_t flags) noexcept {
    refresh();
    if (offset() + bytes + word_bytes > ring_bytes && lap_start_ + word_bytes <= head_) {
      std::byte* const last = std::exchange(next_, lane_->ring.data());
      first_word(next_).store(0, std::memory_order_relaxed);
      first_word(last).store(FrameHeader::make_word(skip_kind) | flags, std::memory_order_release);
      lap_start_ += ring_bytes;
    }
    set_limit();
    return fits(bytes);
  }

  /// Where the next record's payload goes.
  [[nodiscard]] std::byte* payload() const noexcept { return next_ + sizeof(FrameHeader); }

  /// Publishes the record, whose payload is in place. It must fit.
  [[gnu::always_inline]] void publish(FrameHeader header, std::size_t bytes) noexcept {
    std::byte* const record = std::exchange(next_, next_ + bytes);
    std::memcpy(record + word_bytes, &header.tag, sizeof header.tag);
    first_word(record + bytes).store(0, std::memory_order_relaxed);
    first_word(record).store(header.word, std::memory_order_release);
  }

  [[nodiscard]] std::uint32_t offset() const noexcept { return static_cast<std::uint32_t>(next_ - lane_->ring.data()); }
  [[nodiscard]] std::uint64_t position() const noexcept { return lap_start_ + offset(); }

  /// Whether the reader is done with everything before that position.
  [[nodiscard]] bool passed(std::uint64_t end) noexcept {
    if (head_ < end) refresh();
    return head_ >= end;
  }

  /// Asks the reader for a wake-up when it makes room. Returns false if it has done so since the last look.
  [[nodiscard]] bool await_room() noexcept {
    lane_->wants_room.store(1, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);  // Partner: the fence in RingReader::release.
    const std::uint64_t before = head_;
    refresh();
    return head_ == before;
  }

 private:
  static constexpr std::size_t word_bytes = sizeof(std::uint64_t);

  // Bounded, so that a reader that lies cannot lead the writer outside the ring.
  void refresh() noexcept { head_ = std::clamp(lane_->head.load(std::memory_order_acquire), head_, position()); }

  // One word stays free after every record, for the zero that ends the ring.
  void set_limit() noexcept {
    limit_ = lane_->ring.data() + std::min<std::uint64_t>(ring_bytes, head_ + ring_bytes - lap_start_) - word_bytes;
  }

  std::byte* next_ = nullptr;
  std::byte* limit_ = nullptr;
  Lane* lane_ = nullptr;
  std::uint64_t lap_start_ = 0;
  std::uint64_t head_ = 0;
};

class RingReader {
 public:
  /// A writer that is out of room is owed at least this much, so it always gets its wake-up.
  static constexpr std::size_t release_bytes = 4096;
  /// Bulk bytes count at this fraction: a writer that may take no more blocks is owed many times `release_bytes`.
  static constexpr std::size_t bulk_discount = 32;

  RingReader() = default;
  explicit RingReader(Lane& lane) noexcept : next_{lane.ring.data()}, lane_{&lane} {}

  /// The first word of the next record, or 0.
  [[nodiscard]] std::uint64_t peek() const noexcept { return first_word(next_).load(std::memory_order_acquire); }

  [[nodiscard]] std::uint64_t tag() const noexcept {
    std::uint64_t value = 0;
    std::memcpy(&value, next_ + sizeof(std::uint64_t), sizeof value);
    return value;
  }
  [[nodiscard]] const std::byte* payload() const noexcept { return next_ + sizeof(FrameHeader); }

  /// Whether a record of that length here would lie within the ring, with the word after it.
  [[nodiscard]] bool holds(std::size_t bytes) const noexcept { return next_ + bytes < lane_->ring.data() + ring_bytes; }

  void advance(std::size_t bytes) noexcept { next_ += bytes; }
  void count_bulk(std::size_t bytes) noexcept { bulk_bytes_ += bytes; }
  void start_lap() noexcept {
    next_ = lane_->ring.data();
    lap_start_ += ring_bytes;
  }

  [[nodiscard]] std::uint32_t offset() const noexcept { return static_cast<std::uint32_t>(next_ - lane_->ring.data()); }
  [[nodiscard]] std::uint64_t position() const noexcept { return lap_start_ + offset(); }

  /// Hands back what has been read, in batches, and blocks at once. Returns whether the writer must be woken.
  [[nodiscard]] bool release() noexcept {
    const std::uint64_t head = position();
    if (head - fenced_ + (bulk_bytes_ / bulk_discount) < release_bytes) {
      if (bulk_bytes_ != 0) lane_->head.store(head, std::memory_order_release);
      return false;
    }
    fenced_ = head;
    bulk_bytes_ = 0;
    lane_->head.store(head, std::memory_order_release);
    std::atomic_thread_fence(std::memory_order_seq_cst);  // Partner: the fence in RingWriter::await_room.
    return lane_->wants_room.load(std::memory_order_relaxed) != 0 &&
           lane_->wants_room.exchange(0, std::memory_order_relaxed) != 0;
  }

 private:
  std::byte* next_ = nullptr;
  Lane* lane_ = nullptr;
  std::uint64_t lap_start_ = 0;
  std::uint64_t fenced_ = 0;
  std::size_t bulk_bytes_ = 0;  // Since fenced_.
};

}  // namespace weft::shm
