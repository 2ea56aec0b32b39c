#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "core/os/cpu.hpp"
#include "core/transport/frame.hpp"

// What lies in shared memory. All zeroes is the initial state of everything, so a fresh file is a finished channel, and
// nothing here is a pointer. A change needs a new wire_version.

namespace weft::shm {

using detail::FrameHeader;
using detail::FrameKind;
using detail::separation_bytes;

static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

inline constexpr std::size_t ring_bytes = 32 << 10;

/// The longest payload. It must fit the ring with room to spare, for when the bulk pool is empty.
inline constexpr std::size_t frame_limit_bytes = 16 << 10;

inline constexpr std::size_t block_bytes = 32 << 10;
inline constexpr std::size_t pool_blocks = 64;

inline constexpr std::size_t transfer_slots = 8;

/// Ends a lap of the ring. It is one word long.
inline constexpr auto skip_kind = FrameKind::first_private;
/// Invites the sender to copy part of a large message. The tag is the send's number, and the payload an Invitation.
inline constexpr auto invite_kind = static_cast<FrameKind>(static_cast<int>(skip_kind) + 1);

/// The record has no tag word. Its tag is where the space would be, and its space is that of the last record with one.
/// Four messages of 8 bytes then share a line.
inline constexpr std::uint64_t compact_flag = 0x20;
/// In place of the payload, the record has its offset in the sender's bulk pool.
inline constexpr std::uint64_t bulk_flag = 0x40;
/// Whether the sender had passed the baton an odd number of times. It keeps the ring from overtaking the baton.
inline constexpr std::uint64_t parity_flag = 0x80;

/// One cache line that the two sides hand back and forth, each time with a short frame in it. A reply then goes into
/// the line that the request has just brought over, which takes about half as long as one ring each way.
struct alignas(separation_bytes) Baton {
  /// Counts the passes. Its release publishes the rest to the other side's poll. The leader holds the baton at first.
  std::atomic<std::uint32_t> turn;
  /// The low bits of the last turn that the new holder has seen, if it was waiting for it. A hint for BatonTiming.
  std::atomic<std::uint16_t> noticed;
  std::uint16_t ring_offset;  ///< Where the sender's ring stood, so that the baton does not overtake the ring.
  FrameHeader header;
  std::array<std::byte, 40> payload;
};

/// A large message that both sides copy. The receiver takes chunks from the front and the sender from the back.
struct alignas(64) TransferSlot {
  /// The transfer's serial number in the upper half, and the chunks still unclaimed in the lower. It publishes nothing.
  std::atomic<std::uint64_t> claims;
  /// The chunks that the sender is done with, and `failed` if one could not be copied. Its release publishes them.
  std::atomic<std::uint32_t> helped;

  static constexpr std::uint32_t failed = 1U << 31;
};

/// One direction of a channel. A record is a FrameHeader and its payload, padded to 8 bytes. The release of its first
/// word publishes it. The word after it is zeroed before that, so stale bytes never read as a record.
struct Lane {
  /// The receiver polls this ring, so the sender need not ring the bell. ShmPort::start_epoch's heavy fence pairs with
  /// the sender's light one: the sender sees this cleared, or the receiver sees what it sent.
  alignas(separation_bytes) std::atomic<std::uint32_t> hot;
  /// The sender has given up its buffers, so what was copied from them may be wrong. Sequentially consistent.
  std::atomic<std::uint32_t> forsaken;
  /// The sender has found the two cores to be far apart. It is a hint, and publishes nothing.
  std::atomic<std::uint32_t> far;

  /// How many bytes the receiver is done with. Its release hands them, and the blocks that they name, back to the
  /// sender.
  alignas(separation_bytes) std::atomic<std::uint64_t> head;
  /// The sender is going to sleep until `head` moves. A fence on each side separates the two.
  std::atomic<std::uint32_t> wants_room;

  alignas(separation_bytes) std::array<TransferSlot, transfer_slots> slots;
  alignas(separation_bytes) std::array<std::byte, ring_bytes> ring;
};

struct ChannelLayout {
  Baton baton;
  std::array<Lane, 2> lanes;  ///< From the leader, and to it.
};

/// One worker's memory, which all its peers map.
struct PortLayout {
  /// Payloads too long for a ring. It comes first so that it can be one huge page, and gets its memory on first use.
  std::array<std::byte, pool_blocks * block_bytes> pool;
  /// A bit for each parked channel that has something, and `asleep`. Every change is an atomic read-modify-write, so of
  /// a sender that sets its bit and a receiver that sets `asleep`, the second sees the first. It publishes the ring.
  alignas(separation_bytes) std::atomic<std::uint64_t> bell;

  static constexpr unsigned ready_bits = 63;
  static constexpr std::uint64_t asleep = std::uint64_t{1} << ready_bits;
};

}  // namespace weft::shm
