#pragma once

#include <string>
#include <string_view>

#include "core/worker/worker_core.hpp"

// How a link gets its channel, and how it loses it. The side that leads tries each transport in turn.

namespace weft::detail {

/// Asks for a channel on an idle link. A link to the worker itself is open on return.
void request_channel(Link& link);

/// Handles any letter but `close`.
void read_letter(WorkerCore& worker, Letter& letter) noexcept;

/// Sends the other side the next step of the channel's handshake.
void reply(Link& link, Greeting greeting);

/// Fails a handshake from outside `greet`. Both sides drop their channel in a later poll, and the next transport is
/// tried.
void decline(Link& link, std::string_view why) noexcept;

/// The channel is ready to carry frames.
void opened(Link& link) noexcept;

/// Fails the link, and tells the peer. `what` continues a sentence that starts with the peer's name. The link's
/// operations fail later, when the channel has stopped.
void break_link(Link& link, Errc error, std::string_view what) noexcept;

/// As `break_link`, but the peer is not told, and `reason` is a whole sentence or empty.
void stop_link(Link& link, Errc error, std::string reason) noexcept;

/// For a link that is stopping: once its channel is safe to drop, drops it and fails its operations.
bool try_tear_down(Link& link) noexcept;

/// Why the link has ended, in a sentence.
std::string describe_failure(const Link& link);

/// "rank 3" or a guest's name, for messages.
std::string peer_name(const Link& link);

/// The name of the transport of an open link.
std::string_view transport_name(const Link& link) noexcept;

}  // namespace weft::detail
