#include "shm/arena.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <new>

namespace weft::shm {
namespace {

using detail::page_bytes;
using detail::round_up;

constexpr std::size_t granule_bytes = 64;

/// Freed memory keeps its pages up to this much, because peers that have mapped them would have to fault them in again.
constexpr std::size_t most_kept_bytes = std::size_t{64} << 20;

std::size_t choose_capacity() noexcept {
  struct sysinfo machine{};
  ::sysinfo(&machine);
  rlimit address_space{};
  ::getrlimit(RLIMIT_AS, &address_space);
  const std::size_t most =
      std::min({machine.totalram * machine.mem_unit, address_space.rlim_cur / 4, longest_segment()});
  return most / page_bytes() * page_bytes();
}

}  // namespace

Arena& Arena::instance() {
  // Guarded by exclude_fork, and never destroyed, as allocations may outlive statics.
  static Arena* arena = nullptr;
  const auto lock = detail::exclude_fork();
  if (!arena || arena->generation_ != detail::fork_generation()) arena = new Arena{arena};
  return *arena;
}

Arena::Arena(Arena* parents)
    : parents_{parents}, capacity_{choose_capacity()}, file_{make_segment("weft-arena", capacity_)} {
  add_free(0, capacity_);
}

void* Arena::allocate(std::size_t size) {
  if (size > capacity_) throw std::bad_alloc{};
  size = round_up(std::max<std::size_t>(size, 1), granule_bytes);
  const std::lock_guard lock{mutex_};
  const auto best = free_by_size_.lower_bound({size, 0});
  if (best == free_by_size_.end()) throw std::bad_alloc{};
  const auto [room, offset] = *best;
  open_up_to(offset + size);
  if (!reserve_huge_pages(file_, mapping_, offset, size)) {
    return_free_pages();
    throw std::bad_alloc{};
  }
  remove_free(offset, room);
  if (room > size) add_free(offset + size, room - size);
  allocated_.emplace(offset, size);
  freed_bytes_ -= std::min(freed_bytes_, size);
  return mapping_.data() + offset;
}

// The unused part stays inaccessible, or a core dump or mlockall would give all of it pages.
void Arena::open_up_to(std::size_t end) {
  const std::size_t before = accessible_.load(std::memory_order_relaxed);
  if (end <= before) return;
  try {
    if (!mapping_.data()) mapping_ = map_apart_from_parents();
  } catch (const std::system_error&) {
    throw std::bad_alloc{};
  }
  end = round_up(end, page_bytes());
  if (!mapping_.allow_access(end)) throw std::bad_alloc{};
  accessible_.store(end, std::memory_order_release);
}

// Otherwise a forked child that frees what its parent allocated would free an allocation of its own.
Mapping Arena::map_apart_from_parents() const {
  Mapping mapping{file_, capacity_, Mapping::Access::later};
  if (!parents_) return mapping;
  const auto start = reinterpret_cast<std::uintptr_t>(mapping.data());
  const auto theirs = reinterpret_cast<std::uintptr_t>(parents_->mapping_.data());
  if (start < theirs + parents_->accessible_ && theirs < start + capacity_) return map_apart_from_parents();
  return mapping;
}

bool Arena::deallocate(void* memory) {
  const std::lock_guard lock{mutex_};
  const auto place = locate(memory);
  const auto entry = place ? allocated_.find(*place) : allocated_.end();
  // A forked child's destructors free what it never inherited.
  if (entry == allocated_.end()) return parents_ && parents_->locate(memory);
  auto [offset, size] = *entry;
  for (Watcher* watcher : watchers_) watcher->freeing({mapping_.data() + offset, size});
  std::size_t start = offset;
  allocated_.erase(entry);
  freed_bytes_ += size;
  if (const auto next = free_by_offset_.find(start + size); next != free_by_offset_.end()) {
    size += next->second;
    remove_free(next->first, next->second);
  }
  if (auto before = free_by_offset_.lower_bound(start);
      before != free_by_offset_.begin() && (--before)->first + before->second == start) {
    start = before->first;
    size += before->second;
    remove_free(before->first, before->second);
  }
  add_free(start, size);
  if (freed_bytes_ > most_kept_bytes) return_free_pages();
  return true;
}

std::span<const std::byte> Arena::containing(std::span<const std::byte> buffer) noexcept {
  const auto place = locate(buffer.data(), buffer.size());
  if (!place) return {};
  const std::lock_guard lock{mutex_};
  const auto after = allocated_.upper_bound(*place);
  if (after == allocated_.begin()) return {};
  const auto [offset, size] = *std::prev(after);
  if (*place + buffer.size() > offset + size) return {};
  return {mapping_.data() + offset, size};
}

void Arena::watch(Watcher& watcher) {
  const std::lock_guard lock{mutex_};
  watchers_.push_back(&watcher);
}

void Arena::unwatch(Watcher& watcher) noexcept {
  const std::lock_guard lock{mutex_};
  std::erase(watchers_, &watcher);
}

void Arena::add_free(std::size_t offset, std::size_t size) {
  free_by_offset_.emplace(offset, size);
  free_by_size_.emplace(size, offset);
}

void Arena::remove_free(std::size_t offset, std::size_t size) {
  free_by_offset_.erase(offset);
  free_by_size_.erase({size, offset});
}

void Arena::return_free_pages() noexcept {
  const std::size_t page = page_bytes();
  for (auto extent = free_by_size_.lower_bound({page, 0}); extent != free_by_size_.end(); ++extent) {
    const std::size_t start = round_up(extent->second, page);
    const std::size_t end = (extent->second + extent->first) / page * page;
    if (start < end)
      ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(start),
                  static_cast<off_t>(end - start));
  }
  freed_bytes_ = 0;
}

}  // namespace weft::shm
