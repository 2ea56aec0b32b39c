#include "core/worker/inbox.hpp"

#include <algorithm>

#include "core/base/copy.hpp"
#include "core/os/check.hpp"
#include "core/worker/composite.hpp"
#include "core/worker/credit.hpp"
#include "core/worker/replies.hpp"
#include "core/worker/sending.hpp"

namespace weft::detail {
namespace {

using Form = Announcement::Form;

// A bundle spares its messages a block, a place in the queue and a hold each. It is small, as one message may be all
// that it gets, and has credit only for that.
constexpr std::size_t bundle_bytes = 1024 - sizeof(Unexpected);
constexpr std::size_t longest_bundled_bytes = 128;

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
  report_no_handler(*message.label.source, ActiveTag::of(message.label.tag));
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
    if (message->announcement.form == Form::bundle) [[likely]] {
      if (link.bundle == message) link.bundle = nullptr;
      worker.active->arrivals.remove(*message);
      return message;
    }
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

[[gnu::always_inline]] inline bool add_to_bundle(Link& link, std::uint64_t tag, const std::byte* bytes,
                                                 std::size_t size) noexcept {
  Unexpected& bundle = *link.bundle;
  auto* const entry = new (bundle.bytes() + bundle.filled) Bundled{tag, size};
  bundle.filled += Bundled::footprint(size);
  bundle.announcement.size += static_cast<std::size_t>(credit_cost(size));
  link.held += credit_cost(size);
  link.until_return += credit_cost(size);  // The run will count it as earned.
  copy_bytes(entry->bytes(), bytes, size);
  return true;
}

[[gnu::noinline]] bool start_bundle(Link& link, std::uint64_t tag, const std::byte* bytes, std::size_t size) noexcept {
  if (!link.listening) return false;
  link.bundle = store({&link, bundle_tag}, {.form = Form::bundle, .preamble = bundle_bytes}, nullptr, 0);
  if (!link.bundle) return false;
  link.worker.active->arrivals.add(*link.bundle);
  list_as_calling(link);
  return add_to_bundle(link, tag, bytes, size);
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
  if (size > longest_bundled_bytes || !ActiveTag::fits_short(tag, size) || link.held + credit_cost(size) > link.window)
      [[unlikely]]
    return false;
  if (!link.bundle || link.bundle->filled + Bundled::footprint(size) > bundle_bytes) [[unlikely]]
    return start_bundle(link, tag, bytes, size);
  return add_to_bundle(link, tag, bytes, size);
}

void on_active(Unexpected& message) noexcept {
  Link& link = *message.label.source;
  link.bundle = nullptr;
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
      active.moved = 1;
      active.length = 0;
      active.enter(Stage::finished);
      if (worker.active->arrivals.empty() && link.state == Link::State::open) unlist(link);
      return {.message = &active};
    }
    unlist(link);
    if (link.state == Link::State::down && is_news(link)) return {.lost = &link};
  }
  return {};
}

Operation& receive_active(Operation& active, Buffer buffer, ConstBuffer arrived) {
  WorkerCore& worker = *active.worker;
  Announcement& announcement = active.message->announcement;
  const bool is_long = arrived.size > max_inline_bytes;
  if (!worker.running()) fail(Errc::closed, "cannot receive");
  if (is_long && announcement.answered) fail(Errc::invalid_argument, "the payload has already been received");
  Operation& receive = worker.operations.take(worker);
  prepare(receive, *worker.active, Role::receive, active.pattern, buffer.data, buffer.size);
  if (is_long) {
    announcement.answered = true;
    accept(receive, active.pattern, announcement, nullptr, 0);
  } else {
    receive.size = arrived.size;
    copy_bytes(buffer.data, arrived.data, std::min(arrived.size, buffer.size));
    finish(receive);
  }
  return receive;
}

void report_no_handler(Link& link, ActiveTag tag) noexcept {
  ++link.traffic.refused;
  // Unless it is a call, the sender took the handler for granted, as an earlier Worker of this index had it.
  send_outcome(link, tag.call, Errc::no_handler);
}

void turn_down(Unexpected& message, Errc why) noexcept {
  Announcement& announcement = message.announcement;
  if (announcement.awaits_answer() && !std::exchange(announcement.answered, true))
    answer(*message.label.source, FrameKind::reject, announcement.send_id, why);
}

void release_active(Operation& active) noexcept {
  if (--active.moved != 0) return;
  Unexpected& message = *std::exchange(active.message, nullptr);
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
