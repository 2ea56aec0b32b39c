#pragma once

#include "core/worker/worker_core.hpp"

// A worker's part in shutting down. It says `fin` on every link, so that no peer waits for a message that will not
// come, and rejects the offers that it can no longer match, so that no peer waits to send one.

namespace weft::detail {

/// Handles a `close` letter.
void start_next_phase(WorkerCore& worker) noexcept;

/// Returns whether the phase has ended.
bool try_end_phase(WorkerCore& worker) noexcept;

/// Fails all that is pending and drops the channels, in any phase. Returns false, to be called again, while a live peer
/// may still write to a user's buffer. Afterwards the worker only takes its operations back.
[[nodiscard]] bool try_close(WorkerCore& worker) noexcept;

/// The peer starts no more messages.
void on_fin(Link& link) noexcept;

/// Whether it is still pending although it can no longer match. See Space::patient.
[[nodiscard]] bool is_stranded(const Operation& operation) noexcept;

}  // namespace weft::detail
