// The public calls of active messages.

#include <fmt/core.h>

#include <weft/worker.hpp>

#include "core/group/handles.hpp"
#include "core/worker/calling.hpp"
#include "core/worker/inbox.hpp"
#include "core/worker/replies.hpp"
#include "core/worker/sleeping.hpp"

namespace weft {
namespace {

using namespace detail;

void check_message(ConstBuffer header, ConstBuffer payload) {
  check_buffer(header, "the header");
  check_buffer(payload, "the payload");
  if (header.size > max_header_bytes)
    fail(Errc::invalid_argument, fmt::format("a header has at most {} bytes, not {}", max_header_bytes, header.size));
}

[[gnu::noinline]] Request::Handle invoke_the_long_way(Route* route, Handler handler, ConstBuffer header,
                                                      ConstBuffer payload) {
  check_message(header, payload);
  const Hold hold{*route->worker};
  return to_handle(post_active(*route->link, handler, header, payload), *route->worker);
}

/// Sets a handler. The old one may be running, so it ends with the next turn of callbacks.
template <class Argument, class Place>
void replace(WorkerCore& worker, std::unique_ptr<Responder<Argument>> responder, Place place) {
  std::unique_ptr<Responder<Argument>> old;
  const Hold hold{worker};
  if (!worker.running()) fail(Errc::closed, "cannot set a handler");
  worker.has_had_user_code = true;
  worker.handler_changes.fetch_add(1, std::memory_order_relaxed);
  old = std::exchange(place(), std::move(responder));
  if (old && worker.dispatcher) worker.replaced_handlers.push_back(std::move(old));
}

}  // namespace

Request::Handle Endpoint::post_active(Route* route, Handler handler, ConstBuffer header, ConstBuffer payload) {
  ThreadRecord& me = *ThreadRecord::cached;
  if (route->worker->gate.knock(me) && (likely(payload.data != nullptr) || payload.size == 0) &&
      (header.size == 0 || (header.data && header.size <= max_header_bytes)) &&
      invoke_at_once(*route->link, {handler, header.size}, header, payload)) [[likely]]
    return Gate::leave(me, done_at(*route->worker));
  Gate::leave(me);
  return invoke_the_long_way(route, handler, header, payload);
}

Request Endpoint::post_call(Handler handler, ConstBuffer header, ConstBuffer payload, Buffer reply,
                            Sizer* sizer) const {
  check_message(header, payload);
  check_buffer(reply, "the reply buffer");
  const Hold hold{*route_->worker};
  return Request{to_handle(&detail::post_call(*route_->link, handler, header, payload, reply, sizer))};
}

WorkerCore& ActiveMessage::worker() const {
  if (!contents_.active) fail(Errc::invalid_argument, "the message has been moved from");
  return *contents_.active->worker;
}

Endpoint ActiveMessage::from() const {
  static_cast<void>(worker());
  return Endpoint{&contents_.active->pattern.source->home};
}

Request ActiveMessage::receive(Buffer buffer) {
  check_buffer(buffer, "the receive buffer");
  const Hold hold{worker()};
  return Request{to_handle(&receive_active(*contents_.active, buffer, {contents_.payload, size()}))};
}

Request ActiveMessage::answer(ConstBuffer data, bool copied) {
  check_buffer(data, "the reply");
  const Hold hold{worker()};
  if (!awaits_reply()) fail(Errc::invalid_argument, "the message is no call, or has had its reply");
  Operation* const send = post_reply(*contents_.active->pattern.source, contents_.call, data, copied);
  contents_.call = 0;
  return Request{to_handle(send, worker())};
}

void ActiveMessage::reply(ConstBuffer data) { answer(data, true).detach(); }

Request ActiveMessage::reply_from(ConstBuffer data) { return answer(data, false); }

void ActiveMessage::keep() const noexcept {
  const Hold hold{*contents_.active->worker};
  ++contents_.active->moved;
}

void ActiveMessage::drop() const noexcept {
  Operation& active = *contents_.active;
  if (active.worker->forked()) return;
  const Hold hold{*active.worker};
  if (awaits_reply()) send_outcome(*active.pattern.source, contents_.call, Errc::declined);
  if (contents_.owned) release_active(active);
}

void ActiveMessage::reject_header(std::size_t expected_bytes) const {
  fail(Errc::invalid_argument, fmt::format("the header has {} bytes, not {}", header().size(), expected_bytes));
}

void ActiveMessage::reject_payload() const {
  fail(Errc::invalid_argument,
       fmt::format("a payload of {} bytes is not read in place, as it is longer than {}: receive it", size(),
                   max_inline_bytes));
}

void Worker::set_handler(Handler handler, std::unique_ptr<Responder<ActiveMessage>> responder) const {
  auto& handlers = core().handlers;
  replace(core(), std::move(responder), [&]() -> auto& {
    const auto index = static_cast<std::size_t>(handler);
    if (index >= handlers.size()) handlers.resize(index + 1);
    return handlers[index];
  });
}

void Worker::set_failure_handler(std::unique_ptr<Responder<const PeerFailure>> responder) const {
  WorkerCore& worker = core();
  replace(worker, std::move(responder), [&]() -> auto& {
    for (auto& [place, link] : worker.links) {
      if (link.state == Link::State::down) list_as_calling(link);
    }
    return worker.failure_handler;
  });
}

}  // namespace weft
