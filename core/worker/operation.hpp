#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>
#include <weft/callback.hpp>
#include <weft/error.hpp>
#include <weft/handles.hpp>
#include <weft/scattered.hpp>

#include "core/match/posted_queue.hpp"
#include "core/transport/frame.hpp"

namespace weft::detail {

class Composite;
struct Operation;
struct Space;
struct Unexpected;
struct WorkerCore;

/// Told when an operation finishes, with the worker held, by whichever thread finished it. It must not block.
class Observer {
 public:
  virtual void finished(Operation& operation) noexcept = 0;

 protected:
  ~Observer() = default;
};

enum class Role : std::uint8_t {
  receive,
  scatter,  ///< A receive with an arrangement.
  probe,
  claim,
  active,  ///< It has an active message that user code has been given.
  composite,
  access,  ///< A put or a get that the channel does by itself.
  send,
  synchronous_send,
};

enum class Stage : std::uint8_t {
  free,
  finished,
  posted,   ///< In its space's PostedQueue, or a send that is stranded.
  running,  ///< A composite.
  // From here on it is a transfer: its link carries it, or will.
  queued,      ///< A send in the link's backlog, of which nothing has left.
  leaving,     ///< A send at the head of the backlog, between its `begin` and its last `more`.
  offered,     ///< A send whose offer awaits an answer.
  streaming,   ///< A send in the link's streams, after a `clear`.
  assembling,  ///< A receive that gets the link's `more` frames.
  cleared,     ///< A receive that gets `data` frames.
  pulling,     ///< A receive whose buffer the channel is filling, or an access.
};

inline constexpr Errc no_error{};

/// What a Request points at. All but `stage` is guarded by the worker. What describes the outcome is constant once
/// the operation has finished. `pattern` is what a receive accepts until it matches, then the message's label; in a
/// send it is the link and the tag. Between uses `age`, `error`, `observer`, `message`, `exposed`, `cancelling`,
/// `staged` and `arrangement` are zero.
struct alignas(64) Operation : Posted {
  std::byte* data = nullptr;
  std::size_t capacity = 0;  ///< Of the buffer, or in a send of `staged`.
  std::size_t size = 0;      ///< Of the message.

  /// The release that stores `finished` publishes the buffer and the other fields to `done`.
  std::atomic<Stage> stage{Stage::free};
  Role role = Role::receive;
  Errc error = no_error;
  bool exposed = false;     ///< `exposure` must be concealed.
  bool cancelling = false;  ///< A `cancel` frame has been sent.
  std::uint32_t id = 0;     ///< Its name on the wire: its place in the pool.
  Observer* observer = nullptr;
  WorkerCore* worker = nullptr;
  Space* space = nullptr;
  union {
    Operation* next_free = nullptr;
    Callback* callback;  ///< For the observer that queues it.
  };
  Unexpected* message = nullptr;  ///< What a finished claim has taken.

  std::size_t moved = 0;  ///< How many of a transfer's bytes have been sent or received in frames.
  union {
    std::size_t length = 0;  ///< How many will be.
    Composite* composite;
  };
  std::uint32_t remote_id = 0;
  std::uint32_t remote_space = 0;
  Exposure exposure;

  /// A send's own copy of its message or else of its preamble, in a block of the worker's with a byte to spare.
  std::byte* staged = nullptr;
  std::shared_ptr<const Arrangement> arrangement;  ///< If there is one, `data` is its base.

  [[nodiscard]] bool done() const noexcept { return stage.load(std::memory_order_acquire) == Stage::finished; }
  [[nodiscard]] bool receives() const noexcept { return role <= Role::scatter; }
  [[nodiscard]] bool sends() const noexcept { return role >= Role::send; }

  // With the worker held.
  [[nodiscard]] bool takes_whole(std::size_t bytes) const noexcept {
    return role == Role::receive && bytes <= capacity;
  }
  [[nodiscard]] Stage at() const noexcept { return stage.load(std::memory_order_relaxed); }
  void enter(Stage next) noexcept { stage.store(next, std::memory_order_relaxed); }
};

/// One worker's operations. It grows to the most that were ever in use at once, and an operation never moves.
class OperationPool {
 public:
  OperationPool() = default;
  OperationPool(const OperationPool&) = delete;
  ~OperationPool() {
    for (std::size_t id = 0; id < size(); ++id) operation_addresses.remove(find(id));
  }

  [[nodiscard]] bool has_free() const noexcept { return free_ != nullptr; }

  /// Needs `has_free`.
  Operation& take_free() noexcept { return *std::exchange(free_, free_->next_free); }

  void reserve(WorkerCore& owner) {
    if (!has_free()) grow(owner);
  }

  Operation& take(WorkerCore& owner) {
    reserve(owner);
    return take_free();
  }

  void give_back(Operation& operation) noexcept {
    operation.enter(Stage::free);
    operation.next_free = std::exchange(free_, &operation);
  }

  [[nodiscard]] std::size_t size() const noexcept { return chunks_.size() * chunk_size; }

  /// Null for a number that is no operation's.
  [[nodiscard]] Operation* find(std::uint64_t id) noexcept {
    return id < size() ? &(*chunks_[id / chunk_size])[id % chunk_size] : nullptr;
  }

  /// Visits every operation that is in use.
  template <class Visitor>
  void for_each(Visitor visit) {
    for (std::size_t id = 0; id < size(); ++id) {
      if (Operation& operation = *find(id); operation.at() != Stage::free) visit(operation);
    }
  }

 private:
  static constexpr std::size_t chunk_size = 64;

  [[gnu::cold]] void grow(WorkerCore& owner) {
    auto& chunk = *chunks_.emplace_back(std::make_unique<std::array<Operation, chunk_size>>());
    for (std::size_t i = chunk_size; i-- > 0;) {
      chunk[i].id = static_cast<std::uint32_t>(size() - chunk_size + i);
      chunk[i].worker = &owner;
      operation_addresses.add(&chunk[i]);
      give_back(chunk[i]);
    }
  }

  Operation* free_ = nullptr;
  std::vector<std::unique_ptr<std::array<Operation, chunk_size>>> chunks_;
};

}  // namespace weft::detail
