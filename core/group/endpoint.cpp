#include <weft/endpoint.hpp>

#include "core/group/handles.hpp"
#include "core/worker/connecting.hpp"
#include "core/worker/sending.hpp"
#include "core/worker/sleeping.hpp"

namespace weft {
namespace {

using namespace detail;

void check_tag(Tag tag) {
  if (tag == any_tag) fail(Errc::invalid_argument, "a message cannot be sent with any_tag");
}

[[gnu::noinline]] Request::Handle post_the_long_way(Route* route, const void* data, std::size_t size, Tag tag,
                                                    Role role) {
  check_tag(tag);
  check_buffer({data, size}, "the send buffer");
  const Hold hold{*route->worker};
  if (role == Role::send && send_at_once(*route, data, size, tag.value)) return done_at(*route->worker);
  return to_handle(post_send(*route, role, data, size, tag.value), *route->worker);
}

}  // namespace

Request::Handle Endpoint::post(Route* route, const void* data, std::size_t size, Tag tag) {
  ThreadRecord& me = *ThreadRecord::cached;
  if (route->worker->gate.knock(me) && (likely(data != nullptr) || size == 0) && tag != any_tag &&
      send_at_once(*route, data, size, tag.value)) [[likely]]
    return Gate::leave(me, done_at(*route->worker));
  Gate::leave(me);
  return post_the_long_way(route, data, size, tag, Role::send);
}

Request::Handle Endpoint::post_synchronous(Route* route, const void* data, std::size_t size, Tag tag) {
  return post_the_long_way(route, data, size, tag, Role::synchronous_send);
}

Request Endpoint::send_scattered(const Scattered& data, Tag tag, SendOptions options) const {
  check_tag(tag);
  check_scattered(data, false);
  const Hold hold{*route_->worker};
  Operation& send =
      make_send(*route_, options.synchronous ? Role::synchronous_send : Role::send, data.base, data.size, tag.value);
  if (data.size != 0) send.arrangement = data.arrangement;
  return Request{to_handle(start_send(send), *route_->worker)};
}

std::vector<Counter> Endpoint::counters() const {
  const Hold hold{*route_->worker};
  return route_->link->traffic.counters();
}

int Endpoint::rank() const noexcept { return route_->rank; }

int Endpoint::worker() const noexcept { return route_->link->remote_worker; }

std::string_view Endpoint::transport() const {
  const Hold hold{*route_->worker};
  return route_->link->state == Link::State::open ? transport_name(*route_->link) : std::string_view{};
}

}  // namespace weft
