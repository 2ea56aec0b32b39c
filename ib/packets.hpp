#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/os/mapping.hpp"
#include "core/transport/frame.hpp"
#include "ib/device.hpp"

namespace weft::ib {

// A packet is one send: whole frames, each starting at a multiple of 8 bytes. It may have none.

inline constexpr std::size_t longest_payload_bytes = 8192;
inline constexpr std::size_t packet_bytes = longest_payload_bytes + 64;

constexpr std::size_t frame_bytes(std::size_t payload_bytes) noexcept {
  return sizeof(detail::FrameHeader) + detail::round_up(payload_bytes, 8);
}

/// Room for one packet.
struct PacketBuffer {
  std::byte* bytes;
  std::uint32_t key;
};

/// One worker's registered buffers for packets, and the shared receive queue that holds most of them. Their number
/// follows the load, not the peers'. A peer has no remote access to them.
class Packets {
 public:
  /// Set in the id of a receive's work request, as a failed completion has no opcode. The rest is the buffer's number.
  static constexpr std::uint64_t receive_mark = std::uint64_t{1} << 63;

  /// Makes do with fewer buffers under a low RLIMIT_MEMLOCK, and throws, with the limit needed, if it cannot.
  explicit Packets(const Device& device);

  [[nodiscard]] ibv_srq& receive_queue() const noexcept { return *queue_; }
  [[nodiscard]] std::uint32_t most_receive_buffers() const noexcept { return most_receive_buffers_; }
  [[nodiscard]] std::size_t receive_buffers() const noexcept { return receiving_.size(); }

  [[nodiscard]] const std::byte* received(std::uint64_t id) const noexcept {
    return receiving_[id & ~receive_mark].bytes;
  }

  /// The packet has been read.
  void recycle(std::uint64_t id) noexcept { spent_.push_back(id); }
  [[nodiscard]] bool worth_reposting() const noexcept { return spent_.size() >= repost_batch_; }
  /// Gives the recycled buffers back to the adapter, in one call. Returns its error.
  [[nodiscard]] int repost() noexcept;

  /// The adapter has said that the queue ran low, so that senders are about to be stalled. Doubles the buffers, as far
  /// as the limits allow. The new ones have yet to be posted.
  void add_receive_buffers() noexcept;

  /// For when other peers hold them all. Returns false if no more can be locked.
  [[nodiscard]] bool add_send_buffers() noexcept;

  [[nodiscard]] std::size_t free_send_buffers() const noexcept { return free_.size(); }
  [[nodiscard]] PacketBuffer take_send_buffer() noexcept {
    const PacketBuffer taken = free_.back();
    free_.pop_back();
    return taken;
  }
  void give_back(PacketBuffer send_buffer) noexcept { free_.push_back(send_buffer); }

 private:
  /// Counts the sets that the process has, as they share its limit.
  struct Turn {
    Turn() noexcept = default;
    Turn(const Turn&) = delete;
    ~Turn() { taken.fetch_sub(1, std::memory_order_relaxed); }

    static inline std::atomic<std::size_t> taken{0};  // It publishes nothing.
    const std::size_t number = taken.fetch_add(1, std::memory_order_relaxed) + 1;
  };

  struct Slab {
    detail::Mapping memory;
    Owned<ibv_mr> region;
  };

  /// Throws if the kernel refuses.
  void add_slab(std::size_t for_receiving, std::size_t for_sending);
  bool try_add_slab(std::size_t for_receiving, std::size_t for_sending) noexcept;
  void ask_for_warning() noexcept;

  const Device& device_;
  Turn turn_;
  const std::uint32_t most_receive_buffers_;
  std::size_t most_buffers_;  // Of both kinds, under this worker's share of RLIMIT_MEMLOCK.
  std::size_t buffers_ = 0;
  std::size_t repost_batch_;
  bool warning_due_ = false;  // The adapter warns once for each time that it is asked.
  std::vector<Slab> slabs_;
  Owned<ibv_srq> queue_;
  std::vector<PacketBuffer> receiving_;
  std::vector<std::uint64_t> spent_;
  std::vector<PacketBuffer> free_;
};

}  // namespace weft::ib
