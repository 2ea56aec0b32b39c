#pragma once

#include <memory>

#include "core/worker/worker_core.hpp"

// A worker's part in the life of a guest. The side that disconnects says `fin` on each link, lets its transfers end,
// and then sends `part`. The answer, `parted`, proves that everything before it has arrived, whatever the transport.
// When all links are down the service thread says goodbye, and once the user has let go too, they are freed.

namespace weft::detail {

/// The way to a guest's worker, or with no index to the one at the far end of the connection. Throws `peer_closed` if
/// its connection has been dropped.
[[nodiscard]] Route& route_to_guest(WorkerCore& worker, PeerKey key, std::optional<int> remote_worker);

/// Completes a new link to a guest.
void greet_guest(Link& link);

/// Starts to disconnect, if that has not been started. Each link keeps `hold` until it is down.
void part_from(WorkerCore& worker, PeerKey key, const std::shared_ptr<void>& hold) noexcept;

/// Takes the next step on an open link with no protocol frame waiting, if the time has come. Returns whether it did.
bool push_parting(Link& link) noexcept;

void on_part(Link& link) noexcept;
/// Returns false if no `part` was sent.
[[nodiscard]] bool on_parted(Link& link) noexcept;

/// Whether the worker knows that the guest has gone, and has no message of it left to receive.
[[nodiscard]] bool has_seen_off(WorkerCore& worker, PeerKey key) noexcept;

/// Frees the links to a guest that has gone. Those that requests still name are freed by a later call.
void forget(WorkerCore& worker, PeerKey key) noexcept;

}  // namespace weft::detail
