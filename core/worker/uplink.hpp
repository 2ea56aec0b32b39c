#pragma once

#include <cstddef>
#include <span>

#include "core/base/copy.hpp"
#include "core/worker/connecting.hpp"
#include "core/worker/credit.hpp"
#include "core/worker/inbox.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/worker_core.hpp"

// What a transport may call, with the worker held: the functions here, the last five of
// receiving.hpp, and `reply`, `opened` and `break_link` of connecting.hpp. None of them destroys a channel, and all but
// the last three may send on it.

namespace weft::detail {

/// Hands over a frame of any kind but the private ones. `payload` need only last for the call. With `may_defer`, a
/// message that no receive wants stays with the transport: pass it once this poll has matched a message from the
/// channel, because a receiver that keeps up then never copies twice.
Delivery deliver_any(Link& link, FrameHeader header, const std::byte* payload, bool may_defer) noexcept;

/// The short way for eager frames that each find a receive with room. A burst mostly repeats one header word, and what
/// follows from that word is worked out once. Call `end` after any were delivered.
class EagerRun {
 public:
  [[gnu::always_inline]] EagerRun(Link& link, std::uint64_t word) noexcept
      : link_{link}, size_{FrameHeader{.word = word}.size()} {
    const std::uint32_t id = FrameHeader{.word = word}.space();
    WorkerCore& worker = link.worker;
    Space* space = worker.space_cache[id % worker.space_cache.size()];
    posted_ = &(space->id == id ? space : &worker.no_space)->posted;
  }

  /// Returns false, having delivered nothing, if the frame must go to `deliver_any`.
  [[gnu::always_inline]] bool deliver(std::uint64_t tag, const std::byte* payload) noexcept {
    const Pattern label{.source = &link_, .tag = tag};
    Operation* receive = nullptr;
    if (posted_->oldest_is_fresh() && posted_->oldest_fresh().pattern.accepts(label)) [[likely]] {
      receive = static_cast<Operation*>(&posted_->oldest_fresh());
      if (!receive->takes_whole(size_)) [[unlikely]]
        return false;
      unlink<void>(*receive);
    } else if (posted_ == &link_.worker.active->posted) {
      return store_active(link_, tag, payload, size_);
    } else if (receive = take_indexed(*posted_, label, size_); !receive) {
      return false;
    }
    receive->pattern = label;
    receive->size = size_;
    copy_bytes(receive->data, payload, size_);
    complete(*receive);
    return true;
  }

  [[gnu::always_inline]] void end(unsigned delivered) noexcept {
    link_.traffic.received_messages += delivered;
    link_.traffic.received_bytes += size_ * delivered;
    earn_credit(link_, credit_cost(size_) * delivered);
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  static Operation* take_indexed(PostedQueue& posted, Pattern label, std::size_t size) noexcept;

  Link& link_;
  const std::size_t size_;
  PostedQueue* posted_;
};

/// A run of one.
[[gnu::always_inline]] inline bool deliver_at_once(Link& link, FrameHeader header, const std::byte* payload) noexcept {
  EagerRun run{link, header.word};
  if (!run.deliver(header.tag, payload)) [[unlikely]]
    return false;
  run.end(1);
  return true;
}

[[gnu::always_inline]] inline Delivery deliver(Link& link, FrameHeader header, const std::byte* payload,
                                               bool may_defer) noexcept {
  if (header.kind() == FrameKind::eager && deliver_at_once(link, header, payload)) [[likely]]
    return Delivery::matched;
  return deliver_any(link, header, payload, may_defer);
}

/// Says that a channel has refused a message only to send it with those that follow. The service thread then comes
/// sooner, in case the sender makes no further call.
inline void note_withheld(Link& link) noexcept {
  WorkerCore& worker = link.worker;
  if (worker.withheld_since.load(std::memory_order_relaxed) != never) return;
  worker.withheld_since.store(worker.commons.clock->now(), std::memory_order_relaxed);
  worker.commons.caretaker->hasten();
}

/// The buffer of a send that this side has exposed and that awaits its answer, or nothing. It stays valid until the
/// peer's `done` or `clear` is delivered.
[[nodiscard]] std::span<const std::byte> exposed_buffer(Link& link, std::uint64_t send_id) noexcept;

}  // namespace weft::detail
