#include "core/os/mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace weft::detail {

std::size_t page_bytes() noexcept { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

Mapping::Mapping(const Fd& file, std::size_t size, Access access) : generation_{fork_generation()} {
  const auto lock = exclude_fork();
  void* start =
      ::mmap(nullptr, size, access == Access::later ? PROT_NONE : PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) fail_errno("mapping shared memory");
  ::madvise(start, size, MADV_DONTFORK);
  if (access != Access::now) ::madvise(start, size, MADV_DONTDUMP);
  data_ = static_cast<std::byte*>(start);
  size_ = size;
}

Mapping::~Mapping() {
  if (data_ && generation_ == fork_generation()) ::munmap(data_, size_);
}

bool Mapping::allow_access(std::size_t size) const noexcept {
  return ::mprotect(data_, size, PROT_READ | PROT_WRITE) == 0 && ::madvise(data_, size, MADV_DODUMP) == 0;
}

bool Mapping::grow(std::size_t size) noexcept {
  void* start = ::mremap(data_, size_, size, MREMAP_MAYMOVE);
  if (start == MAP_FAILED) return false;
  data_ = static_cast<std::byte*>(start);
  size_ = size;
  return true;
}

}  // namespace weft::detail
