#include "shm/segment.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

namespace weft::shm {
namespace {

using detail::check;

constexpr int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

struct stat inspect(const Fd& file) {
  const int found = ::fcntl(file.get(), F_GET_SEALS);
  if (found < 0 || (found & seals) != seals) detail::fail(Errc::protocol, "the peer's memory is not sealed");
  struct stat facts{};
  check(::fstat(file.get(), &facts), "inspecting shared memory");
  return facts;
}

}  // namespace

std::size_t longest_segment() noexcept {
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

Fd make_segment(const char* label, std::size_t size) {
  if (size > longest_segment())
    throw std::system_error{EFBIG, std::system_category(), "shared memory is over ulimit -f"};
  Fd file = Fd::open("creating shared memory", [&] { return ::memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING); });
  check(::ftruncate(file.get(), static_cast<off_t>(size)), "sizing shared memory");
  check(::fcntl(file.get(), F_ADD_SEALS, seals), "sealing shared memory");
  return file;
}

bool reserve_pages(const Fd& file, std::size_t offset, std::size_t size) noexcept {
  // Older kernels give up, and undo their work, at any signal. Short steps get through all the same.
  constexpr std::size_t step = 2 << 20;
  for (const std::size_t end = offset + size; offset < end;) {
    const std::size_t length = std::min(step, end - offset);
    if (::fallocate(file.get(), 0, static_cast<off_t>(offset), static_cast<off_t>(length)) == 0) {
      offset += length;
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool reserve_huge_pages(const Fd& file, const Mapping& mapping, std::size_t offset, std::size_t size) noexcept {
  using detail::huge_page_bytes;
  // One page is enough for the kernel to build a huge one on, and it then has no others to copy.
  for (std::size_t at = detail::round_up(offset, huge_page_bytes); at + huge_page_bytes <= offset + size;
       at += huge_page_bytes) {
    if (!reserve_pages(file, at, 1) || !mapping.use_huge_pages(at, huge_page_bytes)) break;
  }
  return reserve_pages(file, offset, size);
}

std::size_t segment_size(const Fd& file) { return static_cast<std::size_t>(inspect(file).st_size); }

std::shared_ptr<Mapping> map_segment(const Fd& file, std::size_t size) {
  const struct stat facts = inspect(file);
  if (static_cast<std::size_t>(facts.st_size) != size)
    detail::fail(Errc::protocol, "the peer's memory has the wrong size");

  // Guarded by exclude_fork, and never destroyed, as channels may outlive statics.
  using Key = std::pair<unsigned, ino_t>;
  static auto* const mapped = new std::map<Key, std::weak_ptr<Mapping>>;
  const Key key{detail::fork_generation(), facts.st_ino};
  const auto lock = detail::exclude_fork();
  if (const auto known = mapped->find(key); known != mapped->end()) {
    if (auto mapping = known->second.lock()) return mapping;
  }
  const std::shared_ptr<Mapping> mapping{new Mapping{file, size}, [key](const Mapping* ended) {
                                           const auto held = detail::exclude_fork();
                                           if ((*mapped)[key].expired()) mapped->erase(key);
                                           delete ended;
                                         }};
  (*mapped)[key] = mapping;
  return mapping;
}

}  // namespace weft::shm
