#include "core/worker/calling.hpp"

#include "core/base/copy.hpp"
#include "core/os/check.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/replies.hpp"

namespace weft::detail {
namespace {

/// A send with a copy of its own of two buffers. That is its message, or its preamble if it is given other `data`.
Operation& make_staged_send(const Route& route, Role role, ConstBuffer first, ConstBuffer second, std::uint64_t tag,
                            std::optional<ConstBuffer> data = {}) {
  WorkerCore& worker = *route.worker;
  check_can_send(route);
  const std::size_t size = first.size + second.size;
  auto* const copy = static_cast<std::byte*>(worker.blocks.allocate(size + 1));
  copy_bytes(copy, first.data, first.size);
  copy_bytes(copy + first.size, second.data, second.size);
  const ConstBuffer message = data.value_or(ConstBuffer{copy, size});
  Operation& send = make_send(route, role, message.data, message.size, tag);
  send.staged = copy;
  send.capacity = size;
  return send;
}

}  // namespace

Operation* post_active(Link& link, Handler handler, ConstBuffer header, ConstBuffer payload, std::uint32_t call) {
  const ActiveTag tag{handler, header.size, payload.size > max_inline_bytes, call};
  if (invoke_at_once(link, tag, header, payload)) return nullptr;
  const Route route = link.worker.own_route(link, *link.worker.active);
  if (tag.is_long) return start_send(make_staged_send(route, Role::synchronous_send, header, {}, tag.word(), payload));
  const Role role = call != 0 || link.knows(handler) ? Role::send : Role::synchronous_send;
  return start_send(make_staged_send(route, role, payload, header, tag.word()));
}

Operation& post_call(Link& link, Handler handler, ConstBuffer header, ConstBuffer payload, Buffer reply, Sizer* sizer) {
  WorkerCore& worker = link.worker;
  const std::uint32_t call = next_reply_tag(link);
  Operation& receive =
      sizer ? post_sized_receive(worker, *worker.replies, {&link, call}, *sizer)
            : post_receive(worker, *worker.replies, Role::receive, {&link, call}, reply.data, reply.size);
  if (receive.at() == Stage::finished) return receive;
  try {
    Operation* const send = post_active(link, handler, header, payload, call);
    // A handler may well answer without taking the payload.
    return send ? Composite::launch<Join>(worker, *worker.replies, std::array{send, &receive}, Errc::declined)
                : receive;
  } catch (const std::bad_alloc&) {
    cancel(receive);
    detach(receive);
    throw;
  }
}

Operation* post_reply(Link& link, std::uint32_t call, ConstBuffer data, bool copied) {
  const Route route = link.worker.own_route(link, *link.worker.replies);
  if (send_at_once(route, data.data, data.size, call)) return nullptr;
  return copied ? start_send(make_staged_send(route, Role::send, data, {}, call))
                : post_send(route, Role::send, data.data, data.size, call);
}

}  // namespace weft::detail
