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

void RemoteSpan::reject(std::size_t start, std::size_t size_bytes) const {
  fail(Errc::out_of_bounds, fmt::format("a remote span of {} bytes has no {} bytes at {}", size, size_bytes, start));
}

Region Worker::expose(Buffer memory) const {
  WorkerCore& worker = core();
  const Hold hold{worker};
  const auto [operation, key] = detail::expose(worker, *worker.puts, memory);
  return Region{Request{to_handle(operation)}, key};
}

Request::Handle Endpoint::access_at_once(Route* route, const Access& access) {
  if (!access.data && access.size != 0) [[unlikely]]
    return Request::empty_handle;
  const Hold hold{*route->worker};
  return detail::access_at_once(*route->link, access) ? done_at(*route->worker) : Request::empty_handle;
}

Request::Handle Endpoint::post_access(Route* route, const Access& access) {
  check_buffer({access.data, access.size}, "the buffer");
  const Hold hold{*route->worker};
  return to_handle(&detail::post_access(*route->link, access));
}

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
