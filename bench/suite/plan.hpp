#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::bench {

enum class Pattern : std::uint8_t {
  ping_pong,  ///< A round is one blocking round trip.
  stream,     ///< A round is a window of nonblocking sends against nonblocking receives, and an empty reply.
  to_self,    ///< A round is one message from a worker to itself. Only rank 0 runs it.
};

/// One run of a benchmark. Rank 0 sends it to rank 1, so that both do the same.
struct Plan {
  Pattern pattern = Pattern::ping_pong;
  std::size_t size = 8;
  int window = 1;
  int threads = 1;
  bool shared_worker = false;  ///< All threads use one worker, and not one each.
  bool shared_memory = false;  ///< The buffers come from `weft::allocate`.
  std::uint64_t rounds = 0;    ///< For each thread. A plan of none tells rank 1 to stop.

  /// One-way messages, of all threads together.
  [[nodiscard]] std::uint64_t messages_per_round() const {
    return std::uint64_t{pattern == Pattern::ping_pong ? 2U : 1U} * window * threads;
  }
};

}  // namespace weft::bench
