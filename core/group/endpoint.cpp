#include <weft/endpoint.hpp>

#include "core/group/handles.hpp"
#include "core/worker/connecting.hpp"
#include "core/worker/sending.hpp"
#include "core/worker/sleeping.hpp"

namespace weft {
namespace {

using namespace detail;

[[gnu::noinline]] Request::Handle post_the_long_way(Route* route, const void* data, std::size_t size, Tag tag,
                                                    Role role) {
  if (tag == any_tag) fail(Errc::invalid_argument, "a message cannot be sent with any_tag");
  if (!data && size != 0) fail(Errc::invalid_argument, "the send buffer is null");
  if (size > PTRDIFF_MAX) fail(Errc::invalid_argument, "no buffer has that many bytes: was the size negative?");
  const Hold hold{*route->worker};
  if (role == Role::send && send_at_once(*route, data, size, tag.value)) return Request::done_handle;
  Operation* send = post_send(*route, role, data, size, tag.value);
  return send ? to_handle(send) : Request::done_handle;
}

}  // namespace

Request::Handle Endpoint::post(Route* route, const void* data, std::size_t size, Tag tag) {
  ThreadRecord& me = *ThreadRecord::cached;
  if (route->worker->gate.knock(me) && (likely(data != nullptr) || size == 0) && tag != any_tag &&
      send_at_once(*route, data, size, tag.value)) [[likely]]
    return Gate::leave(me, Request::done_handle);
  Gate::leave(me);
  return post_the_long_way(route, data, size, tag, Role::send);
}

Request::Handle Endpoint::post_synchronous(Route* route, const void* data, std::size_t size, Tag tag) {
  return post_the_long_way(route, data, size, tag, Role::synchronous_send);
}

int Endpoint::rank() const noexcept { return route_->rank; }

int Endpoint::worker() const noexcept { return route_->link->remote_worker; }

std::string_view Endpoint::transport() const {
  const Hold hold{*route_->worker};
  return route_->link->state == Link::State::open ? transport_name(*route_->link) : std::string_view{};
}

}  // namespace weft
