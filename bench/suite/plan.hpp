#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::bench {

enum class Operation : std::uint8_t {
  tag,
  to_self,
  gather,
  owned,
  unsized,
  stream,
  invoke,
  call,
  put,
  fenced_put,
  get,
  fetch_add,  // From here on, an operation has no size to choose.
  swap,
  compare_swap,
  flush,
  timer,
  task,
};

/// What a window of messages is answered with. Other operations have no use for it.
enum class Answer : std::uint8_t { same, empty, none };

/// How an operation is finished. With `epoll`, it is by callbacks that an event loop runs.
enum class Style : std::uint8_t { wait, callback, await, epoll };

/// One run of a benchmark. Rank 0 sends it to rank 1, so that both do the same.
struct Plan {
  Operation operation = Operation::tag;
  int window = 1;  ///< A round posts this many operations, and finishes them all.
  Answer answer = Answer::empty;
  Style style = Style::wait;
  std::size_t size = 8;
  int threads = 1;
  bool shared_worker = false;  ///< All threads use one worker, and not one each.
  bool shared_memory = false;  ///< The buffers come from `weft::allocate`.
  std::uint64_t rounds = 0;    ///< For each thread. A plan of none tells rank 1 to stop.

  [[nodiscard]] bool ping_pong() const { return answer == Answer::same; }

  /// Whether only rank 0 runs it.
  [[nodiscard]] bool alone() const {
    return operation == Operation::to_self || operation == Operation::timer || operation == Operation::task;
  }

  /// One-way messages or operations, of all threads together.
  [[nodiscard]] std::uint64_t items_per_round() const {
    return std::uint64_t{ping_pong() ? 2U : 1U} * window * threads;
  }
};

}  // namespace weft::bench
