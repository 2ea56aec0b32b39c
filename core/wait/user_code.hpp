#pragma once

#include <weft/callback.hpp>

#include "core/worker/worker_core.hpp"

// Running user code, by an application thread that holds nothing. What it throws passes through.

namespace weft::detail {

[[gnu::always_inline]] inline bool has_user_work(const WorkerCore& worker, UserWork kinds = UserWork::any) noexcept {
  return (worker.user_work.load(std::memory_order_relaxed) & static_cast<std::uint8_t>(kinds)) != 0;
}

/// Runs a bounded amount of those kinds. Returns whether it ran any.
bool run_user_work(WorkerCore& worker, UserWork kinds = UserWork::any);

/// Assists the composites of any worker that have asked the whole process.
bool assist_anywhere(Commons& commons);

/// Calls `function` while no other thread runs a callback of the worker.
void between_callbacks(WorkerCore& worker, void (*function)(void*), void* argument) noexcept;

/// Destroys the worker's handlers, and its callbacks unrun. That of a send which is under way goes when it has ended.
void abandon_user_code(WorkerCore& worker) noexcept;

}  // namespace weft::detail
