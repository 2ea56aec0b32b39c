#pragma once

#include <weft/request.hpp>

#include "core/worker/worker_core.hpp"

namespace weft::detail {

inline Request::Handle to_handle(Operation* operation) noexcept {
  return Request::Handle{reinterpret_cast<std::uintptr_t>(operation)};
}

/// Null for the two handles that are no address.
inline Operation* to_operation(Request::Handle handle) noexcept {
  return handle > Request::done_handle ? reinterpret_cast<Operation*>(handle) : nullptr;
}

/// Of an operation that has finished.
inline Envelope envelope_of(const Operation& operation) noexcept {
  const Link* source = operation.pattern.source;
  if (operation.sends() || !source) return {};
  return {.source = operation.space->rank_of(source->peer),
          .worker = source->remote_worker,
          .tag = Tag{operation.pattern.tag},
          .size = operation.size};
}

}  // namespace weft::detail
