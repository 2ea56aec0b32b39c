#pragma once

#include <weft/active.hpp>

#include "core/base/copy.hpp"
#include "core/worker/active_tag.hpp"
#include "core/worker/sending.hpp"

// The sender's side of active messages. Until a link's peer has shown that it has a handler, messages for that handler
// are synchronous, so that a wrong number fails at the caller.

namespace weft::detail {

/// The short way: one frame and no operation. Returns false, having done nothing, if the message must go the long way.
[[gnu::always_inline]] inline bool invoke_at_once(Link& link, ActiveTag tag, ConstBuffer header,
                                                  ConstBuffer payload) noexcept {
  if ((tag.call == 0 && !link.knows(tag.handler)) || payload.size > max_inline_bytes) [[unlikely]]
    return false;
  alignas(16) std::byte both[max_inline_bytes + max_header_bytes];
  if (header.size != 0) {
    copy_bytes(both, payload.data, payload.size);
    copy_bytes(both + payload.size, header.data, header.size);
  }
  return send_at_once(link, FrameHeader::make_word(FrameKind::eager, MatchIds::active),
                      header.size != 0 ? both : payload.data, payload.size + header.size, tag.word());
}

/// Returns null if the send has already succeeded.
[[nodiscard]] Operation* post_active(Link& link, Handler handler, ConstBuffer header, ConstBuffer payload,
                                     std::uint32_t call = 0);

/// The reply goes into `reply`, or where `sizer` says if that is not null.
[[nodiscard]] Operation& post_call(Link& link, Handler handler, ConstBuffer header, ConstBuffer payload, Buffer reply,
                                   Sizer* sizer);

/// Returns null if the send has already succeeded.
[[nodiscard]] Operation* post_reply(Link& link, std::uint32_t call, ConstBuffer data, bool copied);

}  // namespace weft::detail
