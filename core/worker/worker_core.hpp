#pragma once

#include <array>
#include <atomic>
#include <boost/container/static_vector.hpp>
#include <cstdint>
#include <map>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/base/block_pool.hpp"
#include "core/base/list.hpp"
#include "core/base/mailbox.hpp"
#include "core/thread/gate.hpp"
#include "core/worker/commons.hpp"
#include "core/worker/link.hpp"
#include "core/worker/operation.hpp"
#include "core/worker/space.hpp"

namespace weft::detail {

class Sleeper;

/// A sleeping thread's place at one worker.
struct Seat : Hook<> {
  Sleeper* sleeper = nullptr;
};

/// The steps of shutting down. A `close` letter starts each one that ends in "ing"; the worker reaches the next itself.
enum class Phase : std::uint8_t {
  running,
  flushing,   ///< It takes no new work, and turns away what it cannot match.
  flushed,    ///< Every transfer has ended.
  finishing,  ///< The whole job has flushed.
  finished,   ///< Closing the channels would lose nothing.
  closed,
};

/// Everything that a message touches. The files beside this one each hold one part of its protocol. Unless a comment
/// says otherwise, a field is guarded by the gate, and a function that takes a worker or a link needs it held.
struct alignas(separation_bytes) WorkerCore {
  WorkerCore(Commons& shared, int number);
  ~WorkerCore();

  Gate gate;

  OperationPool operations;
  /// Counts polls, for other threads to see whether anybody is driving this worker. It publishes nothing.
  std::atomic<std::uint32_t> polls{0};
  /// The service thread reads it to learn how far shutdown has come. It publishes nothing.
  std::atomic<Phase> phase{Phase::running};
  boost::container::static_vector<Port*, 4> open_ports;
  List<Link> busy_links;
  std::array<Space*, 32> space_cache;  ///< By the low bits of the id. A place with no space has `no_space`.
  BlockPool blocks;

  Commons& commons;  ///< Once the phase is `closed`, its caretaker and transports may be gone.
  const int index;
  const unsigned generation = fork_generation();
  std::size_t transfers = 0;  ///< Operations whose stage is `queued` or later.

  /// Whether the ports will make the poll set readable. Sequentially consistent: see Rounds::ticking_.
  std::atomic<bool> armed{false};
  List<Seat> sleepers;
  Seat* poller = nullptr;    ///< The sleeper that the poll set wakes.
  unsigned dense_calls = 0;  ///< Calls in quick succession while there were sleepers.
  Time last_call;
  /// When a channel began to hold back messages that no poll has sent since. A hint, which publishes nothing.
  std::atomic<Time> withheld_since{never};

  Wakeup wakeup;            ///< Any thread may signal it.
  Mailbox<Letter> mailbox;  ///< Any thread may post to it.

  std::vector<std::unique_ptr<Port>> ports;  ///< By transport, and then the loopback. Null until needed.
  std::map<std::pair<PeerKey, int>, Link> links;
  std::map<std::pair<PeerKey, int>, Route> guest_routes;
  std::vector<decltype(links)::node_type> retired_links;  ///< Of forgotten guests, while a request may name them.
  Space no_space{MatchIds::invalid};
  std::unordered_map<std::uint32_t, std::unique_ptr<Space>> spaces;
  std::vector<Space*> retired_spaces;

  [[nodiscard]] bool running() const noexcept { return phase.load(std::memory_order_relaxed) == Phase::running; }

  /// In a forked child the worker is a husk, which destructors must leave alone.
  [[nodiscard]] bool forked() const noexcept { return generation != fork_generation(); }

  Link& link(PeerKey peer, int remote_worker);

  /// Null if this process receives under no such id.
  [[nodiscard]] Space* find_space(std::uint32_t id) {
    Space* cached = space_cache[id % space_cache.size()];
    return cached->id == id && cached != &no_space ? cached : load_space(id);
  }

  /// Moves what can move, once. Returns whether anything did.
  [[gnu::always_inline]] bool poll() noexcept {
    polls.store(polls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    bool moved = false;
    for (Port* port : open_ports) moved |= port->poll();
    if (!is_empty(busy_links) || mailbox.has_mail() || !running()) [[unlikely]]
      moved |= do_chores();
    return moved;
  }

  /// The part of a poll that is not the ports'.
  bool do_chores() noexcept;

 private:
  Space* load_space(std::uint32_t id);
  bool push_busy_links() noexcept;
};

/// Ends an operation that is in no list and is no transfer. `error` is already set, if there is one.
[[gnu::always_inline]] inline void complete(Operation& operation) noexcept {
  operation.stage.store(Stage::finished, std::memory_order_release);
  if (operation.observer) [[unlikely]]
    std::exchange(operation.observer, nullptr)->finished(operation);
}

/// Ends any operation that is in no list.
void finish(Operation& operation, Errc error = no_error) noexcept;

/// Returns a finished operation to the pool, whatever it holds.
void recycle(Operation& operation) noexcept;

/// Has the operation recycled when it finishes.
void detach(Operation& operation) noexcept;
[[nodiscard]] bool is_detached(const Operation& operation) noexcept;

/// Marks a space as ended, and returns those ended spaces that no request needs any more. They may hold a user's
/// attachment, so destroy them after leaving the worker.
[[nodiscard]] std::vector<std::unique_ptr<Space>> retire(WorkerCore& worker, Space& space);

}  // namespace weft::detail
