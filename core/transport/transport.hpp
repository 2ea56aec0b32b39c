#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>
#include <weft/context.hpp>
#include <weft/counter.hpp>
#include <weft/scattered.hpp>

#include "core/base/job.hpp"
#include "core/os/fd.hpp"
#include "core/os/signalling.hpp"
#include "core/transport/frame.hpp"

// What a transport implements. What it may call in return is in core/worker/uplink.hpp. Ports and channels are only
// ever called with their worker held, by any thread, and never block.

namespace weft::detail {

struct Link;
struct Operation;

/// What the control link has proved about a peer process.
struct PeerFacts {
  bool same_process = false;
  bool same_host = false;  ///< It runs as the same user, and descriptors can be passed to it.
  pid_t pid = 0;           ///< As the kernel names it here, or 0 if it is in a PID namespace that this one cannot see.
  /// The numeric IP addresses of the two ends of a control link that crosses a network, which are so known to reach
  /// each other. Empty on one host.
  std::string own_address{};
  std::string peer_address{};
};

/// One step of a channel's handshake, carried by the control link.
struct Greeting {
  std::string bytes;
  std::vector<Fd> descriptors;
};

/// A request to copy an exposed send buffer into a receive buffer.
struct Pull {
  Operation* receive;  ///< To hand back when it ends.
  std::byte* destination;
  std::size_t size;
  Exposure source;
  std::uint32_t send_id;
};

/// A put or a get that the channel is to do by itself.
struct OneSided {
  Operation* operation;  ///< To hand back when it ends.
  bool writes;
  std::byte* local;
  std::size_t size;  ///< Not 0.
  Exposure region;   ///< From the peer's `grant`.
  std::size_t offset;
};

/// Where a peer's memory is in this process. The base is read at each use, as a mapping may move when it grows.
struct Projection {
  const std::uintptr_t* base = nullptr;
  std::uintptr_t offset = 0;

  static Projection of_own(const Exposure& region) noexcept {
    static constexpr std::uintptr_t zero = 0;
    return {&zero, region.address};
  }

  explicit operator bool() const noexcept { return base != nullptr; }
  [[nodiscard]] std::byte* at(std::size_t bytes) const noexcept {
    return reinterpret_cast<std::byte*>(*base + offset + bytes);
  }
};

/// The longest payload of `send_packed`.
inline constexpr std::size_t packed_frame_bytes = 32 << 10;

/// An ordered, reliable stream of frames in each direction between two workers.
class Channel {
 public:
  virtual ~Channel() = default;

  /// Takes a whole frame and copies it, or takes nothing and returns false. After a refusal the core tries again at
  /// every poll, and the port must wake the worker when there may be room.
  [[nodiscard]] virtual bool send(FrameHeader header, const void* payload) noexcept = 0;

  /// As `send`, where the payload is that many bytes of scattered memory from `offset` on. A channel that has its own
  /// buffer for frames should pack straight into it.
  [[nodiscard]] virtual bool send_packed(FrameHeader header, const Arrangement& arrangement, const void* base,
                                         std::size_t offset) noexcept {
    alignas(64) std::byte payload[packed_frame_bytes];
    arrangement.pack(base, offset, {payload, header.size()});
    return send(header, payload);
  }

  /// Sends a `data` frame straight from the user's buffer, if `in_place_bytes` allows any. It is called at every poll
  /// with the same frame until it says that the payload is no longer needed, or until `stop` has said so.
  [[nodiscard]] virtual bool send_in_place(FrameHeader /*header*/, const void* /*payload*/) noexcept { return false; }

  /// Takes a step of the handshake. The leading side is called first, with nothing. Each side may `reply`, and ends
  /// with `opened`, now or in a later poll. If it throws, both sides drop their channel and the next transport is
  /// tried.
  virtual void greet(Greeting* received) = 0;

  /// The peer is gone in mid-handshake. Opens now if what has arrived allows it, so that its frames can be drained.
  virtual void hurry() noexcept {}

  /// Whether a frame of that size would travel much faster as the answer to the peer's next one. Two sides never both
  /// say so for long.
  [[nodiscard]] virtual bool prefers_to_answer(std::size_t /*size*/) const noexcept { return false; }

  /// The longest message that should be sent before it has matched, in several frames if need be.
  [[nodiscard]] virtual std::size_t eager_limit(const void* /*data*/) const noexcept { return frame_limit; }

  /// Lets the peer copy from a send buffer, until `conceal`. Returns false if it cannot.
  [[nodiscard]] virtual bool expose(const void* /*data*/, std::size_t /*size*/, Exposure& /*exposure*/) noexcept {
    return false;
  }
  virtual void conceal(const Exposure& /*exposure*/) noexcept {}

  /// Starts a direct copy and returns true, or declines. It ends, in a later poll, with `pull_finished`, or with
  /// `pull_abandoned` to have the bytes sent in frames after all. Either way nothing writes the buffer any more.
  [[nodiscard]] virtual bool pull(const Pull& /*pull*/) { return false; }

  // One-sided access to regions. What a channel declines, the owner's worker serves. Atomics need `map`.

  /// The owner lets the peer read and write a region, until `revoke`. An Exposure of zeros says that it cannot.
  [[nodiscard]] virtual Exposure grant(void* /*data*/, std::size_t /*size*/) noexcept { return {}; }
  /// It is called for every `grant`, after `stop` if the link fails.
  virtual void revoke(const Exposure& /*region*/) noexcept {}

  /// Maps a region that the peer has granted, for as long as the channel lives, or returns nothing.
  [[nodiscard]] virtual Projection map(const Exposure& /*region*/, std::size_t /*size*/) noexcept { return {}; }

  /// Starts a put or a get, whose bounds have been checked, and returns true, or declines. It ends in a later poll with
  /// `access_finished`, once the bytes are in place at the far end, or else with the link's failure.
  [[nodiscard]] virtual bool access(const OneSided& /*access*/) noexcept { return false; }

  /// Delivers everything that has arrived, because the peer is gone.
  virtual void drain() noexcept = 0;

  /// Ends the sending direction in good order. It is called at every poll until it says that closing would lose
  /// nothing.
  [[nodiscard]] virtual bool finish() noexcept { return true; }

  /// Gives up on a peer that may be alive, and delivers nothing more. It is called at every poll until it says that no
  /// peer, kernel or adapter can touch a user's buffer. The destructor must see to that if the peer is dead.
  [[nodiscard]] virtual bool stop() noexcept { return true; }

  /// The longest payload of one frame: at least 4 KiB, and at most 1 MiB.
  std::size_t frame_limit = 4096;
  /// Longer messages are cut up, so that the receiver can copy one piece while the sender copies the next.
  std::size_t piece_bytes = 4096;
  /// If not 0, `data` frames go through `send_in_place`, and are up to this long: at most 1 MiB.
  std::size_t in_place_bytes = 0;
  /// A shorter put is sent as a message if it can leave at once, and is then not offered to `access`.
  std::size_t least_one_sided_put_bytes = SIZE_MAX;
};

/// One worker's share of a transport. It outlives its channels.
class Port {
 public:
  virtual ~Port() = default;

  /// A channel that has yet to shake hands. Throws, saying why, if this transport cannot reach the peer.
  [[nodiscard]] virtual std::unique_ptr<Channel> make_channel(Link& link, const PeerFacts& peer) = 0;

  /// Does a bounded amount of work: flushes, delivers, copies. Returns whether there was any.
  virtual bool poll() noexcept = 0;

  /// These enclose the core's retries of refused frames, which a port may so hold back and send together. `flush`
  /// returns whether it sent any.
  virtual void gather() noexcept {}
  virtual bool flush() noexcept { return false; }

  /// Prepares for sleep. If it returns true, any work that turns up from now on makes the worker's poll set readable.
  /// False means that there is work already. The port may still be used while armed, but is then armed again.
  [[nodiscard]] virtual bool arm() noexcept = 0;
  virtual void disarm() noexcept {}

  /// Adds its counters.
  virtual void count(std::vector<Counter>& /*counters*/) const {}
};

/// How a port wakes its worker.
struct Wakeup {
  Event event;  ///< In `set`. The core clears it.
  PollSet set;  ///< A port may add descriptors of its own.
};

/// One way to move frames, for the whole process. Its functions may be called from several threads at once.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Its name in `WEFT_TRANSPORTS`.
  [[nodiscard]] virtual std::string_view name() const noexcept = 0;

  /// Called once, when the process knows its place in the job and before any port is opened.
  virtual void start(const Job& /*job*/) {}

  /// Whether it can reach such a peer at all. No port is opened for a peer that it cannot.
  [[nodiscard]] virtual bool reaches(const PeerFacts& peer) const noexcept = 0;

  [[nodiscard]] virtual std::unique_ptr<Port> open(const Wakeup& wakeup) = 0;

  /// Adds itself and the mechanisms that it depends on, for `weft-info`.
  virtual void describe(std::vector<Capability>& capabilities) const = 0;
};

}  // namespace weft::detail
