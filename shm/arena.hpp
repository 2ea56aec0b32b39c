#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "core/transport/allocations.hpp"
#include "shm/segment.hpp"

namespace weft::shm {

/// The process's shared allocations: one sparse file, which every peer on the host can map. Any thread may call.
class Arena final : public detail::Allocations {
 public:
  /// The one of this process. A forked child gets a new one.
  static Arena& instance();

  /// Throws `std::bad_alloc`.
  [[nodiscard]] void* allocate(std::size_t size);

  /// Returns false if `allocate` did not return that.
  [[nodiscard]] bool deallocate(void* memory);

  /// Where a buffer lies in the file, or nothing if it is other memory.
  [[nodiscard]] std::optional<std::size_t> locate(const void* data, std::size_t size = 1) const noexcept {
    const std::size_t end = accessible_.load(std::memory_order_acquire);
    if (end == 0) return std::nullopt;
    const std::size_t offset =
        reinterpret_cast<std::uintptr_t>(data) - reinterpret_cast<std::uintptr_t>(mapping_.data());
    return offset < end && size <= end - offset ? std::optional{offset} : std::nullopt;
  }

  [[nodiscard]] const Fd& file() const noexcept { return file_; }

  [[nodiscard]] std::span<const std::byte> containing(std::span<const std::byte> buffer) noexcept override;
  void watch(Watcher& watcher) override;
  void unwatch(Watcher& watcher) noexcept override;

 private:
  explicit Arena(Arena* parents);

  void open_up_to(std::size_t end);
  [[nodiscard]] Mapping map_apart_from_parents() const;
  void add_free(std::size_t offset, std::size_t size);
  void remove_free(std::size_t offset, std::size_t size);
  void return_free_pages() noexcept;

  Arena* const parents_;  // The arena of the process that this one was forked from, whose memory is gone.
  const unsigned generation_ = detail::fork_generation();
  const std::size_t capacity_;
  const Fd file_;
  std::mutex mutex_;
  Mapping mapping_;
  // How much of the mapping may be touched. Its first release publishes mapping_ to locate.
  std::atomic<std::size_t> accessible_{0};
  std::map<std::size_t, std::size_t> free_by_offset_;
  std::set<std::pair<std::size_t, std::size_t>> free_by_size_;
  std::map<std::size_t, std::size_t> allocated_;
  std::vector<Watcher*> watchers_;
  std::size_t freed_bytes_ = 0;  // An estimate of the free bytes that still have pages.
};

}  // namespace weft::shm
