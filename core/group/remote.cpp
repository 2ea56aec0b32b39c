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

/// The short way, for a thread that has the worker's bias.
[[gnu::always_inline]] inline bool try_as_owner(const Route& route, const Access& access) noexcept {
  ThreadRecord& me = *ThreadRecord::cached;
  return Gate::leave(me, route.worker->gate.knock(me) && access_at_once(*route.link, access));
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

Request::Handle Endpoint::post_access(Route* route, const Access& access) {
  check_buffer({access.data, access.size}, "the buffer");
  const Hold hold{*route->worker};
  return access_at_once(*route->link, access) ? done_at(*route->worker)
                                              : to_handle(&detail::post_access(*route->link, access));
}

Request::Handle Endpoint::post_put(Route* route, ConstBuffer data, const RemoteSpan& to) {
  const auto access = [&] { return Access{Kind::put, to, const_cast<void*>(data.data), data.size}; };
  return data.data && try_as_owner(*route, access()) ? done_at(*route->worker) : post_access(route, access());
}

Request::Handle Endpoint::post_get(Route* route, Buffer buffer, const RemoteSpan& from) {
  const auto access = [&] { return Access{Kind::get, from, buffer.data, buffer.size}; };
  return buffer.data && try_as_owner(*route, access()) ? done_at(*route->worker) : post_access(route, access());
}

Endpoint::Fetched Endpoint::atomic_at_once(Route* route, Kind kind, const RemoteSpan& word, std::size_t size,
                                           std::uint64_t operand, std::uint64_t expected) noexcept {
  if (kind < Kind::fetch_add || kind > Kind::compare_swap) __builtin_unreachable();
  std::uint64_t old = 0;
  const bool done = try_as_owner(*route, {kind, word, &old, size, operand, expected});
  return {done ? done_at(*route->worker) : Request::empty_handle, old};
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
