#include <weft/callback.hpp>

#include "core/base/block_pool.hpp"

namespace weft::detail {
namespace {

// Null before the thread's first block, and once its destructors have run: later blocks come straight from the heap.
[[gnu::tls_model("initial-exec")]] constinit thread_local BlockPool* stock = nullptr;

struct Keeper {
  Keeper() noexcept {
    stock = &pool;
    small_blocks.room = 1024;
  }
  ~Keeper() {
    stock = nullptr;
    while (small_blocks.first) ::operator delete(take_block(SmallBlocks::bytes));
    small_blocks.room = 0;
  }
  BlockPool pool;
};

[[gnu::cold, gnu::noinline]] void* take_first_block(std::size_t size_bytes) {
  thread_local Keeper keeper;
  return BlockPool{}.allocate(size_bytes);
}

}  // namespace

constinit thread_local SmallBlocks small_blocks{};

void* take_any_block(std::size_t size_bytes) {
  return stock ? stock->allocate(size_bytes) : take_first_block(size_bytes);
}

void give_any_block(void* block, std::size_t size_bytes) noexcept {
  stock ? stock->deallocate(block, size_bytes) : ::operator delete(block);
}

}  // namespace weft::detail
