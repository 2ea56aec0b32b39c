#include "core/worker/inbox.hpp"

#include <algorithm>

#include "core/base/copy.hpp"
#include "core/os/check.hpp"
#include "core/worker/composite.hpp"
#include "core/worker/replies.hpp"
#include "core/worker/sending.hpp"

namespace weft::detail {
namespace {

using Form = Announcement::Form;

class FetchObserver final : public Observer {
  void finished(Operation& fetch) noexcept override { list_as_calling(*fetch.pattern.source); }
};

FetchObserver fetch_observer;

void unlist(Link& link) noexcept {
  if (std::exchange(link.calling, false)) unlink<Calling>(link);
}

/// Tells a sender that waits for it that the message has a handler.
void acknowledge(Unexpected& message) noexcept {
  if (message.announcement.form != Form::whole) return;
  answer(*message.label.source, FrameKind::done, message.announcement.send_id);
  message.announcement.form = Form::eager;
}

void refuse(Unexpected& message) noexcept {
  Link& link = *message.label.source;
  ++link.traffic.refused;
  // The sender took the handler for granted, as an earlier Worker of this index had it.
  if (!message.announcement.awaits_answer()) send_outcome(link, forget_handlers, Errc::no_handler);
  turn_down(message, Errc::no_handler);
  dispose(message);
}

Unexpected& fetched_by(const Operation& fetch) noexcept { return reinterpret_cast<Unexpected*>(fetch.data)[-1]; }

/// Gets the bytes of a short message that came in pieces or with no credit. The link's later messages wait for it.
void start_fetch(Unexpected& message) {
  Link& link = *message.label.source;
  WorkerCore& worker = link.worker;
  const std::size_t size = message.announcement.size;
  const Announcement kept{.size = size, .form = Form::bare, .answered = true, .preamble = std::uint16_t(size)};
  auto* const copy = new (worker.blocks.allocate(Unexpected::footprint(kept))) Unexpected;
  copy->label = message.label;
  copy->announcement = kept;
  worker.active->arrivals.remove(message);
  link.fetch = &worker.operations.take_free();
  prepare(*link.fetch, *worker.active, Role::receive, message.label, copy->bytes(), size);
  accept_stored(*link.fetch, message);
  if (link.fetch->at() != Stage::finished) link.fetch->observer = &fetch_observer;
}

/// Returns what a finished fetch has brought, or null if it failed.
Unexpected* end_fetch(Link& link) noexcept {
  Operation& fetch = *std::exchange(link.fetch, nullptr);
  Unexpected& copy = fetched_by(fetch);
  const bool failed = fetch.error != no_error;
  recycle(fetch);
  if (!failed) return &copy;
  dispose(copy);
  return nullptr;
}

[[gnu::always_inline]] inline Unexpected* next_from(Link& link) {
  WorkerCore& worker = link.worker;
  for (;;) {
    worker.operations.reserve(worker);
    if (link.fetch) [[unlikely]] {
      if (link.fetch->at() != Stage::finished) return nullptr;
      Unexpected* const copy = end_fetch(link);
      if (copy && find_handler(worker, ActiveTag::of(copy->label.tag).handler)) return copy;
      if (copy) refuse(*copy);
      continue;
    }
    auto* const message = static_cast<Unexpected*>(worker.active->arrivals.find({&link, any_tag.value}));
    if (!message) return nullptr;
    const ActiveTag tag = ActiveTag::of(message->label.tag);
    const bool handled = find_handler(worker, tag.handler);
    if (handled && !tag.is_long &&
        (!message->announcement.carries_bytes() || message->filled < message->announcement.size)) [[unlikely]] {
      start_fetch(*message);
      continue;
    }
    worker.active->arrivals.remove(*message);
    if (handled) [[likely]] {
      acknowledge(*message);
      return message;
    }
    refuse(*message);
  }
}

/// Whether this is the moment to tell of the link's peer. It is so for only one link of each.
bool is_news(Link& link) {
  WorkerCore& worker = link.worker;
  const bool asked_for = link.parting != Link::Parting::no || link.error == Errc::closed ||
                         (link.error == Errc::peer_closed && !is_guest(link.peer));
  if (!worker.failure_handler || asked_for) return false;
  for (auto& [place, other] : entries_of(worker.links, link.peer)) {
    if (other.calling || other.state == Link::State::stopping) return false;
  }
  return worker.lost_peers.insert(link.peer).second;
}

}  // namespace

bool is_well_formed(ActiveTag tag, const Announcement& message) noexcept {
  if (tag.header_bytes > max_header_bytes) return false;
  if (tag.is_long)
    return !message.carries_bytes() && message.preamble == tag.header_bytes && message.size > max_inline_bytes;
  return message.size - tag.header_bytes <= max_inline_bytes;
}

bool store_active(Link& link, std::uint64_t tag, const std::byte* bytes, std::size_t size) noexcept {
  const Announcement announcement{.size = size};
  if (!link.listening || !is_well_formed(ActiveTag::of(tag), announcement)) [[unlikely]]
    return false;
  Unexpected* const message = store({&link, tag}, announcement, bytes, size);
  if (!message) [[unlikely]]
    return false;
  link.worker.active->arrivals.add(*message);
  link.until_return += credit_cost(size);  // The run will count it as earned.
  if (!link.calling) list_as_calling(link);
  return true;
}

void on_active(Unexpected& message) noexcept {
  Link& link = *message.label.source;
  if (find_handler(link.worker, ActiveTag::of(message.label.tag).handler)) acknowledge(message);
  list_as_calling(link);
}

void list_as_calling(Link& link) noexcept {
  if (std::exchange(link.calling, true)) return;
  link.worker.calling.push_back(link);
  link.worker.raise(UserWork::callbacks);
}

Caller next_caller(WorkerCore& worker) {
  while (!is_empty(worker.calling)) {
    Link& link = worker.calling.front();
    if (Unexpected* const message = next_from(link)) [[likely]] {
      Operation& active = worker.operations.take_free();
      active.role = Role::active;
      active.space = worker.active;
      active.pattern = message->label;
      active.message = message;
      active.enter(Stage::finished);
      return {.message = &active};
    }
    unlist(link);
    if (link.state == Link::State::down && is_news(link)) return {.lost = &link};
  }
  return {};
}

Operation& receive_active(Operation& active, Buffer buffer) {
  WorkerCore& worker = *active.worker;
  Unexpected& message = *active.message;
  Announcement& announcement = message.announcement;
  const ActiveTag tag = ActiveTag::of(message.label.tag);
  if (!worker.running()) fail(Errc::closed, "cannot receive");
  if (tag.is_long && announcement.answered) fail(Errc::invalid_argument, "the payload has already been received");
  Operation& receive = worker.operations.take(worker);
  prepare(receive, *worker.active, Role::receive, message.label, buffer.data, buffer.size);
  if (tag.is_long) {
    announcement.answered = true;
    accept(receive, message.label, announcement, nullptr, 0);
  } else {
    receive.size = announcement.size - tag.header_bytes;
    copy_bytes(buffer.data, message.bytes(), std::min(receive.size, buffer.size));
    finish(receive);
  }
  return receive;
}

void turn_down(Unexpected& message, Errc why) noexcept {
  Link& link = *message.label.source;
  Announcement& announcement = message.announcement;
  if (announcement.awaits_answer() && !std::exchange(announcement.answered, true))
    answer(link, FrameKind::reject, announcement.send_id, why);
  if (ActiveTag tag = ActiveTag::of(message.label.tag); tag.call != 0) {
    send_outcome(link, std::exchange(tag.call, 0), why);
    message.label.tag = tag.word();
  }
}

void release_active(Operation& active) noexcept {
  Unexpected& message = *std::exchange(active.message, nullptr);
  if (message.announcement.awaits_answer() || ActiveTag::of(message.label.tag).call != 0) [[unlikely]]
    turn_down(message, Errc::declined);
  dispose(message);
  active.worker->operations.give_back(active);
}

void clear_inbox(Link& link) noexcept {
  unlist(link);
  if (!link.fetch) return;
  if (Unexpected* const copy = end_fetch(link)) dispose(*copy);
}

}  // namespace weft::detail
