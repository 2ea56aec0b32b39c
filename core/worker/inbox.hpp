#pragma once

#include "core/worker/active_tag.hpp"
#include "core/worker/receiving.hpp"

// The receiver's side of active messages. They are the unexpected messages of one space, and hold their credit until
// their handler has let go of them. A link is listed in `WorkerCore::calling` while it may have something for user
// code: a message, or after the last of those the news of its failure.

namespace weft::detail {

[[nodiscard]] inline Responder<ActiveMessage>* find_handler(const WorkerCore& worker, Handler handler) noexcept {
  const auto index = static_cast<std::size_t>(handler);
  return index < worker.handlers.size() ? worker.handlers[index].get() : nullptr;
}

/// The short way in, for a frame of an `EagerRun`. Returns false, having done nothing, if it must go to `deliver_any`.
[[nodiscard]] bool store_active(Link& link, std::uint64_t tag, const std::byte* bytes, std::size_t size) noexcept;

[[nodiscard]] bool is_well_formed(ActiveTag tag, const Announcement& message) noexcept;

/// Call when a message has joined the space's arrivals.
void on_active(Unexpected& message) noexcept;

void list_as_calling(Link& link) noexcept;

/// What is next for user code. At most one is not null.
struct Caller {
  Operation* message = nullptr;  ///< Its role is `active`, and it has a handler.
  Link* lost = nullptr;
};
[[nodiscard]] Caller next_caller(WorkerCore& worker);

/// Receives the payload of a message from `next_caller`.
Operation& receive_active(Operation& active, Buffer buffer);

/// Tells the sender what it still waits to hear.
void turn_down(Unexpected& message, Errc why) noexcept;

/// Frees a message from `next_caller`.
void release_active(Operation& active) noexcept;

/// Drops what a link that is down still has for user code, but for its arrivals.
void clear_inbox(Link& link) noexcept;

}  // namespace weft::detail
