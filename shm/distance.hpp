#pragma once

#include <cstddef>
#include <cstdint>

#include "shm/layout.hpp"

namespace weft::shm {

/// Whether a ring's two ends run on cores that share no cache, such as on two sockets or chiplets. A line then takes
/// several times as long to cross, and other ways to write and to poll are the faster ones. Threads move, and a virtual
/// machine hides where they are, so the writer measures it: it times some of its loads of the reader's position.
class Distance {
 public:
  /// Loads `lane.head` with acquire. It was `before` when last loaded. With `after_bulk`, many stores may be in flight.
  [[nodiscard]] std::uint64_t load(Lane& lane, std::uint64_t before, bool after_bulk) noexcept {
    return before >= next_measurement_ ? measure(lane, before, after_bulk) : lane.head.load(std::memory_order_acquire);
  }

  [[nodiscard]] bool far() const noexcept { return far_; }

 private:
  std::uint64_t measure(Lane& lane, std::uint64_t before, bool after_bulk) noexcept;

  std::uint64_t next_measurement_ = 0;  // A position in the ring.
  int evidence_ = 0;                    // Slow loads count up, and fast ones down.
  bool far_ = false;
};

/// Copies to memory that is aligned to 64 bytes, and leaves it in no cache. A far core reads that sooner than it gets
/// lines from this core's cache. It ends with what a following release needs to publish the bytes.
void copy_past_caches(std::byte* destination, const void* source, std::size_t size) noexcept;

}  // namespace weft::shm
