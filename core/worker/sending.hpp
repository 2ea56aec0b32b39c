#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/worker/credit.hpp"
#include "core/worker/worker_core.hpp"

// The sender's side of the protocol. A message that credit covers leaves at once, whole or in pieces. Any other is
// offered, and its bytes stay in the user's buffer until the receiver pulls them or asks for them.

namespace weft::detail {

/// The short way: one frame and no operation. Returns false, having done nothing, if the message must go the long way.
[[gnu::always_inline]] inline bool send_at_once(Link& link, std::uint64_t eager_word, const void* data,
                                                std::size_t size, std::uint64_t tag) noexcept {
  if (size >= link.direct_below) [[unlikely]]
    return false;
  const std::int64_t left = link.credit - credit_cost(size);
  if (left < 0 || !link.channel->send(FrameHeader::sized(eager_word, tag, size), data)) [[unlikely]]
    return false;
  link.credit = left;
  ++link.traffic.sent_messages;
  link.traffic.sent_bytes += size;
  return true;
}

[[gnu::always_inline]] inline bool send_at_once(const Route& route, const void* data, std::size_t size,
                                                std::uint64_t tag) noexcept {
  return send_at_once(*route.link, route.eager_word, data, size, tag);
}

// The long way, in steps.

/// Throws if `make_send` would, which then does not.
void check_can_send(const Route& route);
[[nodiscard]] Operation& make_send(const Route& route, Role role, const void* data, std::size_t size,
                                   std::uint64_t tag);

/// Leaves the send to the end of this poll or to the next. It fails at once on a link that has.
void queue_send(Operation& send) noexcept;

/// In place of `queue_send`. Returns null if the send has already succeeded.
[[nodiscard]] Operation* start_send(Operation& send) noexcept;

[[nodiscard]] inline Operation* post_send(const Route& route, Role role, const void* data, std::size_t size,
                                          std::uint64_t tag) {
  return start_send(make_send(route, role, data, size, tag));
}

void cancel_send(Operation& send) noexcept;

/// Sends a protocol frame ahead of any backlog. It waits for a link that is being opened, and is dropped on one that
/// has failed.
void send_control(Link& link, const ControlFrame& frame) noexcept;

/// Hands the channel what it will take of the link's waiting frames. Returns whether it took any.
bool push(Link& link) noexcept;

/// Whether the link needs polls.
[[nodiscard]] bool has_work(const Link& link) noexcept;

/// Call after a change to the link's state or backlog.
void reconsider(Link& link) noexcept;

/// Handles `clear`, `done`, `reject`, `credit` and `last_credit`. Returns false if the frame makes no sense.
[[nodiscard]] bool on_answer(Link& link, FrameHeader header, const std::byte* payload) noexcept;

/// The error in a `reject` or an `outcome`, or nothing if no peer may send that one.
[[nodiscard]] std::optional<Errc> refusal_in(FrameHeader header) noexcept;

/// The send of that number if it is on offer over this link, or null.
[[nodiscard]] Operation* find_offered(Link& link, std::uint64_t send_id) noexcept;

}  // namespace weft::detail
