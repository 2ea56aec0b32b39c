#pragma once

#include <deque>
#include <optional>

#include "core/transport/transport.hpp"
#include "ib/registrations.hpp"
#include "ib/send_queue.hpp"

namespace weft::ib {

/// One channel's pulls, as RDMA reads. A destination that has no lasting registration is registered piece by piece,
/// each while the one before it is being read.
class Reads {
 public:
  Reads(const QueuePair& pair, SendQueue& queue, Registrations& registrations) noexcept
      : pair_{pair}, queue_{queue}, registrations_{registrations} {}

  /// Returns false if the bytes had better be sent.
  [[nodiscard]] bool add(const detail::Pull& pull);

  /// Stages the reads that there is room for, with one registration at most. Returns whether anything changed.
  bool start() noexcept;

  /// The oldest read has completed.
  void complete_one() noexcept;

  /// Hands back the pulls that have ended. Returns whether there were any.
  bool settle() noexcept;

  [[nodiscard]] bool idle() const noexcept { return transfers_.empty(); }
  [[nodiscard]] bool in_flight() const noexcept { return !pieces_.empty(); }

 private:
  struct Transfer {
    detail::Pull pull;
    std::optional<std::uint32_t> lasting_key;
    std::size_t staged_bytes = 0;
    unsigned in_flight = 0;
  };

  const QueuePair& pair_;
  SendQueue& queue_;
  Registrations& registrations_;
  std::deque<Transfer> transfers_;
  std::size_t started_ = 0;           // How many of them will stage no more.
  std::deque<Owned<ibv_mr>> pieces_;  // One for each read in flight. Null with a lasting registration.
  bool short_of_memory_ = false;      // A registration has failed, and may succeed when a piece has been released.
};

}  // namespace weft::ib
