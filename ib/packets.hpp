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

/// One worker's registered buffers for packets, and the shared receive queue that holds most of them. Their number
/// does not depend on the peers'. A peer has no remote access to them.
class Packets {
 public:
  static constexpr std::uint32_t most_receive_buffers = 256;
  /// Set in the id of a receive's work request, as a failed completion has no opcode. The rest is the buffer's number.
  static constexpr std::uint64_t receive_mark = std::uint64_t{1} << 63;

  /// Makes do with fewer buffers under a low RLIMIT_MEMLOCK, and throws, with the limit needed, if it cannot.
  explicit Packets(const Device& device);

  [[nodiscard]] ibv_srq& receive_queue() const noexcept { return *queue_; }
  [[nodiscard]] std::uint32_t receive_buffers() const noexcept { return receive_buffers_; }
  [[nodiscard]] std::uint32_t key() const noexcept { return region_->lkey; }

  [[nodiscard]] const std::byte* received(std::uint64_t id) const noexcept { return buffer(id & ~receive_mark); }

  /// The packet has been read.
  void recycle(std::uint64_t id) noexcept { spent_.push_back(id); }
  [[nodiscard]] bool worth_reposting() const noexcept { return spent_.size() >= repost_batch_; }
  /// Gives the recycled buffers back to the adapter, in one call. Returns its error.
  [[nodiscard]] int repost() noexcept;

  [[nodiscard]] std::size_t free_send_buffers() const noexcept { return free_.size(); }
  [[nodiscard]] std::byte* take_send_buffer() noexcept {
    std::byte* taken = free_.back();
    free_.pop_back();
    return taken;
  }
  void give_back(std::byte* send_buffer) noexcept { free_.push_back(send_buffer); }

 private:
  /// Counts the sets that the process has, as they share its limit.
  struct Turn {
    Turn() noexcept = default;
    Turn(const Turn&) = delete;
    ~Turn() { taken.fetch_sub(1, std::memory_order_relaxed); }

    static inline std::atomic<std::size_t> taken{0};  // It publishes nothing.
    const std::size_t number = taken.fetch_add(1, std::memory_order_relaxed) + 1;
  };

  [[nodiscard]] std::byte* buffer(std::size_t number) const noexcept {
    return memory_.data() + (number * packet_bytes);
  }

  Turn turn_;
  std::uint32_t receive_buffers_;
  std::size_t repost_batch_;
  detail::Mapping memory_;
  Owned<ibv_mr> region_;
  Owned<ibv_srq> queue_;
  std::vector<std::uint64_t> spent_;
  std::vector<std::byte*> free_;
};

}  // namespace weft::ib
