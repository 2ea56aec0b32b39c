#include "ib/registrations.hpp"

#include <algorithm>
#include <atomic>

#include "core/os/mapping.hpp"

namespace weft::ib {
namespace {

/// A huge allocation is registered in windows, so that a short message does not wait for all of it to be pinned.
constexpr std::size_t window_bytes = 64 << 20;

/// A send buffer is not registered while so much is on offer already.
constexpr std::size_t most_offered_bytes = 512 << 20;

// What all workers keep locked, and have on offer. They publish nothing.
std::atomic<std::size_t> kept_bytes{0};
std::atomic<std::size_t> offered_bytes{0};

std::span<const std::byte> window_around(std::span<const std::byte> buffer, std::span<const std::byte> allocation) {
  const auto offset = static_cast<std::size_t>(buffer.data() - allocation.data());
  const std::size_t start = offset / window_bytes * window_bytes;
  return allocation.subspan(
      start, std::min(detail::round_up(offset + buffer.size(), window_bytes), allocation.size()) - start);
}

}  // namespace

void ReturnRation::operator()(ibv_mr* region) const noexcept {
  total_bytes->fetch_sub(region->length, std::memory_order_relaxed);
  Release{}(region);
}

Registrations::Registrations(const Device& device, detail::Allocations& allocations)
    : device_{device}, allocations_{allocations} {
  allocations.watch(*this);
}

Registrations::~Registrations() { allocations_.unwatch(*this); }

Rationed Registrations::ration(std::span<const std::byte> memory, unsigned access,
                               std::atomic<std::size_t>& total_bytes, std::size_t most_bytes) noexcept {
  const bool fits = total_bytes.fetch_add(memory.size(), std::memory_order_relaxed) + memory.size() <= most_bytes;
  Rationed region{fits ? device_.try_register(memory, access).release() : nullptr, {&total_bytes}};
  if (!region) total_bytes.fetch_sub(memory.size(), std::memory_order_relaxed);
  made += region != nullptr;
  return region;
}

const ibv_mr* Registrations::find_kept(std::span<const std::byte> buffer) {
  const std::lock_guard lock{mutex_};
  const auto after = kept_.upper_bound(buffer.data());
  if (after == kept_.begin()) return nullptr;
  for (auto next = kept_.lower_bound(std::prev(after)->first); next != after; ++next) {
    const ibv_mr& region = *next->second;
    const auto offset = reinterpret_cast<std::uintptr_t>(buffer.data()) - reinterpret_cast<std::uintptr_t>(region.addr);
    if (offset < region.length && buffer.size() <= region.length - offset) return &region;
  }
  return nullptr;
}

const ibv_mr* Registrations::find(std::span<const std::byte> buffer) {
  if (const ibv_mr* kept = find_kept(buffer)) return kept;
  const auto allocation = allocations_.containing(buffer);
  if (allocation.empty()) return nullptr;
  // Nothing is evicted, so half of the limit is left to queues and to single transfers.
  auto region = ration(window_around(buffer, allocation), IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ, kept_bytes,
                       lockable_bytes() / 2);
  if (!region) return nullptr;
  const std::lock_guard lock{mutex_};
  return kept_.emplace(allocation.data(), std::move(region))->second.get();
}

Owned<ibv_mr> Registrations::borrow(std::span<const std::byte> buffer, unsigned access) noexcept {
  auto region = device_.fork_safe ? device_.try_register(buffer, access) : nullptr;
  made += region != nullptr;
  return region;
}

Rationed Registrations::offer(std::span<const std::byte> buffer) noexcept {
  if (!device_.fork_safe) return nullptr;
  return ration(buffer, IBV_ACCESS_REMOTE_READ, offered_bytes,
                std::min(lockable_bytes() / 4, most_offered_bytes + buffer.size()));
}

const ibv_mr* Registrations::grant(std::span<std::byte> memory) {
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  for (auto [next, end] = granted_.equal_range(address); next != end; ++next) {
    if (next->second.region->length != memory.size()) continue;
    ++next->second.holders;
    return next->second.region.get();
  }
  if (memory.empty() || (!device_.fork_safe && allocations_.containing(memory).empty())) return nullptr;
  auto region = ration(memory, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE, kept_bytes,
                       lockable_bytes() / 2);
  return region ? granted_.emplace(address, Granted{std::move(region), 1})->second.region.get() : nullptr;
}

void Registrations::revoke(const detail::Exposure& region) noexcept {
  for (auto [next, end] = granted_.equal_range(region.address); next != end; ++next) {
    if (next->second.region->rkey != region.key) continue;
    if (--next->second.holders == 0) granted_.erase(next);
    return;
  }
}

void Registrations::freeing(std::span<const std::byte> allocation) noexcept {
  const std::lock_guard lock{mutex_};
  kept_.erase(allocation.data());
}

}  // namespace weft::ib
