#include "core/wait/user_code.hpp"

#include <sched.h>

#include <weft/worker.hpp>

#include "core/os/check.hpp"
#include "core/worker/composite.hpp"
#include "core/worker/connecting.hpp"
#include "core/worker/inbox.hpp"
#include "core/worker/sleeping.hpp"

namespace weft::detail {
namespace {

/// Of each kind in one turn, so that the other kind and the next poll are not kept waiting.
constexpr int calls_per_turn = 256;

class CallbackObserver final : public Observer {
  void finished(Operation& operation) noexcept override {
    operation.worker->callbacks.push(*operation.callback);
    operation.worker->raise(UserWork::callbacks);
  }
};

CallbackObserver callback_observer;

Operation& operation_of(RequestHandle handle) noexcept { return *reinterpret_cast<Operation*>(handle); }

}  // namespace

/// One thread's turn at a worker's callbacks and handlers, if no other has it.
class Dispatcher {
 public:
  explicit Dispatcher(WorkerCore& worker) noexcept : worker_{worker} {
    const Hold hold{worker};
    if (worker.dispatcher) return;
    worker.dispatcher = ThreadRecord::cached;
    worker.lower(UserWork::callbacks);
    has_turn_ = true;
    has_callbacks_ = !worker.callbacks.empty();
    has_callers_ = !is_empty(worker.calling);
  }
  Dispatcher(const Dispatcher&) = delete;

  ~Dispatcher() {
    if (!has_turn_) return;
    decltype(worker_.replaced_handlers) replaced;
    const Hold hold{worker_};
    release_message();
    if (!worker_.replaced_handlers.empty()) [[unlikely]]
      replaced.swap(worker_.replaced_handlers);
    worker_.dispatcher = nullptr;
    if (!is_empty(worker_.calling)) worker_.calling.shift_forward();
    if (!is_empty(worker_.calling) || !worker_.callbacks.empty()) worker_.raise(UserWork::callbacks);
  }

  explicit operator bool() const noexcept { return has_turn_; }

  bool run() {
    for (int i = 0; i < calls_per_turn && has_callers_ && run_handler(); ++i) ran_ = true;
    for (int i = 0; i < calls_per_turn && has_callbacks_ && run_callback(); ++i) ran_ = true;
    return ran_;
  }

 private:
  bool run_callback() {
    Callback* callback = nullptr;
    {
      const Hold hold{worker_};
      callback = worker_.callbacks.pop();
      has_callbacks_ = !worker_.callbacks.empty();
      ++worker_.callbacks_run;
    }
    if (callback) callback->act(*callback, !callback->abandoned);
    return callback != nullptr;
  }

  bool run_handler() {
    Responder<ActiveMessage>* handler = nullptr;
    Responder<const PeerFailure>* mourner = nullptr;
    std::optional<PeerFailure> failure;
    {
      const Hold hold{worker_};
      release_message();
      const auto [message, lost] = next_caller(worker_);
      if (message) [[likely]] {
        handler = present(*message);
      } else if (lost) {
        mourner = worker_.failure_handler.get();
        failure = {static_cast<int>(lost->peer), lost->error, describe_failure(*lost)};
      }
    }
    if (handler) [[likely]] {
      (*handler)(message_);
    } else if (mourner) {
      (*mourner)(*failure);
    }
    return handler || mourner;
  }

  Responder<ActiveMessage>* present(Operation& active) noexcept {
    Unexpected& message = *active.message;
    const ActiveTag tag = ActiveTag::of(message.label.tag);
    const std::size_t size = message.announcement.size - (tag.is_long ? 0 : tag.header_bytes);
    message_.handle_ = RequestHandle{reinterpret_cast<std::uintptr_t>(&active)};
    message_.contents_ = {.header = {message.bytes() + (tag.is_long ? 0 : size), tag.header_bytes},
                          .payload = message.bytes(),
                          .size = size,
                          .awaits_reply = tag.call != 0};
    ++worker_.callbacks_run;
    return find_handler(worker_, tag.handler);
  }

  /// Spares the last message a hold of its own.
  void release_message() noexcept {
    if (message_.handle_ == RequestHandle{} || operation_of(message_.handle_).worker != &worker_) return;
    release_active(operation_of(std::exchange(message_.handle_, {})));
  }

  WorkerCore& worker_;
  ActiveMessage message_;
  bool has_turn_ = false;
  bool has_callbacks_ = false;
  bool has_callers_ = false;
  bool ran_ = false;
};

bool run_user_work(WorkerCore& worker, UserWork kinds) {
  bool ran = false;
  while (has_user_work(worker, UserWork::assistance) && Composite::assist_one(worker)) ran = true;
  if (kinds == UserWork::any && has_user_work(worker, UserWork::callbacks)) ran |= Dispatcher{worker}.run();
  return ran;
}

bool assist_anywhere(Commons& commons) {
  bool ran = false;
  for (const auto& slot : commons.workers) {
    if (commons.asking.load() == 0) break;
    if (WorkerCore* worker = slot.load(std::memory_order_acquire)) ran |= run_user_work(*worker, UserWork::assistance);
  }
  return ran;
}

void between_callbacks(WorkerCore& worker, void (*function)(void*), void* argument) noexcept {
  for (;; ::sched_yield()) {
    const Dispatcher turn{worker};
    if (!turn) {
      if (const Hold hold{worker}; worker.dispatcher != ThreadRecord::cached) continue;
    }
    return function(argument);
  }
}

void call_back(Callback& callback, RequestHandle request) {
  const bool pending = is_operation(request);
  WorkerCore* const worker =
      pending ? operation_of(request).worker
              : reinterpret_cast<WorkerCore*>(static_cast<std::uintptr_t>(request) & ~std::uintptr_t{1});
  if (!worker) [[unlikely]]
    reject_empty_request();
  const Hold hold{*worker};
  callback.worker = worker;
  worker->has_had_user_code = true;
  if (pending && operation_of(request).at() != Stage::finished) {
    callback.awaited = request;
    operation_of(request).callback = &callback;
    operation_of(request).observer = &callback_observer;
  } else {
    worker->callbacks.push(callback);
    worker->raise(UserWork::callbacks);
  }
}

void retract(Callback& callback) noexcept {
  const Hold hold{*callback.worker};
  if (callback.awaited == RequestHandle{}) return void(CallbackQueue::remove(callback));
  operation_of(callback.awaited).observer = nullptr;
  callback.worker = nullptr;
}

void abandon_user_code(WorkerCore& worker) noexcept {
  {
    const Hold hold{worker};
    if (!worker.has_had_user_code) return;
    worker.operations.for_each([&](Operation& operation) {
      if (operation.observer != &callback_observer) return;
      operation.callback->abandoned = true;
      if (operation.sends()) return;
      operation.observer = nullptr;
      worker.callbacks.push(*operation.callback);
    });
    worker.callbacks.abandon_all();
  }
  const auto drop_all = [](void* argument) {
    auto& ended = *static_cast<WorkerCore*>(argument);
    for (;;) {
      Callback* callback = nullptr;
      if (const Hold hold{ended}; !(callback = ended.callbacks.pop())) break;
      callback->act(*callback, false);
    }
    const Hold hold{ended};
    for (auto& handler : std::exchange(ended.handlers, {})) ended.replaced_handlers.push_back(std::move(handler));
    ended.replaced_handlers.push_back(std::move(ended.failure_handler));
  };
  between_callbacks(worker, drop_all, &worker);
}

}  // namespace weft::detail
