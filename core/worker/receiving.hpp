#pragma once

#include <cstddef>
#include <cstdint>

#include "core/worker/worker_core.hpp"

// The receiver's side of the protocol: a message meets a receive, in either order, and its bytes are fetched.

namespace weft::detail {

[[gnu::always_inline]] inline void prepare(Operation& operation, Space& space, Role role, Pattern pattern, void* data,
                                           std::size_t capacity) noexcept {
  operation.pattern = pattern;
  operation.data = static_cast<std::byte*>(data);
  operation.capacity = capacity;
  operation.space = &space;
  operation.role = role;
  operation.enter(Stage::posted);
}

/// Whether a receive can simply be queued. `from` is null for any source.
[[gnu::always_inline]] inline bool can_post_at_once(const WorkerCore& worker, const Space& space,
                                                    const Route* from) noexcept {
  return (likely(from != nullptr) ? from->space == &space && from->link->listening : worker.running()) &&
         space.arrivals.empty() && worker.operations.has_free();
}

[[gnu::always_inline]] inline Operation& post_at_once(WorkerCore& worker, Space& space, Pattern pattern, void* data,
                                                      std::size_t capacity) noexcept {
  Operation& receive = worker.operations.take_free();
  space.posted.add(receive);
  prepare(receive, space, Role::receive, pattern, data, capacity);
  return receive;
}

/// Posts a receive, probe or claim. It may have finished on return.
Operation& post_receive(WorkerCore& worker, Space& space, Role role, Pattern pattern, void* data, std::size_t capacity,
                        std::shared_ptr<const Arrangement> arrangement = {});

/// Turns a finished claim into the receive of its message.
void receive_claimed(Operation& claim, void* data, std::size_t capacity,
                     std::shared_ptr<const Arrangement> arrangement = {}) noexcept;

/// Drops the message of a finished claim, and tells its sender if that waits. Receiving it then fails.
void reject_claimed(Operation& claim) noexcept;

/// Fails an operation whose stage is `posted`.
void withdraw(Operation& receive, Errc error) noexcept;

/// Drops every unexpected message, and tells the senders that wait.
void discard_arrivals(Space& space) noexcept;
void discard_arrivals_from(Space& space, const Link& link) noexcept;

/// Answers an offer.
void answer(Link& link, FrameKind kind, std::uint32_t send_id, Errc why = no_error) noexcept;

/// Starts a receive on the message that it has matched. Returns whether that has finished it.
bool accept(Operation& receive, Pattern label, const Announcement& message, const std::byte* bytes,
            std::size_t available) noexcept;

/// The same, and frees the message, which is in no queue.
void accept_stored(Operation& receive, Unexpected& message) noexcept;

/// Keeps a message. Returns null, with the link broken, if the peer has overspent or memory has run out.
[[nodiscard]] Unexpected* store(Pattern label, const Announcement& announcement, const std::byte* bytes,
                                std::size_t available) noexcept;

/// Frees a message that is in no queue and needs no answer, and earns its credit.
void dispose(Unexpected& message) noexcept;

/// What became of a frame.
enum class Delivery : std::uint8_t {
  matched,   ///< It completed a receive.
  taken,     ///< It was handled in another way.
  deferred,  ///< No receive wants it yet. Deliver it again at the next poll.
  broken,    ///< The link has failed. Deliver nothing more.
};

/// A message has started, and `bytes` are the first `available` of it.
Delivery on_message(Link& link, FrameHeader header, const Announcement& announcement, const std::byte* bytes,
                    std::size_t available, bool may_defer) noexcept;
Delivery on_more(Link& link, const std::byte* bytes, std::size_t size) noexcept;
Delivery on_data(Link& link, std::uint64_t receive_id, const std::byte* bytes, std::size_t size) noexcept;
void on_cancel(Link& link, std::uint32_t space_id, std::uint64_t send_id) noexcept;

/// `on_data` in two steps, for a transport that writes the payload itself. The first returns where it belongs, or null
/// with the link broken. That memory is the channel's until the second, or until it has stopped.
[[nodiscard]] std::byte* place_for_data(Link& link, std::uint64_t receive_id, std::size_t size) noexcept;
Delivery on_data_placed(Link& link, std::uint64_t receive_id, std::size_t size) noexcept;

/// The end of `Channel::pull`.
void pull_finished(Operation& receive) noexcept;
void pull_abandoned(Operation& receive) noexcept;

/// The end of `Channel::access`.
inline void access_finished(Operation& access) noexcept { finish(access); }

}  // namespace weft::detail
