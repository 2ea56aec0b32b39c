#include "shm/direct_copies.hpp"

#include <algorithm>

#include "core/worker/uplink.hpp"

namespace weft::shm {
namespace {

/// A call of cross-memory attach costs about as much as copying 16 KiB, and a plain copy has no such cost.
constexpr std::size_t least_attached_chunk_bytes = 64 << 10;
constexpr std::size_t least_mapped_chunk_bytes = 16 << 10;
/// A chunk is copied with the worker held.
constexpr std::size_t most_chunk_bytes = 512 << 10;

constexpr std::uint64_t unclaimed_bits = 0xffff'ffff;

std::uint64_t count_chunks(std::size_t size, std::size_t chunk_bytes) noexcept {
  return (size + chunk_bytes - 1) / chunk_bytes;
}

TransferSlot& slot_of(Lane& lane, std::uint32_t serial) noexcept { return lane.slots[serial % transfer_slots]; }

/// Fails once the transfer has no chunks left, and also when the slot has gone on to another.
bool claim(TransferSlot& slot, std::uint32_t serial) noexcept {
  std::uint64_t claims = slot.claims.load(std::memory_order_relaxed);
  while (claims >> 32 == serial && (claims & unclaimed_bits) != 0) {
    if (slot.claims.compare_exchange_weak(claims, claims - 1, std::memory_order_relaxed)) return true;
  }
  return false;
}

}  // namespace

void DirectCopies::connect(Lane& in, Lane& out, PeerMemory peer) noexcept {
  in_ = &in;
  out_ = &out;
  peer_ = std::move(peer);
}

bool DirectCopies::pull(const detail::Pull& pull) {
  if (!peer_.reaches(pull.source, pull.size) || count_chunks(pull.size, most_chunk_bytes) >= TransferSlot::failed)
    return false;
  pulls_.push_back({.pull = pull});
  if (pulls_.size() - oldest_ <= transfer_slots) start(pulls_.back());
  return true;
}

std::span<DirectCopies::Pulling> DirectCopies::started() noexcept {
  return std::span{pulls_}.subspan(oldest_, std::min(pulls_.size() - oldest_, transfer_slots));
}

// Pulls start and end in order, so consecutive serial numbers never meet in a slot.
void DirectCopies::start(Pulling& pulling) noexcept {
  const detail::Pull& pull = pulling.pull;
  const std::size_t least =
      peer_.mapped(pull.source, pull.size) ? least_mapped_chunk_bytes : least_attached_chunk_bytes;
  const std::size_t even =
      count_chunks(pull.size, std::max<std::size_t>(2, count_chunks(pull.size, 2 * most_chunk_bytes) * 2));
  pulling.serial = ++last_serial_;
  pulling.chunk_bytes = static_cast<std::uint32_t>(std::max(detail::round_up(even, 4096), least));
  pulling.chunks = static_cast<std::uint32_t>(count_chunks(pull.size, pulling.chunk_bytes));
  TransferSlot& slot = slot_of(*in_, pulling.serial);
  slot.helped.store(0, std::memory_order_relaxed);
  slot.claims.store(std::uint64_t{pulling.serial} << 32 | pulling.chunks, std::memory_order_relaxed);
  if (pulling.chunks > 1)
    wire_.invite(pull.send_id,
                 {describe(arena_, pull.destination, pull.size), pull.size, pulling.serial, pulling.chunk_bytes});
}

bool DirectCopies::accept(std::span<const std::byte> source, const Invitation& invitation) {
  if (invitation.size > source.size() || invitation.chunk_bytes < least_mapped_chunk_bytes ||
      invitation.chunk_bytes > most_chunk_bytes)
    return false;
  if (!peer_.reaches(invitation.destination, invitation.size)) return true;
  // One that had this slot before is over.
  std::erase_if(helps_, [&](const Helping& old) {
    return old.invitation.serial % transfer_slots == invitation.serial % transfer_slots;
  });
  helps_.push_back({const_cast<std::byte*>(source.data()), invitation,
                    static_cast<std::uint32_t>(count_chunks(invitation.size, invitation.chunk_bytes))});
  return true;
}

bool DirectCopies::work() noexcept {
  bool moved = false;
  while (end_oldest()) moved = true;
  // What this side receives comes first: only it can do that if the peer is busy.
  if (std::ranges::any_of(started(), [&](Pulling& pulling) { return pull_chunk(pulling); })) {
    while (end_oldest()) {
    }
    return true;
  }
  for (; !helps_.empty(); helps_.erase(helps_.begin())) {
    if (help_chunk(helps_.front())) return true;
  }
  return moved;
}

bool DirectCopies::pull_chunk(Pulling& pulling) noexcept {
  if (pulling.failed || !claim(slot_of(*in_, pulling.serial), pulling.serial)) return false;
  const detail::Pull& pull = pulling.pull;
  const std::size_t offset = std::size_t{pulling.claimed++} * pulling.chunk_bytes;
  if (offset >= pull.size || !peer_.copy(PeerMemory::Direction::from_peer, pull.destination, pull.source, offset,
                                         std::min<std::size_t>(pulling.chunk_bytes, pull.size - offset)))
    give_up(pulling);
  return true;
}

void DirectCopies::give_up(Pulling& pulling) noexcept {
  pulling.failed = true;
  pulling.claimed += static_cast<std::uint32_t>(
      slot_of(*in_, pulling.serial).claims.fetch_and(~unclaimed_bits, std::memory_order_relaxed));
}

/// Whether every chunk is accounted for, so that the peer writes no more.
bool DirectCopies::settled(Pulling& pulling) noexcept {
  const std::uint32_t helped = slot_of(*in_, pulling.serial).helped.load(std::memory_order_acquire);
  if (helped & TransferSlot::failed) give_up(pulling);
  return pulling.claimed + (helped & ~TransferSlot::failed) >= pulling.chunks;
}

bool DirectCopies::end_oldest() noexcept {
  if (pulls_.empty() || !settled(pulls_[oldest_])) return false;
  const Pulling ended = pulls_[oldest_++];
  if (2 * oldest_ >= pulls_.size())
    pulls_.erase(pulls_.begin(), pulls_.begin() + static_cast<std::ptrdiff_t>(std::exchange(oldest_, 0)));
  std::atomic_thread_fence(std::memory_order_seq_cst);  // The copies come before the look at `forsaken`.
  const bool intact = !ended.failed && in_->forsaken.load() == 0;
  if (const auto running = started(); !running.empty() && running.back().chunks == 0) start(running.back());
  intact ? detail::pull_finished(*ended.pull.receive) : detail::pull_abandoned(*ended.pull.receive);
  return true;
}

// The send cannot end while a claim on it succeeds, so `source` is still the user's buffer.
bool DirectCopies::help_chunk(Helping& helping) noexcept {
  const Invitation& invitation = helping.invitation;
  TransferSlot& slot = slot_of(*out_, invitation.serial);
  if (helping.unclaimed_end == 0 || !claim(slot, invitation.serial)) return false;
  const std::size_t offset = std::size_t{--helping.unclaimed_end} * invitation.chunk_bytes;
  const bool copied = peer_.copy(PeerMemory::Direction::to_peer, helping.source, invitation.destination, offset,
                                 std::min<std::size_t>(invitation.chunk_bytes, invitation.size - offset));
  if (!copied) helping.unclaimed_end = 0;
  slot.helped.fetch_add(1 | (copied ? 0 : TransferSlot::failed), std::memory_order_release);
  wire_.ring_bell();
  return true;
}

bool DirectCopies::stop() noexcept {
  if (!in_) return true;
  out_->forsaken.store(1);
  helps_.clear();
  bool quiet = true;
  for (Pulling& pulling : started()) {
    give_up(pulling);
    quiet &= settled(pulling);
  }
  return quiet;
}

}  // namespace weft::shm
