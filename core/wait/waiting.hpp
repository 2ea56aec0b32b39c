#pragma once

#include <span>

#include "core/base/clock.hpp"
#include "core/worker/worker_core.hpp"

// Waiting and testing, by a thread that holds no worker. It runs user code, and passes on what that throws.

namespace weft::detail {

/// Waits until the operation has finished. The caller must then take a Hold on its worker, as it does to recycle it.
void wait_for_one(Operation& operation);

/// The same for a destructor: it runs no callback.
void wait_quietly(Operation& operation) noexcept;

/// Waits until one of the operations has finished, or the deadline has passed. There is at least one, and none has.
bool wait_for_any(std::span<Operation* const> operations, Time deadline = never);

/// Polls once, for a caller that will not wait. Returns whether anything moved.
bool poll_once(WorkerCore& worker);

/// The same for `Group::progress`, which also serves the worker's event loop.
bool progress(WorkerCore& worker);

/// Tells of a test that found nothing. A thread that only ever tests must not starve its other workers, or other
/// threads.
void test_was_idle(WorkerCore& worker);

}  // namespace weft::detail
