#pragma once

#include <coroutine>
#include <weft/error.hpp>
#include <weft/request.hpp>

// What the library knows of a spawned task. Programs do not use these names.

namespace weft::detail {

class Composite;
struct Operation;

/// A spawned task with all that it awaits, and the request that ends with it.
class WEFT_API RootTask : public PooledObject {
 public:
  explicit RootTask(WorkerCore& home);
  RootTask(const RootTask&) = delete;
  virtual ~RootTask();

  /// Call it once. The request must end before `dispose`.
  Request request();

  /// The task has ended, and stays suspended.
  void fulfil() noexcept;

  /// The task will never go on, as the worker that it waits on has ended.
  void give_up() noexcept;

  /// Destroys it: at once if it has ended, after its next suspension if this thread is running it, and otherwise when
  /// no other thread runs a callback of its worker.
  void dispose() noexcept;

  [[nodiscard]] WorkerCore& home() const noexcept { return home_; }

 private:
  void end(Errc error) noexcept;

  WorkerCore& home_;
  Operation* pin_;  // Keeps the worker in memory.
  // The worker guards these two.
  Composite* pending_ = nullptr;
  bool ended_ = false;
};

/// A coroutine that this thread has resumed as user code of a worker.
struct Resumption {
  RootTask* root;  ///< Null for a coroutine of another library.
  WorkerCore* worker;
  Resumption* outer;
  int awaits_left = 256;  ///< Of those that need not suspend, before it lets the worker's other user code run.
  bool disposed = false;
};
[[gnu::tls_model("initial-exec")]] WEFT_API extern constinit thread_local Resumption* resumption;

WEFT_API void resume(std::coroutine_handle<> coroutine, RootTask* root, WorkerCore& worker);

/// For a callback that is to run at the worker's next turn.
inline RequestHandle next_turn(WorkerCore& worker) noexcept {
  return RequestHandle{reinterpret_cast<std::uintptr_t>(&worker) + 1};
}

/// The worker of a request that is neither empty nor `done_handle`.
WEFT_API WorkerCore& worker_of(RequestHandle request) noexcept;

}  // namespace weft::detail
