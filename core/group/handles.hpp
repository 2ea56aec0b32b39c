#pragma once

#include <string>
#include <weft/request.hpp>

#include "core/os/check.hpp"
#include "core/worker/worker_core.hpp"

namespace weft::detail {

inline Request::Handle to_handle(Operation* operation) noexcept {
  return Request::Handle{reinterpret_cast<std::uintptr_t>(operation)};
}

/// For a request that has succeeded inside its posting call.
inline Request::Handle done_at(WorkerCore& worker) noexcept {
  return Request::Handle{reinterpret_cast<std::uintptr_t>(&worker) + 1};
}

inline Request::Handle to_handle(Operation* pending, WorkerCore& worker) noexcept {
  return pending ? to_handle(pending) : done_at(worker);
}

inline void check_buffer(ConstBuffer buffer, const char* name) {
  if (!buffer.data && buffer.size != 0) fail(Errc::invalid_argument, name + std::string{" is null"});
  if (buffer.size > PTRDIFF_MAX) fail(Errc::invalid_argument, "no buffer has that many bytes: was the size negative?");
}

inline void check_scattered(const Scattered& memory, bool to_write) {
  if (!memory.arrangement) check_buffer({memory.base, memory.size}, "the buffer");
  if (to_write && !memory.writable) fail(Errc::invalid_argument, "a receive needs weft::scatter, not weft::gather");
}

/// Null for a handle that is no operation's.
inline Operation* to_operation(Request::Handle handle) noexcept {
  return is_operation(handle) ? reinterpret_cast<Operation*>(handle) : nullptr;
}

}  // namespace weft::detail
