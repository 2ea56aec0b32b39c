#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/transport/transport.hpp"
#include "shm/layout.hpp"
#include "shm/peer_memory.hpp"

namespace weft::shm {

/// The payload of an invitation.
struct Invitation {
  Exposure destination;
  std::uint64_t size;
  std::uint32_t serial;  ///< The transfer's. It also says which slot is its.
  std::uint32_t chunk_bytes;
};

/// One channel's large messages that go straight from buffer to buffer. The receiver copies chunks from the front, and
/// invites the sender to copy from the back. Each claims a chunk before it copies, so either can finish alone.
class DirectCopies {
 public:
  /// What it needs of its channel.
  class Wire {
   public:
    /// Sends the invitation if there is room.
    virtual void invite(std::uint32_t send_id, const Invitation& invitation) noexcept = 0;
    virtual void ring_bell() noexcept = 0;

   protected:
    ~Wire() = default;
  };

  DirectCopies(Wire& wire, const Arena& arena) noexcept : wire_{wire}, arena_{arena} {}

  void connect(Lane& in, Lane& out, PeerMemory peer) noexcept;

  [[nodiscard]] bool same_process() const noexcept { return peer_.same_process(); }

  [[nodiscard]] PeerMemory& peer() noexcept { return peer_; }

  /// As `Channel::pull`.
  [[nodiscard]] bool pull(const detail::Pull& pull);

  /// Takes an invitation to copy from `source`. Returns false if it makes no sense.
  [[nodiscard]] bool accept(std::span<const std::byte> source, const Invitation& invitation);

  /// Copies one chunk, and ends the pulls that are complete. Returns whether it did either; if not, it need not be
  /// called again until the peer rings the bell.
  bool work() noexcept;

  [[nodiscard]] bool idle() const noexcept { return pulls_.empty() && helps_.empty(); }

  /// As `Channel::stop`.
  [[nodiscard]] bool stop() noexcept;

 private:
  struct Pulling {
    detail::Pull pull;
    std::uint32_t serial = 0;
    std::uint32_t chunk_bytes = 0;
    std::uint32_t chunks = 0;   // 0 until it has a slot.
    std::uint32_t claimed = 0;  // By this side, and those that it has taken off the table after a failure.
    bool failed = false;
  };
  struct Helping {
    std::byte* source;
    Invitation invitation;
    std::uint32_t unclaimed_end;  // The chunks from here on are this side's.
  };

  [[nodiscard]] std::span<Pulling> started() noexcept;
  void start(Pulling& pulling) noexcept;
  void give_up(Pulling& pulling) noexcept;
  [[nodiscard]] bool settled(Pulling& pulling) noexcept;
  [[nodiscard]] bool pull_chunk(Pulling& pulling) noexcept;
  [[nodiscard]] bool end_oldest() noexcept;
  [[nodiscard]] bool help_chunk(Helping& helping) noexcept;

  Wire& wire_;
  const Arena& arena_;
  Lane* in_ = nullptr;
  Lane* out_ = nullptr;
  PeerMemory peer_;
  std::uint32_t last_serial_ = 0;
  std::size_t oldest_ = 0;  // The pulls before this one have ended.
  std::vector<Pulling> pulls_;
  std::vector<Helping> helps_;
};

}  // namespace weft::shm
