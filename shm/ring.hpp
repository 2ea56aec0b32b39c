#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "core/os/membarrier.hpp"
#include "shm/distance.hpp"
#include "shm/layout.hpp"

// The two ends of a Lane's ring. A release hands the right to some bytes to the other end, and an acquire takes it: the
// first word of a record hands the record to the reader, and `head` hands it back.

namespace weft::shm {

constexpr std::size_t header_bytes(bool compact) noexcept {
  return compact ? sizeof(std::uint64_t) : sizeof(FrameHeader);
}

constexpr std::size_t record_bytes(std::size_t payload_bytes, bool compact = false) noexcept {
  return (header_bytes(compact) + payload_bytes + 7) & ~std::size_t{7};
}

inline std::atomic_ref<std::uint64_t> first_word(std::byte* record) noexcept {
  return std::atomic_ref{*reinterpret_cast<std::uint64_t*>(record)};
}

/// A full record's second word is its tag. The third is its payload, or that payload's offset in the bulk pool.
inline std::uint64_t word_of(const std::byte* record, std::size_t index) noexcept {
  std::uint64_t word = 0;
  std::memcpy(&word, record + (index * sizeof word), sizeof word);
  return word;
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

  /// Where the next record goes.
  [[nodiscard]] std::byte* next() const noexcept { return next_; }

  /// Publishes a record that fits, and is in place but for its first word.
  [[gnu::always_inline]] void publish(std::byte* record, std::uint64_t word, std::size_t bytes) noexcept {
    next_ = record + bytes;
    first_word(record + bytes).store(0, std::memory_order_relaxed);
    first_word(record).store(word, std::memory_order_release);
  }

  [[nodiscard]] std::uint32_t offset() const noexcept { return static_cast<std::uint32_t>(next_ - lane_->ring.data()); }
  [[nodiscard]] std::uint64_t position() const noexcept { return lap_start_ + offset(); }

  [[nodiscard]] bool far() const noexcept { return distance_.far(); }

  /// Starts to take lines that lie `ahead` over from the reader's cache. Taken one by one, as they are written, each
  /// would cost a whole crossing; together they cost about one.
  void prefetch(std::size_t ahead, std::size_t bytes) const noexcept {
    for (std::size_t at = offset() + ahead, end = at + bytes; at < end; at += 64)
      detail::prefetch_for_write(&lane_->ring[at % ring_bytes]);
  }

  /// Whether the reader is done with everything before that position.
  [[nodiscard]] bool passed(std::uint64_t end) noexcept {
    if (head_ < end) refresh(true);
    return head_ >= end;
  }

  /// Asks the reader for a wake-up when it makes room. A fence and `reader_moved` must follow.
  void want_room() const noexcept { lane_->wants_room.store(1, std::memory_order_relaxed); }

  /// Whether the reader has made room since the last look.
  [[nodiscard]] bool reader_moved() noexcept {
    const std::uint64_t before = head_;
    refresh();
    return head_ != before;
  }

 private:
  static constexpr std::size_t word_bytes = sizeof(std::uint64_t);

  // Bounded, so that a reader that lies cannot lead the writer outside the ring.
  void refresh(bool after_bulk = false) noexcept {
    head_ = std::clamp(distance_.load(*lane_, head_, after_bulk), head_, position());
  }

  // One word stays free after every record, for the zero that ends the ring.
  void set_limit() noexcept {
    limit_ = lane_->ring.data() + std::min<std::uint64_t>(ring_bytes, head_ + ring_bytes - lap_start_) - word_bytes;
  }

  std::byte* next_ = nullptr;
  std::byte* limit_ = nullptr;
  Lane* lane_ = nullptr;
  std::uint64_t lap_start_ = 0;
  std::uint64_t head_ = 0;
  Distance distance_;
};

class RingReader {
 public:
  RingReader() = default;
  explicit RingReader(Lane& lane) noexcept : next_{lane.ring.data()}, lane_{&lane} {}

  /// The next record. There is none while its first word is 0.
  [[nodiscard]] std::byte* next() const noexcept { return next_; }
  [[nodiscard]] std::uint64_t peek() const noexcept { return first_word(next_).load(std::memory_order_acquire); }

  /// A record must end before here, because a word follows it.
  [[nodiscard]] const std::byte* end() const noexcept { return lane_->ring.data() + ring_bytes; }

  void advance_to(std::byte* record) noexcept { next_ = record; }
  void start_lap() noexcept {
    next_ = lane_->ring.data();
    lap_start_ += ring_bytes;
  }

  [[nodiscard]] std::uint32_t offset() const noexcept { return static_cast<std::uint32_t>(next_ - lane_->ring.data()); }
  [[nodiscard]] std::uint64_t position() const noexcept { return lap_start_ + offset(); }

  /// Whether enough has been read to hand back. A writer that is out of room is always owed more than that.
  [[nodiscard]] bool owes_room() const noexcept { return position() - released_ >= ring_bytes / 8; }

  /// Hands back what has been read. Returns whether the writer must be woken.
  [[nodiscard]] bool release(bool light) noexcept {
    released_ = position();
    lane_->head.store(released_, std::memory_order_release);
    light ? detail::light_fence()
          : std::atomic_thread_fence(std::memory_order_seq_cst);  // Partner: ShmPort::await_room.
    return lane_->wants_room.load(std::memory_order_relaxed) != 0 &&
           lane_->wants_room.exchange(0, std::memory_order_relaxed) != 0;
  }

 private:
  std::byte* next_ = nullptr;
  Lane* lane_ = nullptr;
  std::uint64_t lap_start_ = 0;
  std::uint64_t released_ = 0;
};

}  // namespace weft::shm
