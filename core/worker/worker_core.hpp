#pragma once

#include <array>
#include <atomic>
#include <boost/container/static_vector.hpp>
#include <cstdint>
#include <map>
#include <memory>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "core/base/block_pool.hpp"
#include "core/base/list.hpp"
#include "core/base/mailbox.hpp"
#include "core/thread/gate.hpp"
#include "core/worker/callbacks.hpp"
#include "core/worker/commons.hpp"
#include "core/worker/link.hpp"
#include "core/worker/operation.hpp"
#include "core/worker/space.hpp"
#include "core/worker/wait_note.hpp"

namespace weft {
class ActiveMessage;
struct PeerFailure;
}  // namespace weft

namespace weft::detail {

class EventLoop;
class ExposedRegion;
class Sleeper;
class Timeline;
class Timers;

/// A sleeping thread's place at one worker.
struct Seat : Hook<> {
  Sleeper* sleeper = nullptr;
  const WaitNote* note = nullptr;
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

/// What only an application thread may do, as bits.
enum class UserWork : std::uint8_t {
  assistance = 1,  ///< See Composite::assist.
  callbacks = 2,   ///< Handlers too. One thread at a time has the turn to run them.
  any = 3,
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
  /// What waits for an application thread. Waits read it outside the gate, as a hint that publishes nothing.
  std::atomic<std::uint8_t> user_work{0};
  bool has_chores = false;  ///< There may be a timer, or a composite that is due.
  boost::container::static_vector<Port*, 4> open_ports;
  List<Link> busy_links;
  std::array<Space*, 32> space_cache;  ///< By the low bits of the id. A place with no space has `no_space`.
  // The spaces with the MatchIds of these names.
  Space* active = nullptr;
  Space* replies = nullptr;
  Space* puts = nullptr;
  Space* streams = nullptr;

  List<Hook<>> due;     ///< Composites.
  List<Hook<>> asking;  ///< Composites that have asked for a thread.
  CallbackQueue callbacks;
  List<Link, Calling> calling;
  const ThreadRecord* dispatcher = nullptr;  ///< The thread that has the turn to run callbacks.
  // These two belong to that thread, which needs no hold for them.
  CallbackQueue taken_callbacks;
  Operation* delivering = nullptr;  ///< From `next_caller`, with messages that no handler has had yet.
  std::uint64_t callbacks_run = 0;
  std::atomic<unsigned> handler_changes{0};  ///< Tells that thread to look its handler up again. It publishes nothing.
  std::vector<std::unique_ptr<Responder<ActiveMessage>>> handlers;
  std::uint64_t reply_tags = 0;  ///< How many have been given out.
  bool has_had_user_code = false;
  BlockPool blocks;

  Commons& commons;  ///< Once the phase is `closed`, its caretaker and transports may be gone.
  const int index;
  const unsigned generation = fork_generation();
  std::size_t transfers = 0;  ///< Operations whose stage is `queued` or later.

  /// Whether the ports will make the poll set readable. Sequentially consistent: see Rounds::ticking_.
  std::atomic<bool> armed{false};
  /// It is armed for an event loop, and the service thread does not watch it yet. It publishes nothing.
  std::atomic<bool> unwatched{false};
  std::unique_ptr<EventLoop> loop;  ///< Null until a user asks for the descriptor.
  std::uint64_t sleeps = 0;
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
  Traffic forgotten_traffic;

  std::atomic<int> groups{0};  ///< That live on this worker. Each decrement publishes its thread's work to the last.
  std::unique_ptr<Timeline> timeline;  ///< Null unless there is a trace. The pointer is constant.
  std::unique_ptr<Timers> timers;
  std::vector<ExposedRegion*> regions;  ///< By number, or null.
  std::vector<std::uint64_t> free_regions;
  std::unique_ptr<Responder<const PeerFailure>> failure_handler;
  std::unordered_set<PeerKey> lost_peers;                ///< Of which that handler has been told.
  std::vector<std::shared_ptr<void>> replaced_handlers;  ///< Kept to the end of the turn, as one may be running.

  [[nodiscard]] bool running() const noexcept { return phase.load(std::memory_order_relaxed) == Phase::running; }

  /// In a forked child the worker is a husk, which destructors must leave alone.
  [[nodiscard]] bool forked() const noexcept { return generation != fork_generation(); }

  Link& link(PeerKey peer, int remote_worker);

  /// The way to a link's peer in a space that is the same in every process.
  [[nodiscard]] Route own_route(Link& to, Space& space) noexcept {
    return {this, &to, FrameHeader::make_word(FrameKind::eager, space.id), &space, static_cast<int>(to.peer)};
  }

  /// Says that there is such work, and wakes the threads that sleep here.
  void raise(UserWork kind) noexcept {
    const std::uint8_t before = user_work.load(std::memory_order_relaxed);
    if ((before & static_cast<std::uint8_t>(kind)) != 0 || (kind == UserWork::callbacks && dispatcher)) return;
    user_work.store(before | static_cast<std::uint8_t>(kind), std::memory_order_relaxed);
    if (!is_empty(sleepers)) wake_sleepers();
  }
  void lower(UserWork kind) noexcept {
    user_work.store(user_work.load(std::memory_order_relaxed) & ~static_cast<std::uint8_t>(kind),
                    std::memory_order_relaxed);
  }
  void wake_sleepers() noexcept;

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
    if (!is_empty(busy_links) || mailbox.has_mail() || has_chores || !running()) [[unlikely]]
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

/// The entries for one process, in a map by process and worker.
template <class Map>
auto entries_of(Map& map, PeerKey key) noexcept {
  return std::ranges::subrange{map.lower_bound({key, 0}), map.lower_bound({key + 1, 0})};
}

/// Counts an operation as one that its link carries, until it finishes.
inline void start_transfer(Operation& operation, Stage stage) noexcept {
  ++operation.worker->transfers;
  ++operation.pattern.source->transfers;
  operation.enter(stage);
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

/// Of a request that is neither empty nor `done_handle`.
inline WorkerCore& carrier_of(RequestHandle request) noexcept {
  const auto address = static_cast<std::uintptr_t>(request);
  return is_operation(request) ? *reinterpret_cast<Operation*>(address)->worker
                               : *reinterpret_cast<WorkerCore*>(address - 1);
}

/// Asks any operation to end early. It may end now, later, or as if it had not been asked.
void cancel(Operation& operation) noexcept;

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
