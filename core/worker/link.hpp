#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/base/list.hpp"
#include "core/transport/transport.hpp"
#include "core/worker/guest.hpp"
#include "core/worker/operation.hpp"
#include "core/worker/traffic.hpp"

namespace weft::detail {

struct RemoteSide;

/// What an Endpoint points at: a link, and the name of the group at its far end. It is constant.
struct Route {
  WorkerCore* worker;
  Link* link;
  std::uint64_t eager_word;  ///< The header of an eager frame, but for its size.
  Space* space;
  int rank;
};

using ControlWords = std::array<std::uint64_t, 4>;

/// A protocol frame that waits for room in the channel.
struct ControlFrame {
  FrameHeader header;
  ControlWords payload{};
};

struct Calling {};

/// One worker's view of one other worker. It lasts as long as its worker or its guest, and is guarded by the worker.
struct alignas(64) Link : Hook<>, Hook<Calling> {
  enum class State : std::uint8_t {
    idle,       ///< Nobody has asked for a channel.
    requested,  ///< No handshake is under way, but one will be.
    greeting,
    open,
    stopping,  ///< It has failed, and the channel may still touch users' buffers.
    down,
  };
  enum class Credit : std::uint8_t {
    may_ask,
    asked,   ///< The backlog waits for the answer.
    denied,  ///< What does not fit is offered, until more credit comes.
  };
  enum class Parting : std::uint8_t { no, flushing, asked, answered };

  Link(WorkerCore& owner, PeerKey process, int index) noexcept : worker{owner}, peer{process}, remote_worker{index} {}

  WorkerCore& worker;
  std::unique_ptr<Channel> channel;
  /// A shorter message may go straight to the channel as one frame. It is 0 unless the link is open with no backlog.
  std::size_t direct_below = 0;
  std::int64_t credit = 0;        ///< What this side may still send eagerly.
  std::int64_t until_return = 0;  ///< What the peer's messages may still use up before credit goes back to it.
  /// A receive that names this link can simply be posted: it has been asked for, and may still bring messages.
  bool listening = false;
  State state = State::idle;
  Credit credit_state = Credit::may_ask;
  bool busy = false;              ///< It is in the worker's list of links with something to push.
  bool owes_fin = false;          ///< A `fin` follows the backlog.
  Parting parting = Parting::no;  ///< How far this side has got with disconnecting.
  bool calling = false;           ///< It is in the worker's list of that name.
  Traffic traffic;
  std::size_t transfers = 0;  ///< Its share of the worker's.

  const PeerKey peer;
  const int remote_worker;

  List<Operation> backlog;
  List<Operation> streams;
  std::vector<ControlFrame> control;  ///< These go first.

  std::int64_t window = 0;  ///< All the credit that the peer has been lent.
  std::int64_t held = 0;    ///< The part of it in unexpected messages.

  /// Where `more` frames go. With neither, they are dropped.
  struct {
    Operation* receive = nullptr;
    Unexpected* message = nullptr;
    std::size_t missing = 0;
  } assembly;

  std::vector<std::byte> bounce;  ///< Where a transport writes `data` for a receive with an arrangement.

  std::vector<std::uint8_t> known_handlers;  ///< By number: whether the peer has shown that it has it.
  Unexpected* bundle = nullptr;              ///< Its newest active message, if more can be added to that.
  Operation* fetch = nullptr;                ///< Gets the bytes of the peer's oldest active message.
  std::shared_ptr<RemoteSide> remote;        ///< Null until needed. Nobody shares it.
  Route home{};                              ///< In the group of the whole job.

  bool leads = false;
  bool peer_gone = false;
  bool peer_parted = false;  ///< It has sent `part`, so the end of the channel is no failure.
  std::shared_ptr<Guest> guest;
  std::shared_ptr<void> parting_hold;
  std::size_t transport = 0;  ///< The channel's, as a place in Commons::transports.
  PeerFacts facts;
  Errc error = no_error;  ///< Why it failed, or `peer_closed` after a `fin`.
  std::string reason;     ///< The same in words. During the handshake, why transports were passed over.

  [[nodiscard]] bool knows(Handler handler) const noexcept {
    const auto index = static_cast<std::size_t>(handler);
    return index < known_handlers.size() && known_handlers[index] != 0;
  }
};

}  // namespace weft::detail
