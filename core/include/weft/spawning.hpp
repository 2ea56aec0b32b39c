#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <weft/task.hpp>

// How a task becomes a future. Programs do not use these names.

namespace weft::detail {

class Composite;
struct Operation;

/// A request that user code ends.
class WEFT_API Promise {
 public:
  explicit Promise(WorkerCore& worker);
  Promise(const Promise&) = delete;
  ~Promise();

  /// Call it once. The request must end before the promise does.
  Request request();
  void fulfil() noexcept;

  /// For a callback that is to run at the worker's next turn.
  [[nodiscard]] RequestHandle next_turn() const noexcept;

  /// Calls `function` while no other thread runs a callback of the worker.
  void between_callbacks(void (*function)(void*), void* argument) noexcept;

 private:
  WorkerCore& worker_;
  Operation* pin_;                // Keeps the worker in memory.
  Composite* pending_ = nullptr;  // Guarded by the worker.
};

/// Keeps a callable, and the task that it makes, until the future ends.
template <class Function, class T = typename std::invoke_result_t<Function&>::value_type>
class Spawned final : public Slot<T>, Callback {
 public:
  /// With `at_once` the task runs up to its first suspension inside this call.
  static Future<T> start(WorkerCore& on, Function function, bool at_once) {
    auto slot = std::make_unique<Spawned>(on, std::move(function));
    Spawned& self = *slot;
    Request ending = self.promise_.request();
    Future<T> future{std::move(ending), std::move(slot)};
    at_once ? begin(self, true) : call_back(self, self.promise_.next_turn());
    return future;
  }

  Spawned(WorkerCore& on, Function function) : Callback{begin}, promise_{on}, function_{std::move(function)} {}

  ~Spawned() override {
    const auto stop = [](void* argument) {
      auto& self = *static_cast<Spawned*>(argument);
      if (self.worker) retract(self);
      self.task_.reset();
    };
    promise_.between_callbacks(stop, this);
  }

  ValueOf<T> take(const Envelope&) override { return *std::move(value_); }

 private:
  /// The coroutine stays suspended, so that whoever hears of its end may destroy it.
  struct Fulfilment : std::suspend_always {
    void await_suspend(std::coroutine_handle<>) const noexcept { promise.fulfil(); }
    Promise& promise;
  };

  static void begin(Callback& base, bool run) {
    auto& self = static_cast<Spawned&>(base);
    if (run) TaskAccess::start(*self.task_);
  }

  Task<void> supervise() {
    try {
      Task<T> task = function_();
      co_await TaskAccess::readiness(task);
      value_.emplace(TaskAccess::take(task));
    } catch (...) {
      this->exception = std::current_exception();
    }
    co_await Fulfilment{{}, promise_};
  }

  Promise promise_;
  Function function_;
  std::optional<ValueOf<T>> value_;
  std::optional<Task<void>> task_{supervise()};
};

}  // namespace weft::detail
