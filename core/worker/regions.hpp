#pragma once

#include <utility>
#include <weft/remote.hpp>

#include "core/worker/worker_core.hpp"

// The owner's side of remote memory.

namespace weft::detail {

/// The operation lasts as long as the region. Cancelling it withdraws the region, and it then ends with success.
[[nodiscard]] std::pair<Operation*, RemoteSpan> expose(WorkerCore& worker, Space& space, Buffer memory);

// These two return false if the peer has asked for what it must know to be wrong.

/// Posts the receive for a put that is arriving.
[[nodiscard]] bool expect_put(Link& link, std::uint64_t tag, std::size_t size) noexcept;
[[nodiscard]] bool on_remote(Link& link, FrameHeader header, const std::byte* payload) noexcept;

/// The link's peer can no longer reach any region.
void take_back_regions(Link& link) noexcept;

}  // namespace weft::detail
