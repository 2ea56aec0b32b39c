#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <weft/error.hpp>

#include "core/transport/transport.hpp"

namespace weft::detail {

/// A process's name in this one. A member of the job has its rank, and any other is a Guest.
using PeerKey = std::uint32_t;

/// What a worker and the service thread tell each other about a link. Most letters go on to the other process's worker.
struct Letter {
  enum class Kind : std::uint8_t {
    want,    ///< A channel is needed. It ends up at the side that leads the handshake, so two never start at once.
    greet,   ///< A step of `transport`'s handshake.
    refuse,  ///< `transport`'s handshake has failed, for the reason in the greeting's bytes.
    broken,  ///< The link has failed for good, with `error` and that reason.
    // These never cross a control link.
    gone,    ///< The peer process has left or died, with `error` and that reason.
    part,    ///< Disconnect from the guest, keeping `hold` until that is done.
    parted,  ///< To the service thread: every worker has.
    forget,  ///< The guest has gone, and no letter about it follows.
    ring,    ///< `hold` is an Attempts::Bell.
    close,   ///< This process is shutting down: the worker moves on to its next phase.
  };

  Kind kind = Kind::want;
  PeerKey peer = 0;
  int worker = 0;  ///< In this process.
  int remote_worker = 0;
  Errc error{};
  PeerFacts facts = PeerFacts();  ///< Filled in on the way to a worker.
  std::string transport{};
  Greeting greeting{};
  std::shared_ptr<void> hold{};
};

}  // namespace weft::detail
