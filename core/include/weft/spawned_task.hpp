#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <weft/task.hpp>

// How a task becomes a future. Programs do not use these names.

namespace weft::detail {

/// Keeps a callable, and the task that it makes, until the future ends.
template <class Function, class T = typename std::invoke_result_t<Function&>::value_type>
class Spawned final : public RootTask, Callback {
 public:
  /// With `at_once` the task runs up to its first suspension inside this call.
  static Future<T> start(WorkerCore& on, Function function, bool at_once) {
    auto owner = std::make_unique<Owner>();
    Spawned& self = *(owner->spawned = new Spawned{on, std::move(function)});
    Request ending = self.RootTask::request();
    Future<T> future{std::move(ending), std::move(owner)};
    at_once ? begin(self, true) : call_back(self, next_turn(on));
    return future;
  }

  ~Spawned() override {
    if (worker) retract(*this);
  }

 private:
  struct Owner final : Slot<T> {
    ~Owner() override {
      if (spawned) spawned->dispose();
    }

    ValueOf<T> take(const Envelope&) override {
      if (spawned->exception_) std::rethrow_exception(spawned->exception_);
      return *std::move(spawned->value_);
    }

    Spawned* spawned = nullptr;
  };

  /// The coroutine stays suspended, so that whoever hears of its end may destroy it.
  struct Fulfilment : std::suspend_always {
    void await_suspend(std::coroutine_handle<>) const noexcept { root.fulfil(); }
    RootTask& root;
  };

  Spawned(WorkerCore& on, Function function) : RootTask{on}, Callback{begin}, function_{std::move(function)} {}

  static void begin(Callback& base, bool run) {
    auto& self = static_cast<Spawned&>(base);
    run ? TaskAccess::launch(self.task_, self) : self.give_up();
  }

  Task<void> supervise() {
    try {
      Task<T> task = function_();
      co_await TaskAccess::readiness(task);
      value_.emplace(TaskAccess::take(task));
    } catch (...) {
      exception_ = std::current_exception();
    }
    co_await Fulfilment{{}, *this};
  }

  Function function_;
  std::optional<ValueOf<T>> value_;
  std::exception_ptr exception_;
  Task<void> task_{supervise()};
};

}  // namespace weft::detail
