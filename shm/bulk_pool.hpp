#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "shm/ring.hpp"
#include "shm/segment.hpp"

namespace weft::shm {

/// The sender's side of a worker's bulk pool. A channel fills one block at a time, and a block is free again once the
/// channel's reader has passed the last record that names it. Blocks are used in rotation: by the time one comes round,
/// its lines have left the reader's own cache, and writing them costs least.
class BulkPool {
 public:
  /// One channel's use of the pool.
  class Share {
   public:
    Share(BulkPool& pool, RingWriter& ring) noexcept : pool_{pool}, ring_{ring} {}
    Share(const Share&) = delete;

    /// `reader_gone` says that nothing reads the blocks any more. Otherwise those in use are lost to the pool.
    void leave(bool reader_gone) noexcept;

    /// Whether the channel must wait for its reader before it takes `size` more bytes. That keeps one slow reader from
    /// holding the whole pool.
    [[nodiscard]] bool must_wait(std::size_t size) noexcept {
      return used_ + size > block_bytes && !ring_.passed(ends_[taken_ % ends_.size()]);
    }

    /// The offset of `size` bytes for the record that will end at `record_end`, or nothing if the pool has none.
    [[nodiscard]] std::optional<std::size_t> take(std::size_t size, std::uint64_t record_end) noexcept;

   private:
    friend class BulkPool;
    BulkPool& pool_;
    RingWriter& ring_;
    std::size_t block_ = 0;
    std::size_t used_ = block_bytes;        // Of that block. Full while it has none.
    std::size_t taken_ = 0;                 // Blocks, ever.
    std::array<std::uint64_t, 24> ends_{};  // The last record of each of the latest blocks.
  };

  BulkPool(const Fd& file, const Mapping& mapping) noexcept : file_{file}, mapping_{mapping} {}

 private:
  struct Block {
    Share* user = nullptr;
    std::uint64_t last_record_end = 0;
    bool lost = false;
  };

  [[nodiscard]] std::optional<std::size_t> take_block() noexcept;

  const Fd& file_;
  const Mapping& mapping_;
  bool reserved_ = false;
  std::size_t hand_ = 0;
  std::array<Block, pool_blocks> blocks_{};
};

}  // namespace weft::shm
