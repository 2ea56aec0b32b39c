#include "core/collectives/scratch.hpp"

#include <memory>
#include <weft/callback.hpp>
#include <weft/memory.hpp>

#include "core/os/fd.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t most_kept_shared_bytes = 8 << 20;

/// The process's one spare block from `weft::allocate`.
class SpareShared {
 public:
  /// Leaves `block` in its place, and returns what was there.
  static Buffer exchange(Buffer block) noexcept {
    const auto lock = exclude_fork();
    // A forked child does not have its parent's block.
    if (std::exchange(generation_, fork_generation()) != fork_generation()) block_ = {};
    return std::exchange(block_, block);
  }

 private:
  static inline constinit Buffer block_;
  static inline constinit unsigned generation_ = 0;
};

}  // namespace

Scratch::Block::~Block() {
  shared ? deallocate((memory.size <= most_kept_shared_bytes ? SpareShared::exchange(memory) : memory).data)
         : give_block(memory.data, memory.size);
}

Buffer Scratch::take_far(std::size_t size_bytes) {
  std::size_t room = size_bytes + sizeof(Line);
  void* start = far_.emplace_front(take_block(room), room, false).memory.data;
  return {std::align(sizeof(Line), size_bytes, start, room), size_bytes};
}

Buffer Scratch::take_shared(std::size_t size_bytes) try {
  Buffer block = SpareShared::exchange({});
  if (block.size < size_bytes) {
    deallocate(block.data);
    block = {allocate(size_bytes), size_bytes};
  }
  return {far_.emplace_front(block.data, block.size, true).memory.data, size_bytes};
} catch (const std::bad_alloc&) {
  return take(size_bytes);
}

}  // namespace weft::detail
