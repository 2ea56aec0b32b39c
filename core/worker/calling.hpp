#pragma once

#include <weft/active.hpp>

#include "core/worker/active_tag.hpp"
#include "core/worker/sending.hpp"

// The sender's side of active messages. Until a link's peer has shown that it has a handler, messages for that handler
// are synchronous, so that a wrong number fails at the caller.

namespace weft::detail {

/// The short way, for a message with no header. Returns false, having done nothing, if it must go the long way.
[[gnu::always_inline]] inline bool invoke_at_once(Link& link, Handler handler, ConstBuffer payload) noexcept {
  return link.knows(handler) && payload.size <= max_inline_bytes &&
         send_at_once(link, FrameHeader::make_word(FrameKind::eager, MatchIds::active), payload.data, payload.size,
                      ActiveTag{.handler = handler}.word());
}

/// Returns null if the send has already succeeded.
[[nodiscard]] Operation* post_active(Link& link, Handler handler, ConstBuffer header, ConstBuffer payload,
                                     std::uint32_t call = 0);

/// The reply goes into `reply`, or where `sizer` says if that is not null.
[[nodiscard]] Operation& post_call(Link& link, Handler handler, ConstBuffer header, ConstBuffer payload, Buffer reply,
                                   Sizer* sizer);

/// Answers a message from `next_caller`. Returns null if the send has already succeeded.
[[nodiscard]] Operation* post_reply(Operation& active, ConstBuffer data, bool copied);

}  // namespace weft::detail
