#include "shm/peer_memory.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace weft::shm {

bool can_attach(pid_t process, Probe probe) noexcept {
  std::uint64_t value = ~probe.value;
  const iovec own{&value, sizeof value};
  const iovec theirs{reinterpret_cast<void*>(probe.address), sizeof value};
  return process > 0 && probe.address != 0 && ::process_vm_readv(process, &own, 1, &theirs, 1, 0) > 0 &&
         value == probe.value;
}

PeerMemory::PeerMemory(const detail::PeerFacts& peer, const Fd& arena, Probe probe) : same_process_{peer.same_process} {
  if (same_process_) return;
  if (can_attach(peer.pid, probe)) pid_ = peer.pid;
  arena_size_ = segment_size(arena);
  if (arena_size_ != 0) arena_ = Mapping{arena, detail::page_bytes(), Mapping::Access::undumped};
}

std::byte* PeerMemory::mapped(const Exposure& buffer, std::size_t size) noexcept {
  if (same_process_) return reinterpret_cast<std::byte*>(buffer.address);
  const std::uint64_t offset = buffer.key - 1;
  if (offset >= arena_size_ || size > arena_size_ - offset) return nullptr;
  const std::size_t end = offset + size;
  if (end > arena_.size() && !arena_.grow(std::min(std::bit_ceil(end), arena_size_))) return nullptr;
  arena_address_ = reinterpret_cast<std::uintptr_t>(arena_.data());
  return arena_.data() + offset;
}

detail::Projection PeerMemory::project(const Exposure& buffer, std::size_t size) noexcept {
  if (same_process_) return detail::Projection::of_own(buffer);
  return mapped(buffer, size) ? detail::Projection{&arena_address_, buffer.key - 1} : detail::Projection{};
}

bool PeerMemory::copy(Direction direction, std::byte* own, const Exposure& theirs, std::size_t offset,
                      std::size_t size) noexcept {
  const bool reading = direction == Direction::from_peer;
  if (std::byte* near = mapped(theirs, offset + size)) {
    std::memcpy((reading ? own : near) + offset, (reading ? near : own) + offset, size);
    return true;
  }
  if (pid_ == 0) return false;
  const iovec local{own + offset, size};
  const iovec remote{reinterpret_cast<void*>(theirs.address + offset), size};
  const ssize_t copied = (reading ? ::process_vm_readv : ::process_vm_writev)(pid_, &local, 1, &remote, 1, 0);
  // EFAULT is about this buffer, which may be a device's. Any other refusal would come again.
  if (copied < 0 && errno != EFAULT) pid_ = 0;
  return copied == static_cast<ssize_t>(size);
}

}  // namespace weft::shm
