#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>
#include <weft/active.hpp>
#include <weft/connection.hpp>
#include <weft/context.hpp>
#include <weft/counter.hpp>
#include <weft/export.hpp>
#include <weft/group.hpp>
#include <weft/spawned_task.hpp>

namespace weft {

/// Worker indices run from 0 to `max_workers - 1`. The MPI library uses the last eight.
inline constexpr int max_workers = 1024;

struct WorkerOptions {
  /// The worker's index, by which peers address it. The default is the lowest that no Worker of this process has, so
  /// threads that make workers at the same time should each name one.
  std::optional<int> index;
};

/// A peer that has died or cannot be reached, or a connection that the far side has closed.
struct PeerFailure {
  int rank = 0;  ///< In the job, or the `Connection::id`.
  std::error_code code;
  std::string message;
};

/// Owns all that its messages touch, so threads on different workers never meet. Any thread may use any worker; one
/// that has a worker to itself pays for no lock. As a Group it is the workers that have its index, one in each process
/// of the job. Messages that arrive for an index before its Worker exists, or between two of them, are kept.
/// When its last copy and group have gone, its handlers, and the callbacks and tasks that have not run, are destroyed.
class WEFT_API Worker : public Group {
 public:
  explicit Worker(const Context& context, WorkerOptions options = {});

  using Group::peer;

  /// Any worker of any process of the job, this process included, or of the peer whose `Connection::id` is `rank`.
  [[nodiscard]] Endpoint peer(int rank, int worker) const;

  /// The sender of a message that this worker received. Throws `Errc::peer_closed` if its Connection is no more.
  [[nodiscard]] Endpoint peer(const Envelope& envelope) const { return peer(envelope.source, envelope.worker); }

  /// The far end of a connection, for this worker, which need not be the connection's own.
  [[nodiscard]] Endpoint peer(const Connection& connection) const { return peer(connection.id()); }

  /// Lets clients connect at "host:port" or "[IPv6]:port". Port 0 takes a free one.
  [[nodiscard]] Listener listen(std::string_view address, const ListenOptions& options = {}) const;

  /// Connects to a listener, at any one of several addresses if there are commas, and waits to be accepted.
  [[nodiscard]] Connection connect(std::string_view address, const ConnectOptions& options = {}) const;

  /// `connect` as a future, for callbacks, coroutines and event loops.
  Future<Connection> dial(std::string_view address, const ConnectOptions& options = {}) const;

  /// A new group with this process as its only member.
  [[nodiscard]] Group self() const;

  /// Sets the handler of that number, in place of any other. It takes an `ActiveMessage&`. One that is a coroutine
  /// takes the message by value, returns a `Task<>`, and is kept alive as long as any of its tasks.
  template <class Function>
    requires std::invocable<Function&, ActiveMessage&> || std::invocable<Function&, ActiveMessage>
  void on(Handler handler, Function function) const {
    set_handler(handler, detail::Responder<ActiveMessage>::of(adapt(std::move(function))));
  }

  /// Sets what is told of each peer that this worker loses: once, after the handlers have had its last messages.
  template <std::invocable<const PeerFailure&> Function>
  void on_failure(Function function) const {
    set_failure_handler(detail::Responder<const PeerFailure>::of(std::move(function)));
  }

  /// Lets the peers that are given the key put, get and do atomics there, also while this process computes.
  Region expose(Buffer memory) const;

  /// A timer: a request that is done after so long.
  Request after(std::chrono::nanoseconds delay) const;

  /// Has the worker start a task, as a callback. A callable that makes the task is kept until the task has ended, so
  /// a lambda's captures are safe. Dropping the future destroys the task, and `detach` lets it run on.
  template <std::invocable Function>
    requires detail::is_task<std::invoke_result_t<Function&>>
  auto spawn(Function function) const {
    return detail::Spawned<Function>::start(core(), std::move(function), false);
  }
  template <class T>
  Future<T> spawn(Task<T> task) const {
    return spawn([task = std::move(task)]() mutable { return std::move(task); });
  }

  /// Spawns, and waits for the task's value. It throws in a callback of this worker, where it could never return.
  template <class TaskOrFunction>
  auto run(TaskOrFunction task) const {
    forbid_nesting();
    return spawn(std::move(task)).wait();
  }

  /// A descriptor for an event loop, to watch for reading and never to read or close. Once `progress` has returned
  /// false, it becomes readable as soon as there is more to do.
  [[nodiscard]] int fd() const;

  /// What this worker and its transports have done so far.
  [[nodiscard]] std::vector<Counter> counters() const;

 private:
  template <class Function>
  static auto adapt(Function function) {
    if constexpr (std::invocable<Function&, ActiveMessage&>) {
      static_assert(!detail::is_task<std::invoke_result_t<Function&, ActiveMessage&>>,
                    "a handler that is a coroutine must take its message by value");
      return function;
    } else if constexpr (detail::is_task<std::invoke_result_t<Function&, ActiveMessage>>) {
      return [kept = std::make_shared<Function>(std::move(function))](ActiveMessage& message) {
        detail::WorkerCore& worker = message.worker();
        auto make = [kept, taken = std::move(message)]() mutable { return (*kept)(std::move(taken)); };
        detail::Spawned<decltype(make)>::start(worker, std::move(make), true).detach();
      };
    } else {
      return [kept = std::move(function)](ActiveMessage& message) mutable { kept(std::move(message)); };
    }
  }

  [[nodiscard]] detail::WorkerCore& core() const noexcept;
  void forbid_nesting() const;
  void set_handler(Handler handler, std::unique_ptr<detail::Responder<ActiveMessage>> responder) const;
  void set_failure_handler(std::unique_ptr<detail::Responder<const PeerFailure>> responder) const;
};

}  // namespace weft
