#pragma once

#include <array>
#include <cstdint>
#include <weft/settings.hpp>

#include "ib/device.hpp"

namespace weft::ib {

/// What one end of a connection must know of the other.
struct Address {
  std::array<std::uint8_t, 16> gid;
  std::uint32_t version;
  std::uint32_t pair_number;
  std::uint32_t first_sequence_number;
  std::uint32_t longest_message_bytes;
  std::uint16_t lid;
  std::uint16_t reads_served;  ///< How many RDMA reads may be outstanding against it.
  std::uint16_t mtu;           ///< An `ibv_mtu`.
  std::uint8_t infiniband;
  std::uint8_t needs_global_route;
};

/// The exponent of the wait for an acknowledgement, 4.096 µs times a power of two, that makes all tries together take
/// as long as they can within `timeout_ms`.
std::uint8_t ack_timeout_exponent(std::size_t timeout_ms) noexcept;

/// A reliable-connected queue pair.
class QueuePair {
 public:
  static constexpr std::uint32_t most_depth = 64;
  static constexpr std::uint32_t most_inline_bytes = 256;

  QueuePair(const Device& device, ibv_cq& completions, ibv_srq& receives);

  /// Chooses this end's GID. `peer` is null for the side that speaks first.
  void introduce(const Address* peer, const std::string& own_address);
  [[nodiscard]] const Address& address() const noexcept { return own_; }

  /// After `introduce`. Throws if there can be none.
  [[nodiscard]] ibv_ah_attr path_to(const Address& peer, const Settings& settings) const;

  /// Makes it ready to receive and to send, after `introduce`. Throws.
  void connect(const Address& peer, const Settings& settings);

  /// Ends its traffic. What it has not completed is flushed.
  void halt() noexcept;

  [[nodiscard]] Owned<ibv_qp> release() noexcept { return std::move(pair_); }
  [[nodiscard]] ibv_qp* get() const noexcept { return pair_.get(); }

  std::uint32_t depth;             ///< Of its send queue.
  std::uint32_t inline_bytes = 0;  ///< The longest send that the provider copies into the queue.
  std::uint32_t most_reads = 0;    ///< Outstanding, once connected. More would hold up the sends behind them.
  std::uint32_t longest_transfer_bytes = 0;

 private:
  const Device& device_;
  Owned<ibv_qp> pair_;
  Address own_{};
  std::uint8_t gid_index_ = 0;
};

}  // namespace weft::ib
