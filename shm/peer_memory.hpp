#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/transport/transport.hpp"
#include "shm/arena.hpp"

namespace weft::shm {

using detail::Exposure;

/// Where a peer can read a number that only this process has. Reading it proves that a process id means this process.
struct Probe {
  std::uint64_t address = 0;  ///< 0 if cross-memory attach is turned off.
  std::uint64_t value = 0;
};

/// Whether cross-memory attach reaches that process. If not, `errno` says why.
[[nodiscard]] bool can_attach(pid_t process, Probe probe) noexcept;

/// How this process tells a peer where a buffer is.
[[nodiscard]] inline Exposure describe(const Arena& arena, const void* data, std::size_t size) noexcept {
  const auto offset = arena.locate(data, size);
  return {.address = reinterpret_cast<std::uintptr_t>(data), .key = offset ? *offset + 1 : 0};
}

/// The ways into one peer's buffers: plain loads and stores if they are this process's or in the peer's arena, and
/// otherwise cross-memory attach.
class PeerMemory {
 public:
  PeerMemory() = default;
  /// `probe.address` is 0 if either side has turned cross-memory attach off.
  PeerMemory(const detail::PeerFacts& peer, const Fd& arena, Probe probe);

  [[nodiscard]] bool same_process() const noexcept { return same_process_; }

  /// The buffer as an address of this process, until the next call. Null if it is not mapped here.
  [[nodiscard]] std::byte* mapped(const Exposure& buffer, std::size_t size) noexcept;

  /// The same for as long as this object stays where it is.
  [[nodiscard]] detail::Projection project(const Exposure& buffer, std::size_t size) noexcept;

  [[nodiscard]] bool reaches(const Exposure& buffer, std::size_t size) noexcept {
    return pid_ != 0 || mapped(buffer, size);
  }

  enum class Direction : std::uint8_t { from_peer, to_peer };

  /// Copies bytes `offset` to `offset + size` between the two buffers. Returns false if the kernel refuses.
  [[nodiscard]] bool copy(Direction direction, std::byte* own, const Exposure& theirs, std::size_t offset,
                          std::size_t size) noexcept;

 private:
  bool same_process_ = false;
  pid_t pid_ = 0;  // 0 without cross-memory attach.
  std::size_t arena_size_ = 0;
  std::uintptr_t arena_address_ = 0;
  Mapping arena_;  // It starts as one page, so that the descriptor can be closed, and grows as far as it is used.
};

}  // namespace weft::shm
