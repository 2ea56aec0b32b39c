#include "core/os/mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace weft::detail {
namespace {

/// MADV_COLLAPSE, which Debian 12's C library does not name.
constexpr int collapse_advice = 25;

/// Reserves addresses, at a multiple of the huge page if there is room for one. The kernel would not see to that.
void* reserve_addresses(std::size_t size) noexcept {
  const std::size_t slack = size >= huge_page_bytes ? huge_page_bytes : 0;
  size = round_up(size, page_bytes());
  void* found = ::mmap(nullptr, size + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (found == MAP_FAILED || slack == 0) return found;
  const auto address = reinterpret_cast<std::uintptr_t>(found);
  const std::size_t before = round_up(address, huge_page_bytes) - address;
  auto* const start = static_cast<std::byte*>(found) + before;
  if (before != 0) ::munmap(found, before);
  ::munmap(start + size, slack - before);
  return start;
}

/// Calls `map` with reserved addresses, which it replaces. Returns MAP_FAILED, with `errno` set, if either fails.
template <class Map>
void* map_aligned(std::size_t size, Map map) noexcept {
  void* const place = reserve_addresses(size);
  if (place == MAP_FAILED || map(place) == place) return place;
  const int error = errno;
  ::munmap(place, size);
  errno = error;
  return MAP_FAILED;
}

}  // namespace

std::size_t page_bytes() noexcept { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

Mapping::Mapping(const Fd& file, std::size_t size, Access access) : generation_{fork_generation()} {
  const auto lock = exclude_fork();
  void* start = map_aligned(size, [&](void* place) {
    return ::mmap(place, size, access == Access::later ? PROT_NONE : PROT_READ | PROT_WRITE,
                  (file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS) | MAP_FIXED, file.get(), 0);
  });
  if (start == MAP_FAILED) fail_errno("mapping shared memory");
  ::madvise(start, size, MADV_DONTFORK);
  if (access != Access::now) ::madvise(start, size, MADV_DONTDUMP);
  data_ = static_cast<std::byte*>(start);
  size_ = size;
}

Mapping::~Mapping() {
  if (data_ && generation_ == fork_generation()) ::munmap(data_, size_);
}

bool Mapping::use_huge_pages(std::size_t offset, std::size_t size) const noexcept {
  return ::madvise(data_ + offset, size, collapse_advice) == 0;
}

bool Mapping::allow_access(std::size_t size) const noexcept {
  return ::mprotect(data_, size, PROT_READ | PROT_WRITE) == 0 && ::madvise(data_, size, MADV_DODUMP) == 0;
}

bool Mapping::grow(std::size_t size) noexcept {
  void* start = map_aligned(
      size, [&](void* place) { return ::mremap(data_, size_, size, MREMAP_MAYMOVE | MREMAP_FIXED, place); });
  if (start == MAP_FAILED) return false;
  data_ = static_cast<std::byte*>(start);
  size_ = size;
  return true;
}

}  // namespace weft::detail
