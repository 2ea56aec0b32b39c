// The public calls of remote memory and byte streams.

#include <fmt/core.h>

#include <weft/stream.hpp>
#include <weft/worker.hpp>

#include "core/group/handles.hpp"
#include "core/worker/accessing.hpp"
#include "core/worker/regions.hpp"
#include "core/worker/sleeping.hpp"
#include "core/worker/streams.hpp"

namespace weft {

using namespace detail;

namespace {

using Kind = Access::Kind;

/// The shortest way, which makes no call: for a thread that has the worker's bias, and the mapped region that it used
/// last. `touch` is given the memory. Returns `empty_handle`, having done nothing, if that is not the case.
template <class Touch>
[[gnu::always_inline]] inline Request::Handle touch_as_owner(const Route& route, const Access& access, Touch touch) {
  ThreadRecord& me = *ThreadRecord::cached;
  if (route.worker->gate.knock(me) && is_ready_for_access(*route.link)) [[likely]] {
    const Window* const window = route.link->remote->last_used;
    if (window && window->mapped && window->opens(access.where) && fault_in(access, window->grant) == no_error)
        [[likely]] {
      touch(window->mapped.at(access.where.offset));
      ++route.link->traffic.direct_accesses;
      return Gate::leave(me, done_at(*route.worker));
    }
  }
  return Gate::leave(me, Request::empty_handle);
}

[[gnu::noinline]] Request::Handle post_the_long_way(Route* route, const Access& access) {
  check_buffer({access.data, access.size}, "the buffer");
  const Hold hold{*route->worker};
  return access_at_once(*route->link, access) ? done_at(*route->worker) : to_handle(&post_access(*route->link, access));
}

template <Kind kind>
[[gnu::noinline]] Request::Handle copy_the_long_way(Route* route, void* data, std::size_t size, const RemoteSpan& at) {
  return post_the_long_way(route, {kind, at, data, size});
}

template <Kind kind>
[[gnu::always_inline]] inline Request::Handle copy(Route* route, void* data, std::size_t size, const RemoteSpan& at) {
  if (data && size <= short_copy_bytes) [[likely]] {
    const Request::Handle done = touch_as_owner(*route, {kind, at, data, size}, [&](std::byte* remote) {
      kind == Kind::put ? copy_short(remote, data, size) : copy_short(data, remote, size);
    });
    if (done != Request::empty_handle) [[likely]]
      return done;
  }
  return copy_the_long_way<kind>(route, data, size, at);
}

}  // namespace

void RemoteSpan::reject(std::size_t start, std::size_t size_bytes) const {
  fail(Errc::out_of_bounds, fmt::format("a remote span of {} bytes has no {} bytes at {}", size, size_bytes, start));
}

Region Worker::expose(Buffer memory) const {
  WorkerCore& worker = core();
  const Hold hold{worker};
  const auto [operation, key] = detail::expose(worker, *worker.puts, memory);
  return Region{Request{to_handle(operation)}, key};
}

Request::Handle Endpoint::post_access(Route* route, const Access& access) { return post_the_long_way(route, access); }

Request::Handle Endpoint::post_put(Route* route, ConstBuffer data, const RemoteSpan& to) {
  return copy<Kind::put>(route, const_cast<void*>(data.data), data.size, to);
}

Request::Handle Endpoint::post_get(Route* route, Buffer buffer, const RemoteSpan& from) {
  return copy<Kind::get>(route, buffer.data, buffer.size, from);
}

Endpoint::Fetched Endpoint::atomic_at_once(Route* route, Kind kind, const RemoteSpan& word, std::size_t size,
                                           std::uint64_t operand, std::uint64_t expected) noexcept {
  if (kind < Kind::fetch_add) __builtin_unreachable();
  std::uint64_t old = 0;
  const Access access{kind, word, &old, size, operand, expected};
  const Request::Handle done = touch_as_owner(*route, access, [&](std::byte* remote) { apply_atomic(remote, access); });
  return {done, old};
}

Request Endpoint::flush() const { return Request{post_access(route_, {.kind = Kind::flush})}; }

Stream::Stream(Endpoint peer, Tag tag) {
  if (tag == any_tag) fail(Errc::invalid_argument, "a stream cannot have any_tag");
  state_.reset(new StreamState{.link = *peer.route_->link, .tag = tag.value});
}

Request Stream::write(ConstBuffer data) const {
  check_buffer(data, "the buffer to write");
  WorkerCore& worker = state_->link.worker;
  const Hold hold{worker};
  return Request{to_handle(post_write(*state_, data), worker)};
}

Request Stream::read(Buffer buffer, std::size_t least_bytes) const {
  check_buffer(buffer, "the buffer to read into");
  const Hold hold{state_->link.worker};
  return Request{to_handle(&post_read(state_, buffer, least_bytes))};
}

void Stream::close() const {
  const Hold hold{state_->link.worker};
  end_writing(*state_);
}

}  // namespace weft
