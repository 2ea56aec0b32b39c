#pragma once

#include <deque>
#include <optional>

#include "core/transport/transport.hpp"
#include "ib/registrations.hpp"
#include "ib/send_queue.hpp"

namespace weft::ib {

/// One channel's pulls, puts and gets, as RDMA reads and writes. Local memory that has no lasting registration is
/// registered piece by piece, each while the one before it is on its way. A put or a get that is too short for that, or
/// cannot be locked, passes through send buffers, so that it never needs the peer's help.
class Transfers {
 public:
  Transfers(const QueuePair& pair, SendQueue& queue, Registrations& registrations) noexcept
      : pair_{pair}, queue_{queue}, registrations_{registrations} {}
  Transfers(const Transfers&) = delete;
  /// Nothing may be in flight on a pair that still exists.
  ~Transfers();

  /// Returns false if the bytes had better be sent.
  [[nodiscard]] bool add(const detail::Pull& pull);
  [[nodiscard]] bool add(const detail::OneSided& access);

  /// Stages the pieces that there is room for, with one registration at most. Returns whether anything changed.
  bool start() noexcept;

  /// The oldest piece has completed.
  void complete_one() noexcept;

  /// Hands back the transfers that have ended. Returns whether there were any.
  bool settle() noexcept;

  [[nodiscard]] bool idle() const noexcept { return transfers_.empty(); }
  [[nodiscard]] bool in_flight() const noexcept { return !pieces_.empty(); }

 private:
  enum class Purpose : std::uint8_t { pull, get, put };
  enum class Way : std::uint8_t { lasting, borrowed, buffered, inlined };

  struct Transfer {
    detail::Operation* operation;
    Purpose purpose;
    Way way;
    std::uint32_t lasting_key;
    std::span<std::byte> unstaged;
    detail::Exposure remote;  ///< Of what is unstaged.
    unsigned in_flight = 0;
  };

  struct Piece {
    Transfer* transfer;
    std::span<std::byte> memory;
    Owned<ibv_mr> region{};
    std::optional<PacketBuffer> buffer{};
  };

  [[nodiscard]] std::size_t piece_bytes(const Transfer& transfer) const noexcept;
  /// Returns false if it lacks a buffer or a registration.
  bool stage_piece(Transfer& transfer) noexcept;
  void on_refused_registration(Transfer& transfer) noexcept;

  const QueuePair& pair_;
  SendQueue& queue_;
  Registrations& registrations_;
  std::deque<Transfer> transfers_;
  std::size_t started_ = 0;  // How many of them will stage no more.
  std::deque<Piece> pieces_;
  bool short_of_memory_ = false;  // A registration has failed, and may succeed when a piece has been released.
};

}  // namespace weft::ib
