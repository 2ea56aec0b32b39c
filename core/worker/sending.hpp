#pragma once

#include <cstddef>
#include <cstdint>

#include "core/worker/credit.hpp"
#include "core/worker/worker_core.hpp"

// The sender's side of the protocol. A message that credit covers leaves at once, whole or in pieces. Any other is
// offered, and its bytes stay in the user's buffer until the receiver pulls them or asks for them.

namespace weft::detail {

/// The short way: one frame and no operation. Returns false, having done nothing, if the message must go the long way.
[[gnu::always_inline]] inline bool send_at_once(const Route& route, const void* data, std::size_t size,
                                                std::uint64_t tag) noexcept {
  Link& link = *route.link;
  if (size >= link.direct_below) [[unlikely]]
    return false;
  const std::int64_t left = link.credit - credit_cost(size);
  if (left < 0 || !link.channel->send(FrameHeader::sized(route.eager_word, tag, size), data)) [[unlikely]]
    return false;
  link.credit = left;
  return true;
}

/// The long way. Returns null if the send has already succeeded.
[[nodiscard]] Operation* post_send(const Route& route, Role role, const void* data, std::size_t size,
                                   std::uint64_t tag);

void cancel_send(Operation& send) noexcept;

/// Sends a protocol frame ahead of any backlog. On a link that has failed it does nothing.
void send_control(Link& link, const ControlFrame& frame) noexcept;

/// Hands the channel what it will take of the link's waiting frames. Returns whether it took any.
bool push(Link& link) noexcept;

/// Whether the link needs polls.
[[nodiscard]] bool has_work(const Link& link) noexcept;

/// Call after a change to the link's state or backlog.
void reconsider(Link& link) noexcept;

/// Handles `clear`, `done`, `reject`, `credit` and `last_credit`. Returns false if the frame makes no sense.
[[nodiscard]] bool on_answer(Link& link, FrameHeader header, const std::byte* payload) noexcept;

/// The send of that number if it is on offer over this link, or null.
[[nodiscard]] Operation* find_offered(Link& link, std::uint64_t send_id) noexcept;

}  // namespace weft::detail
