// The public calls of active messages.

#include <fmt/core.h>

#include <weft/worker.hpp>

#include "core/group/handles.hpp"
#include "core/worker/calling.hpp"
#include "core/worker/inbox.hpp"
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

Operation& active_of(Request::Handle handle) {
  if (handle == Request::empty_handle) fail(Errc::invalid_argument, "the message has been moved from");
  return *to_operation(handle);
}

Request answer_call(Request::Handle handle, bool& awaits_reply, ConstBuffer data, bool copied) {
  Operation& active = active_of(handle);
  if (!awaits_reply) fail(Errc::invalid_argument, "the message is no call, or has had its reply");
  check_buffer(data, "the reply");
  const Hold hold{*active.worker};
  Operation* const send = post_reply(active, data, copied);
  awaits_reply = false;
  return Request{to_handle(send, *active.worker)};
}

/// Sets a handler. The old one may be running, so it ends with the next turn of callbacks.
template <class Argument, class Place>
void replace(WorkerCore& worker, std::unique_ptr<Responder<Argument>> responder, Place place) {
  std::unique_ptr<Responder<Argument>> old;
  const Hold hold{worker};
  if (!worker.running()) fail(Errc::closed, "cannot set a handler");
  worker.has_had_user_code = true;
  old = std::exchange(place(), std::move(responder));
  if (old && worker.dispatcher) worker.replaced_handlers.push_back(std::move(old));
}

}  // namespace

Request::Handle Endpoint::post_active(Route* route, Handler handler, ConstBuffer header, ConstBuffer payload) {
  ThreadRecord& me = *ThreadRecord::cached;
  if (route->worker->gate.knock(me) && header.size == 0 && (likely(payload.data != nullptr) || payload.size == 0) &&
      invoke_at_once(*route->link, handler, payload)) [[likely]]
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

Endpoint ActiveMessage::from() const { return Endpoint{&active_of(handle_).pattern.source->home}; }

WorkerCore& ActiveMessage::worker() const { return *active_of(handle_).worker; }

Request ActiveMessage::receive(Buffer buffer) {
  check_buffer(buffer, "the receive buffer");
  const Hold hold{worker()};
  return Request{to_handle(&receive_active(active_of(handle_), buffer))};
}

void ActiveMessage::reply(ConstBuffer data) { answer_call(handle_, contents_.awaits_reply, data, true).detach(); }

Request ActiveMessage::reply_from(ConstBuffer data) {
  return answer_call(handle_, contents_.awaits_reply, data, false);
}

void ActiveMessage::drop(Request::Handle handle) noexcept {
  Operation& active = *to_operation(handle);
  if (active.worker->forked()) return;
  const Hold hold{*active.worker};
  release_active(active);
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
