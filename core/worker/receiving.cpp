#include "core/worker/receiving.hpp"

#include <algorithm>
#include <new>

#include "core/base/copy.hpp"
#include "core/worker/connecting.hpp"
#include "core/worker/credit.hpp"
#include "core/worker/inbox.hpp"
#include "core/worker/regions.hpp"
#include "core/worker/sending.hpp"
#include "core/worker/timeline.hpp"

namespace weft::detail {
namespace {

std::int64_t credit_in(const Announcement& message) noexcept {
  if (message.form == Announcement::Form::bundle) return static_cast<std::int64_t>(message.size);
  return message.carries_bytes() ? credit_cost(message.size) : 0;
}

/// Copies the next bytes of a message, as far as they fit.
void fill(Operation& receive, const std::byte* bytes, std::size_t size) noexcept {
  if (receive.moved < receive.capacity) {
    const std::size_t fitting = std::min(size, receive.capacity - receive.moved);
    receive.arrangement ? receive.arrangement->unpack(receive.data, receive.moved, {bytes, fitting})
                        : copy_bytes(receive.data + receive.moved, bytes, fitting);
  }
  receive.moved += size;
}

void ask_for_data(Operation& receive) noexcept {
  receive.enter(Stage::cleared);
  send_control(*receive.pattern.source, {FrameHeader::make(FrameKind::clear, 0, receive.remote_id, sizeof(Clearance)),
                                         {receive.id, receive.length}});
}

void turn_away(Link& link, const Announcement& message, Errc why = no_error) noexcept {
  earn_credit(link, credit_in(message));
  if (message.awaits_answer()) answer(link, FrameKind::reject, message.send_id, why);
}

void release(Unexpected& message) noexcept {
  Link& link = *message.label.source;
  if (link.assembly.message == &message) link.assembly.message = nullptr;
  if (link.bundle == &message) link.bundle = nullptr;
  link.held -= credit_in(message.announcement);
  link.worker.blocks.deallocate(&message, Unexpected::footprint(message.announcement));
}

void discard(Space& space, Unexpected& message) noexcept {
  space.arrivals.remove(message);
  turn_away(*message.label.source, message.announcement);
  release(message);
}

/// Finishes a probe or a claim.
void report(Operation& probe, Pattern label, std::size_t size) noexcept {
  probe.pattern = label;
  probe.size = size;
  finish(probe);
}

Delivery malformed(Link& link) noexcept {
  break_link(link, Errc::protocol, "sent bytes that belong to no message");
  return Delivery::broken;
}

/// The receive that so many bytes of `data` are for, or null with the link broken.
Operation* find_cleared(Link& link, std::uint64_t receive_id, std::size_t size) noexcept {
  Operation* const receive = link.worker.operations.find(receive_id);
  if (receive && receive->at() == Stage::cleared && receive->pattern.source == &link &&
      size <= receive->length - receive->moved)
    return receive;
  malformed(link);
  return nullptr;
}

Delivery finish_if_filled(Operation& receive) noexcept {
  if (receive.moved < receive.length) return Delivery::taken;
  finish(receive);
  return Delivery::matched;
}

}  // namespace

void answer(Link& link, FrameKind kind, std::uint32_t send_id, Errc why) noexcept {
  send_control(link, {FrameHeader::make(kind, static_cast<std::uint32_t>(why), send_id, 0)});
}

bool accept(Operation& receive, Pattern label, const Announcement& message, const std::byte* bytes,
            std::size_t available) noexcept {
  Link& link = *label.source;
  receive.pattern = label;
  receive.size = message.size;
  receive.moved = 0;
  receive.length = std::min(message.size, receive.capacity);
  receive.remote_id = message.send_id;

  if (message.carries_bytes()) {
    fill(receive, bytes, available);
    earn_credit(link, credit_cost(message.size));
  }
  if (message.carries_bytes() ? available == message.size : receive.length == 0) {
    if (message.awaits_answer()) answer(link, FrameKind::done, message.send_id);
    finish(receive);
    return true;
  }
  if (link.state != Link::State::open) {
    finish(receive, link.error);
    return true;
  }

  start_transfer(receive, message.carries_bytes() ? Stage::assembling : Stage::pulling);
  if (message.carries_bytes()) {
    link.assembly.receive = &receive;
    return false;
  }
  const Pull pull{&receive, receive.data, receive.length, message.exposure, message.send_id};
  if (message.form != Announcement::Form::exposed || receive.arrangement || !link.channel->pull(pull))
    ask_for_data(receive);
  return false;
}

void accept_stored(Operation& receive, Unexpected& message) noexcept {
  accept(receive, message.label, message.announcement, message.bytes(), message.filled);
  release(message);
}

Unexpected* store(Pattern label, const Announcement& announcement, const std::byte* bytes,
                  std::size_t available) noexcept {
  Link& link = *label.source;
  const std::int64_t cost = credit_in(announcement);
  if (link.held + cost > link.window) {
    break_link(link, Errc::protocol, "sent more than its credit");
    return nullptr;
  }
  Unexpected* message = nullptr;
  try {
    message = new (link.worker.blocks.allocate(Unexpected::footprint(announcement))) Unexpected;
  } catch (const std::bad_alloc&) {
    break_link(link, Errc::peer_failed, "was cut off, as there is no memory for its messages");
    return nullptr;
  }
  link.held += cost;
  message->label = label;
  message->announcement = announcement;
  message->filled = available;
  copy_bytes(message->bytes(), bytes, available);
  if (announcement.carries_bytes() && available < announcement.size) link.assembly.message = message;
  return message;
}

void dispose(Unexpected& message) noexcept {
  earn_credit(*message.label.source, credit_in(message.announcement));
  release(message);
}

Operation& post_receive(WorkerCore& worker, Space& space, Role role, Pattern pattern, void* data, std::size_t capacity,
                        std::shared_ptr<const Arrangement> arrangement) {
  if (!worker.running()) fail(Errc::closed, "cannot receive");
  // A side that only receives must still learn of its source's death.
  if (pattern.source && pattern.source->state == Link::State::idle) request_channel(*pattern.source);
  auto* message = static_cast<Unexpected*>(space.arrivals.find(pattern));

  Operation& receive = worker.operations.take(worker);
  prepare(receive, space, arrangement ? Role::scatter : role, pattern, data, capacity);
  receive.arrangement = std::move(arrangement);
  if (!message) {
    space.posted.add(receive);
    if (const Link* from = pattern.source;
        from && !from->listening && !(space.patient && from->error == Errc::peer_closed))
      withdraw(receive, from->error);
    return receive;
  }
  if (role != Role::probe) space.arrivals.remove(*message);
  if (role == Role::claim) receive.message = message;
  role == Role::receive ? accept_stored(receive, *message)
                        : report(receive, message->label, message->announcement.size);
  return receive;
}

void receive_claimed(Operation& claim, void* data, std::size_t capacity,
                     std::shared_ptr<const Arrangement> arrangement) noexcept {
  prepare(claim, *claim.space, arrangement ? Role::scatter : Role::receive, claim.pattern, data, capacity);
  claim.arrangement = std::move(arrangement);
  if (!claim.message) return finish(claim, Errc::closed);
  accept_stored(claim, *std::exchange(claim.message, nullptr));
}

void reject_claimed(Operation& claim) noexcept {
  Unexpected& message = *std::exchange(claim.message, nullptr);
  turn_away(*message.label.source, message.announcement);
  release(message);
}

void withdraw(Operation& receive, Errc error) noexcept {
  if (!receive.sends()) receive.space->posted.remove(receive);  // A stranded send is in no queue.
  receive.size = receive.moved = 0;
  finish(receive, error);
}

void discard_arrivals(Space& space) noexcept {
  while (!space.arrivals.empty()) discard(space, static_cast<Unexpected&>(*space.arrivals.begin()));
}

void discard_arrivals_from(Space& space, const Link& link) noexcept {
  for (auto next = space.arrivals.begin(); next != space.arrivals.end();) {
    if (Arrived& message = *next++; message.label.source == &link) discard(space, static_cast<Unexpected&>(message));
  }
}

Delivery on_message(Link& link, FrameHeader header, const Announcement& announcement, const std::byte* bytes,
                    std::size_t available, bool may_defer) noexcept {
  if (link.assembly.missing != 0) return malformed(link);
  const Pattern label{.source = &link, .tag = header.tag};
  WorkerCore& worker = link.worker;
  Space* space = link.parting == Link::Parting::no ? worker.find_space(header.space()) : nullptr;
  const bool active = space == worker.active;
  if (active ? !is_well_formed(ActiveTag::of(label.tag), announcement)
             : space == worker.puts && !expect_put(link, label.tag, announcement.size))
    return malformed(link);
  auto* receive = space ? static_cast<Operation*>(space->posted.find(label)) : nullptr;
  // An offer has no bytes to copy twice, and what is behind it may be urgent.
  if (!receive && may_defer && announcement.carries_bytes() && !active) return Delivery::deferred;
  ++link.traffic.received_messages;
  link.traffic.received_bytes += announcement.size;
  if (worker.timeline)
    worker.timeline->note_arrived(link, label.tag - (space ? space->tag_offset : 0), announcement.size);
  if (announcement.carries_bytes()) link.assembly.missing = announcement.size - available;

  for (; receive; receive = static_cast<Operation*>(space->posted.find(label))) {
    if (receive->role == Role::claim && !(receive->message = store(label, announcement, bytes, available)))
      return Delivery::broken;
    space->posted.remove(*receive);
    if (receive->receives())
      return accept(*receive, label, announcement, bytes, available) ? Delivery::matched : Delivery::taken;
    const bool claimed = receive->role == Role::claim;
    report(*receive, label, announcement.size);
    if (claimed) return Delivery::matched;
  }

  if (!space || space->retired || !worker.running()) {
    turn_away(link, announcement, space == worker.replies ? Errc::declined : no_error);
    return Delivery::taken;
  }
  Unexpected* message = store(label, announcement, bytes, available);
  if (!message) return Delivery::broken;
  space->arrivals.add(*message);
  if (active) on_active(*message);
  return Delivery::taken;
}

Delivery on_more(Link& link, const std::byte* bytes, std::size_t size) noexcept {
  auto& assembly = link.assembly;
  if (size > assembly.missing) return malformed(link);
  assembly.missing -= size;
  if (assembly.receive) {
    fill(*assembly.receive, bytes, size);
  } else if (assembly.message) {
    copy_bytes(assembly.message->bytes() + assembly.message->filled, bytes, size);
    assembly.message->filled += size;
  }
  if (assembly.missing != 0) return Delivery::taken;
  assembly.message = nullptr;
  if (!assembly.receive) return Delivery::taken;
  finish(*std::exchange(assembly.receive, nullptr));
  return Delivery::matched;
}

std::byte* place_for_data(Link& link, std::uint64_t receive_id, std::size_t size) noexcept {
  Operation* const receive = find_cleared(link, receive_id, size);
  if (!receive) return nullptr;
  if (!receive->arrangement) return receive->data + receive->moved;
  if (link.bounce.size() <= size) link.bounce.resize(size + 1);
  return link.bounce.data();
}

Delivery on_data_placed(Link& link, std::uint64_t receive_id, std::size_t size) noexcept {
  Operation& receive = *link.worker.operations.find(receive_id);
  receive.arrangement ? fill(receive, link.bounce.data(), size) : void(receive.moved += size);
  if (receive.arrangement && receive.moved == receive.length) link.bounce = std::vector<std::byte>{};
  return finish_if_filled(receive);
}

Delivery on_data(Link& link, std::uint64_t receive_id, const std::byte* bytes, std::size_t size) noexcept {
  Operation* const receive = find_cleared(link, receive_id, size);
  if (!receive) return Delivery::broken;
  fill(*receive, bytes, size);
  return finish_if_filled(*receive);
}

void on_cancel(Link& link, std::uint32_t space_id, std::uint64_t send_id) noexcept {
  Space* space = link.worker.find_space(space_id);
  if (!space) return;
  for (Arrived& arrived : space->arrivals) {
    auto& message = static_cast<Unexpected&>(arrived);
    if (message.label.source == &link && message.announcement.awaits_answer() &&
        message.announcement.send_id == send_id)
      return discard(*space, message);
  }
}

void pull_finished(Operation& receive) noexcept {
  answer(*receive.pattern.source, FrameKind::done, receive.remote_id);
  finish(receive);
}

void pull_abandoned(Operation& receive) noexcept { ask_for_data(receive); }

}  // namespace weft::detail
