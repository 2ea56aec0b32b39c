#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <span>

#include "core/transport/allocations.hpp"
#include "core/transport/frame.hpp"
#include "ib/device.hpp"

namespace weft::ib {

/// Registering other memory than the allocator's, and undoing it, costs more than copying less than this.
inline constexpr std::size_t least_registered_bytes = 256 << 10;

struct ReturnRation {
  void operator()(ibv_mr* region) const noexcept;
  std::atomic<std::size_t>* total_bytes;
};

/// A region that counts against one of the process's totals.
using Rationed = std::unique_ptr<ibv_mr, ReturnRation>;

/// One worker's lasting registrations. They are only of the allocator's memory and of exposed regions, as nobody says
/// when other memory is unmapped.
class Registrations final : detail::Allocations::Watcher {
 public:
  Registrations(const Device& device, detail::Allocations& allocations);
  Registrations(const Registrations&) = delete;
  ~Registrations();

  /// A region that covers `buffer` until that is freed, for local writes and remote reads. Null if it is other memory,
  /// or cannot be kept locked.
  [[nodiscard]] const ibv_mr* find(std::span<const std::byte> buffer);

  /// A region of exactly `buffer`, for one transfer. Null if the bytes had better be copied.
  [[nodiscard]] Owned<ibv_mr> borrow(std::span<const std::byte> buffer, unsigned access) noexcept;

  /// The same for a send buffer, which stays locked for as long as the receiver likes. So only so much may be on offer.
  [[nodiscard]] Rationed offer(std::span<const std::byte> buffer) noexcept;

  /// A region of exactly `memory` that peers may read and write, until each `grant` of it has had its `revoke`. Null if
  /// it cannot be kept locked.
  [[nodiscard]] const ibv_mr* grant(std::span<std::byte> memory);
  void revoke(const detail::Exposure& region) noexcept;

  std::uint64_t made = 0;

 private:
  void freeing(std::span<const std::byte> allocation) noexcept override;
  [[nodiscard]] const ibv_mr* find_kept(std::span<const std::byte> buffer);

  /// Null if `total_bytes` would exceed `most_bytes`, or the kernel refuses.
  [[nodiscard]] Rationed ration(std::span<const std::byte> memory, unsigned access,
                                std::atomic<std::size_t>& total_bytes, std::size_t most_bytes) noexcept;

  const Device& device_;
  detail::Allocations& allocations_;
  struct Granted {
    Rationed region;
    std::size_t holders;
  };

  std::multimap<std::uint64_t, Granted> granted_;   // By address.
  std::mutex mutex_;                                // Only a thread that frees ever competes with the worker for it.
  std::multimap<const std::byte*, Rationed> kept_;  // By the start of their allocation.
};

}  // namespace weft::ib
