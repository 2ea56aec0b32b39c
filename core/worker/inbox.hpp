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

/// No message has it, as its header would be too long.
inline constexpr std::uint64_t bundle_tag = ActiveTag{.header_bytes = 0xfff}.word();

/// What precedes each message of a bundle.
struct alignas(16) Bundled {
  std::uint64_t tag;
  std::size_t size;

  static constexpr std::size_t footprint(std::size_t size) noexcept { return sizeof(Bundled) + ((size + 15) & ~15UL); }
  [[nodiscard]] std::byte* bytes() noexcept { return reinterpret_cast<std::byte*>(this + 1); }
};

/// The short way in, for a frame of an `EagerRun`. Returns false, having done nothing, if it must go to `deliver_any`.
[[nodiscard]] bool store_active(Link& link, std::uint64_t tag, const std::byte* bytes, std::size_t size) noexcept;

[[nodiscard]] bool is_well_formed(ActiveTag tag, const Announcement& message) noexcept;

/// Call when a message has joined the space's arrivals.
void on_active(Unexpected& message) noexcept;

void list_as_calling(Link& link) noexcept;

/// What is next for user code. At most one is not null.
struct Caller {
  Operation* message = nullptr;  ///< Its role is `active`, and `moved` counts its holders, from 1.
  Link* lost = nullptr;
};
[[nodiscard]] Caller next_caller(WorkerCore& worker);

/// Receives the payload of a message from `next_caller`. A short one is in `arrived`.
Operation& receive_active(Operation& active, Buffer buffer, ConstBuffer arrived);

void report_no_handler(Link& link, ActiveTag tag) noexcept;

/// Rejects the offer, unless it has been answered.
void turn_down(Unexpected& message, Errc why) noexcept;

/// Lets go of a message from `next_caller`. The last holder frees it.
void release_active(Operation& active) noexcept;

/// Drops what a link that is down still has for user code, but for its arrivals.
void clear_inbox(Link& link) noexcept;

}  // namespace weft::detail
