#pragma once

#include <atomic>
#include <coroutine>
#include <exception>
#include <optional>
#include <utility>
#include <weft/future.hpp>
#include <weft/root_task.hpp>

namespace weft {

template <class T>
class Task;

namespace detail {

struct TaskAccess;

/// Suspends until a request or a future is done, and leaves it unconsumed. The coroutine goes on as a callback of the
/// request's worker.
template <class Pending>
class Readiness : Callback {
 public:
  explicit Readiness(Pending& pending) noexcept : Callback{go_on}, pending_{pending} {}
  Readiness(const Readiness&) = delete;
  ~Readiness() {
    if (worker) retract(*this);
  }

  [[nodiscard]] bool await_ready() const noexcept {
    return is_done() && (!resumption || --resumption->awaits_left > 0);
  }
  void await_suspend(std::coroutine_handle<> coroutine) {
    const bool yields = resumption && is_done();
    coroutine_ = coroutine;
    root_ = resumption ? resumption->root : nullptr;
    on_ = yields ? resumption->worker : &worker_of(pending_.handle());
    call_back(*this, yields ? next_turn(*on_) : pending_.handle());
  }
  void await_resume() const noexcept {}

 protected:
  Pending& pending_;

 private:
  [[nodiscard]] bool is_done() const noexcept { return !is_operation(pending_.handle()) || pending_.done(); }

  static void go_on(Callback& base, bool run) {
    const auto& self = static_cast<Readiness&>(base);
    if (run) return resume(self.coroutine_, self.root_, *self.on_);
    if (self.root_) self.root_->give_up();
  }

  std::coroutine_handle<> coroutine_;
  RootTask* root_;
  WorkerCore* on_;
};

template <class Pending>
struct Awaiter : Readiness<Pending> {
  using Readiness<Pending>::Readiness;
  auto await_resume() { return this->pending_.wait(); }
};

template <class T>
struct TaskOutcome {
  void return_value(T result) { value.emplace(std::move(result)); }
  std::optional<T> value;
};

template <>
struct TaskOutcome<void> {
  void return_void() noexcept { value.emplace(); }
  std::optional<Nothing> value;
};

}  // namespace detail

/// A coroutine that gives a `T`. It starts when it is awaited or spawned. Dropping one that is suspended destroys its
/// variables, and so cancels the requests that it has.
template <class T = void>
class [[nodiscard]] Task {
 public:
  using value_type = T;

  struct promise_type : detail::TaskOutcome<T>, detail::Pooled {
    struct Ending : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) const noexcept {
        void* const waiting = self.promise().waiter.exchange(self.address(), std::memory_order_acq_rel);
        return waiting ? std::coroutine_handle<>::from_address(waiting) : std::noop_coroutine();
      }
    };

    Task get_return_object() noexcept { return Task{Handle::from_promise(*this)}; }
    std::suspend_always initial_suspend() const noexcept { return {}; }
    Ending final_suspend() const noexcept { return {}; }
    void unhandled_exception() noexcept { exception = std::current_exception(); }

    std::exception_ptr exception;
    bool started = false;
    /// The coroutine that awaits this one, or this one once it has ended. Of the two exchanges, in `Ending` and in
    /// `Readiness`, the first publishes its side's state to the second, which goes on.
    std::atomic<void*> waiter{nullptr};
  };

  Task(Task&& other) noexcept : handle_{std::exchange(other.handle_, {})} {}
  Task& operator=(Task&& other) noexcept {
    Task old{std::exchange(handle_, std::exchange(other.handle_, {}))};
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  auto operator co_await() noexcept {
    struct Awaiter : Readiness {
      T await_resume() { return this->task.wait(); }
    };
    return Awaiter{{*this}};
  }

 private:
  friend struct detail::TaskAccess;
  using Handle = std::coroutine_handle<promise_type>;

  // A task that ends without suspending returns to its caller, so that a loop of them needs no stack, at any level of
  // optimisation.
  struct Readiness {
    [[nodiscard]] bool await_ready() const {
      task.start();
      return task.handle_.promise().waiter.load(std::memory_order_acquire) != nullptr;
    }
    [[nodiscard]] bool await_suspend(std::coroutine_handle<> caller) const noexcept {
      return task.handle_.promise().waiter.exchange(caller.address(), std::memory_order_acq_rel) == nullptr;
    }
    void await_resume() const noexcept {}

    Task& task;
  };

  explicit Task(Handle handle) noexcept : handle_{handle} {}

  void start() {
    if (!handle_) detail::reject_empty_request();
    if (!std::exchange(handle_.promise().started, true)) handle_.resume();
  }

  /// Consumes a task that has ended.
  T wait() {
    const Task ended{std::move(*this)};
    promise_type& promise = ended.handle_.promise();
    if (promise.exception) std::rethrow_exception(promise.exception);
    return static_cast<T>(*std::move(promise.value));
  }

  Handle handle_;
};

/// `co_await` on a request or a future is its `wait`.
inline auto operator co_await(Request& request) noexcept { return detail::Awaiter<Request>{request}; }
inline auto operator co_await(Request&& request) noexcept { return detail::Awaiter<Request>{request}; }
template <class T>
auto operator co_await(Future<T>& future) noexcept {
  return detail::Awaiter<Future<T>>{future};
}
template <class T>
auto operator co_await(Future<T>&& future) noexcept {
  return detail::Awaiter<Future<T>>{future};
}

namespace detail {

template <class T>
inline constexpr bool is_task = false;
template <class T>
inline constexpr bool is_task<Task<T>> = true;

/// The three steps of awaiting, for a task, a request or a future alike.
struct TaskAccess {
  template <class Pending>
  static void start(Pending& pending) {
    if constexpr (is_task<Pending>) pending.start();
  }

  /// Starts a task as the root's first step.
  static void launch(Task<void>& task, RootTask& root) {
    task.handle_.promise().started = true;
    resume(task.handle_, &root, root.home());
  }

  template <class Pending>
  static auto readiness(Pending& pending) noexcept {
    if constexpr (is_task<Pending>) {
      return typename Pending::Readiness{pending};
    } else {
      return Readiness<Pending>{pending};
    }
  }

  template <class Pending>
  static auto take(Pending& pending) {
    if constexpr (std::is_void_v<decltype(pending.wait())>) {
      pending.wait();
      return Nothing{};
    } else {
      return pending.wait();
    }
  }
};

}  // namespace detail
}  // namespace weft
