#include "shm/bulk_pool.hpp"

namespace weft::shm {

std::optional<std::size_t> BulkPool::Share::take(std::size_t size, std::uint64_t record_end) noexcept {
  if (used_ + size > block_bytes) {
    const auto block = pool_.take_block();
    if (!block) return std::nullopt;
    block_ = *block;
    used_ = 0;
    ++taken_;
    pool_.blocks_[block_].user = this;
  }
  pool_.blocks_[block_].last_record_end = ends_[(taken_ - 1) % ends_.size()] = record_end;
  return (block_ * block_bytes) + std::exchange(used_, used_ + detail::round_up(size, 64));
}

void BulkPool::Share::leave(bool reader_gone) noexcept {
  for (Block& block : pool_.blocks_) {
    if (block.user != this) continue;
    block.user = nullptr;
    block.lost = !reader_gone && !ring_.passed(block.last_record_end);
  }
}

std::optional<std::size_t> BulkPool::take_block() noexcept {
  reserved_ = reserved_ || reserve_huge_pages(file_, mapping_, offsetof(PortLayout, pool), sizeof(PortLayout::pool));
  if (!reserved_) return std::nullopt;
  for (std::size_t tries = 0; tries < pool_blocks; ++tries) {
    const std::size_t index = hand_++ % pool_blocks;
    Block& block = blocks_[index];
    if (block.lost || (block.user && !block.user->ring_.passed(block.last_record_end))) continue;
    if (block.user && block.user->block_ == index) block.user->used_ = block_bytes;
    return index;
  }
  return std::nullopt;
}

}  // namespace weft::shm
