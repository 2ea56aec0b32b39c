#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "core/worker/worker_core.hpp"

namespace weft::detail {

/// An operation that is made of others: a state machine behind one request. All but `assist` runs with the worker held,
/// on any thread, the service thread too, and so must neither block nor run user code. That includes the destructor,
/// which therefore must not drop a Group: keep copies of the Routes.
class Composite : public Observer, public Hook<> {
 public:
  /// Makes a `Kind`, takes its first step, and returns the operation for the user's request. It pins `space`.
  template <class Kind, class... Arguments>
  static Operation& launch(WorkerCore& worker, Space& space, Arguments&&... arguments) {
    static_assert(alignof(Kind) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    worker.operations.reserve(worker);
    void* const memory = worker.blocks.allocate(sizeof(Kind));
    try {
      return (new (memory) Kind{std::forward<Arguments>(arguments)...})->begin(worker, space, sizeof(Kind));
    } catch (...) {
      worker.blocks.deallocate(memory, sizeof(Kind));
      throw;
    }
  }

  Composite() = default;
  Composite(const Composite&) = delete;
  virtual ~Composite() = default;

  /// Has `advance` called again, at the end of this poll or in the next.
  void wake() noexcept;

  /// The user cancels, or drops the request, which then waits for the end. By default it goes on.
  virtual void cancel() noexcept {}

  /// The process is shutting down, and receives are about to fail. One that waits for anything else must end.
  virtual void close() noexcept {}

  /// Takes the steps that are due.
  static bool advance_all(WorkerCore& worker) noexcept;

  /// Serves one that has asked for a thread, and returns false if none has. The caller holds nothing.
  static bool assist_one(WorkerCore& worker);

 protected:
  /// Goes on as far as it can. Returns true when it is over and has no part left: it is then destroyed.
  virtual bool advance() noexcept = 0;

  /// User code, after `ask_for_thread`. `advance` follows, and not before. What it throws reaches the call that ran it,
  /// and fails the composite with `Errc::cancelled`.
  virtual void assist() {}

  enum class Reach : std::uint8_t {
    worker,   ///< Any wait or test on this worker will do, even inside a callback.
    process,  ///< Any wait or test at all. Peers depend on it.
  };
  /// Call it in `advance`, and return false.
  void ask_for_thread(Reach reach) noexcept;

  // These start a part, and watch it. They return null if it is over already: sent, or with `failed` true.
  Operation* send(const Route& route, ConstBuffer data, std::uint64_t tag) noexcept;
  Operation* receive(Space& space, Pattern pattern, Buffer buffer, Role role = Role::receive) noexcept;

  /// Has `wake` called when the part finishes, unless it has.
  Operation* watch(Operation* part) noexcept;

  /// Returns false if the part is pending. Otherwise it takes over the part's error, or its envelope if it is to be
  /// `reported`, frees the part and makes the pointer null. Null counts as over.
  bool collect(Operation*& part, bool reported = false) noexcept;

  // The first error stands. One that concerns a peer needs `pattern.source` set.
  void adopt(const Operation& part) noexcept;
  void fail_with(Errc error) noexcept;
  [[nodiscard]] bool failed() const noexcept { return operation_->error != no_error; }

  /// The user's. `pattern` and `size` become its envelope, and `pattern.source` is kept in memory.
  [[nodiscard]] Operation& operation() const noexcept { return *operation_; }
  [[nodiscard]] WorkerCore& worker() const noexcept { return *operation_->worker; }

  void finished(Operation&) noexcept override { wake(); }

  /// Calls `advance` now, and so may destroy this. Not while it has asked for a thread, or from a part's end.
  void step() noexcept;

 private:
  enum class State : std::uint8_t { idle, due, asking, assisted };

  Operation& begin(WorkerCore& worker, Space& space, std::size_t size_bytes) noexcept;

  Operation* operation_ = nullptr;
  std::size_t size_bytes_ = 0;
  State state_ = State::idle;
  Reach reach_ = Reach::worker;
};

/// An operation that is over, with an error or not.
Operation& make_finished(WorkerCore& worker, Space& space, Role role, Link* link, Errc error);

}  // namespace weft::detail
