#pragma once

#include <cstddef>
#include <span>

#include "core/base/copy.hpp"
#include "core/worker/connecting.hpp"
#include "core/worker/credit.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/worker_core.hpp"

// What a transport may call, with the worker held: the functions here, the last four of
// receiving.hpp, and `reply`, `opened` and `break_link` of connecting.hpp. None of them destroys a channel, and all but
// the last three may send on it.

namespace weft::detail {

/// Hands over a frame of any kind but the private ones. `payload` need only last for the call. With `may_defer`, a
/// message that no receive wants stays with the transport: pass it once this poll has matched a message from the
/// channel, because a receiver that keeps up then never copies twice.
Delivery deliver_any(Link& link, FrameHeader header, const std::byte* payload, bool may_defer) noexcept;

/// The short way for an eager frame that the oldest receive accepts. Returns false, having done nothing, otherwise.
[[gnu::always_inline]] inline bool deliver_at_once(WorkerCore& worker, Link& link, FrameHeader header,
                                                   const std::byte* payload) noexcept {
  Space& space = *worker.space_cache[header.space() % worker.space_cache.size()];
  auto* receive = static_cast<Operation*>(space.posted.oldest_unindexed());
  const Pattern label{.source = &link, .tag = header.tag};
  const std::size_t size = header.size();
  if (space.id != header.space() || !receive || !receive->pattern.accepts(label) || receive->role != Role::receive ||
      size > receive->capacity) [[unlikely]]
    return false;
  unlink<void>(*receive);
  receive->pattern = label;
  receive->size = size;
  copy_bytes(receive->data, payload, size);
  complete(*receive);
  earn_credit(link, size);
  return true;
}

[[gnu::always_inline]] inline Delivery deliver(Link& link, FrameHeader header, const std::byte* payload,
                                               bool may_defer) noexcept {
  if (header.kind() == FrameKind::eager && deliver_at_once(link.worker, link, header, payload)) [[likely]]
    return Delivery::matched;
  return deliver_any(link, header, payload, may_defer);
}

/// Says that a channel has refused a message only to send it with those that follow. The service thread then comes
/// sooner, in case the sender makes no further call.
inline void note_withheld(Link& link) noexcept { link.worker.commons.caretaker->hasten(); }

/// The buffer of a send that this side has exposed and that awaits its answer, or nothing. It stays valid until the
/// peer's `done` or `clear` is delivered.
[[nodiscard]] std::span<const std::byte> exposed_buffer(Link& link, std::uint64_t send_id) noexcept;

}  // namespace weft::detail
