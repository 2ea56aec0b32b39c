#include "core/wait/user_code.hpp"

#include <thread>
#include <weft/worker.hpp>

#include "core/os/check.hpp"
#include "core/worker/composite.hpp"
#include "core/worker/connecting.hpp"
#include "core/worker/inbox.hpp"
#include "core/worker/sleeping.hpp"

namespace weft::detail {
namespace {

/// In one turn, so that callbacks and the next poll are not kept waiting.
constexpr std::uint64_t handler_calls_per_turn = 256;
/// The callback of a send often posts the receive for its answer, which should be there before the next poll.
constexpr int callback_rounds_per_turn = 3;

[[gnu::always_inline]] inline void make_ready(WorkerCore& worker, Callback& callback) noexcept {
  worker.callbacks.push(callback);
  worker.raise(UserWork::callbacks);
}

class CallbackObserver final : public Observer {
 public:
  void finished(Operation& operation) noexcept override {
    Callback& callback = *operation.callback;
    WorkerCore& worker = *operation.worker;
    if (callback.consumes && operation.error == no_error) [[likely]] {
      static_cast<Consumer&>(callback).envelope = envelope_of(operation);
      callback.request = Request::done_handle;
      worker.operations.give_back(operation);
    }
    make_ready(worker, callback);
  }
};

CallbackObserver callback_observer;

Operation& operation_of(RequestHandle handle) noexcept { return *reinterpret_cast<Operation*>(handle); }

[[gnu::always_inline]] inline void attach(WorkerCore& worker, Callback& callback, RequestHandle request) noexcept {
  callback.worker = &worker;
  callback.request = request;
  worker.has_had_user_code = true;
  if (!is_operation(request) || operation_of(request).at() == Stage::finished) return make_ready(worker, callback);
  callback.next = nullptr;
  operation_of(request).callback = &callback;
  operation_of(request).observer = &callback_observer;
}

[[gnu::noinline]] void attach_the_long_way(WorkerCore& worker, Callback& callback, RequestHandle request) noexcept {
  Gate::leave(*ThreadRecord::cached);
  const Hold hold{worker};
  attach(worker, callback, request);
}

}  // namespace

/// One thread's turn at a worker's callbacks and handlers, if no other has it.
class Dispatcher {
 public:
  explicit Dispatcher(WorkerCore& worker) noexcept : worker_{worker} {
    const Hold hold{worker};
    if (worker.dispatcher) return;
    worker.dispatcher = ThreadRecord::cached;
    worker.lower(UserWork::callbacks);
    worker.taken_callbacks.take_all_of(worker.callbacks);
    has_turn_ = true;
    has_callers_ = !is_empty(worker.calling);
  }
  Dispatcher(const Dispatcher&) = delete;

  ~Dispatcher() {
    if (has_turn_) end_round(false);
  }

  explicit operator bool() const noexcept { return has_turn_; }

  bool run() {
    if (!has_turn_) return false;
    while (calls_ < handler_calls_per_turn && (has_undelivered() || (has_callers_ && take_next()))) {
      if (worker_.delivering) deliver(*worker_.delivering);
    }
    for (int round = 1; has_turn_; end_round(round++ < callback_rounds_per_turn)) {
      while (Callback* callback = worker_.taken_callbacks.pop()) {
        ++calls_;
        callback->act(*callback, !callback->abandoned);
      }
    }
    return calls_ != 0;
  }

  void finish_delivering() {
    if (has_turn_ && has_undelivered()) deliver(*worker_.delivering);
  }

 private:
  /// Takes the callbacks that have become ready, if it may and there are any, or else gives up the turn.
  void end_round(bool may_go_on) noexcept {
    decltype(worker_.replaced_handlers) replaced;
    const Hold hold{worker_};
    if (may_go_on && !worker_.callbacks.empty()) return worker_.taken_callbacks.take_all_of(worker_.callbacks);
    release_if_delivered();
    if (!worker_.replaced_handlers.empty()) [[unlikely]]
      replaced.swap(worker_.replaced_handlers);
    worker_.callbacks_run += calls_;
    worker_.dispatcher = nullptr;
    has_turn_ = false;
    if (!is_empty(worker_.calling)) worker_.calling.shift_forward();
    if (!is_empty(worker_.calling) || worker_.delivering || !worker_.callbacks.empty() ||
        !worker_.taken_callbacks.empty())
      worker_.raise(UserWork::callbacks);
  }

  /// `length` is how far the message or bundle has been handed to handlers.
  [[nodiscard]] bool has_undelivered() const noexcept {
    return worker_.delivering && worker_.delivering->length < end_of(*worker_.delivering->message);
  }

  static std::size_t end_of(const Unexpected& message) noexcept { return is_bundle(message) ? message.filled : 1; }
  static bool is_bundle(const Unexpected& message) noexcept { return message.label.tag == bundle_tag; }

  void release_if_delivered() noexcept {
    if (worker_.delivering && !has_undelivered()) release_active(*std::exchange(worker_.delivering, nullptr));
  }

  /// Takes the next message, or tells of a lost peer. Returns false if there was neither.
  bool take_next() {
    Responder<const PeerFailure>* mourner = nullptr;
    std::optional<PeerFailure> failure;
    {
      const Hold hold{worker_};
      release_if_delivered();
      const auto [message, lost] = next_caller(worker_);
      worker_.delivering = message;
      has_callers_ = !is_empty(worker_.calling);
      if (message) cache_handler(first_tag(*message->message).handler);
      if (!lost) [[likely]]
        return message != nullptr;
      mourner = worker_.failure_handler.get();
      failure = {static_cast<int>(lost->peer), lost->error, describe_failure(*lost)};
    }
    ++calls_;
    (*mourner)(*failure);
    return true;
  }

  void deliver(Operation& active) {
    Unexpected& message = *active.message;
    if (!is_bundle(message)) {
      active.length = 1;
      return call(active, ActiveTag::of(message.label.tag), message.bytes(), message.announcement.size);
    }
    const Guest* const guest = active.pattern.source->guest.get();
    while (active.length < message.filled) {
      Bundled& entry = *std::launder(reinterpret_cast<Bundled*>(message.bytes() + active.length));
      active.length += Bundled::footprint(entry.size);
      if (!guest || !guest->closing.load(std::memory_order_relaxed)) [[likely]]
        call(active, ActiveTag::of(entry.tag), entry.bytes(), entry.size);
    }
  }

  [[gnu::always_inline]] void call(Operation& active, ActiveTag tag, const std::byte* bytes, std::size_t size) {
    ++calls_;
    if (!handler_ || tag.handler != number_ || worker_.handler_changes.load(std::memory_order_relaxed) != changes_)
        [[unlikely]] {
      if (!look_up(*active.pattern.source, tag)) return;
    }
    const std::size_t payload_bytes = size - (tag.is_long ? 0 : tag.header_bytes);
    ActiveMessage message{{.active = &active,
                           .header = {bytes + (tag.is_long ? 0 : payload_bytes), tag.header_bytes},
                           .payload = bytes,
                           .size = payload_bytes,
                           .call = tag.call}};
    (*handler_)(message);
  }

  static ActiveTag first_tag(Unexpected& message) noexcept {
    return ActiveTag::of(is_bundle(message) ? reinterpret_cast<Bundled*>(message.bytes())->tag : message.label.tag);
  }

  void cache_handler(Handler number) noexcept {
    number_ = number;
    changes_ = worker_.handler_changes.load(std::memory_order_relaxed);
    handler_ = find_handler(worker_, number);
  }

  bool look_up(Link& from, ActiveTag tag) noexcept {
    const Hold hold{worker_};
    cache_handler(tag.handler);
    if (!handler_) report_no_handler(from, tag);
    return handler_ != nullptr;
  }

  WorkerCore& worker_;
  std::uint64_t calls_ = 0;
  Responder<ActiveMessage>* handler_ = nullptr;
  Handler number_{};
  unsigned changes_ = 0;
  bool has_turn_ = false;
  bool has_callers_ = false;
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
  for (;; std::this_thread::sleep_for(std::chrono::microseconds{50})) {
    const Dispatcher turn{worker};
    if (!turn) {
      if (const Hold hold{worker}; worker.dispatcher != ThreadRecord::cached) continue;
    }
    return function(argument);
  }
}

void call_back(Callback& callback, RequestHandle request) {
  WorkerCore& worker = carrier_of(request);
  ThreadRecord& me = *ThreadRecord::cached;
  if (!worker.gate.knock(me)) [[unlikely]]
    return attach_the_long_way(worker, callback, request);
  attach(worker, callback, request);
  Gate::leave(me);
}

void retract(Callback& callback) noexcept {
  const Hold hold{*callback.worker};
  if (callback.next) return void(CallbackQueue::remove(callback));
  operation_of(callback.request).observer = nullptr;
  callback.worker = nullptr;
}

void abandon_user_code(WorkerCore& worker) noexcept {
  if (const Hold hold{worker}; !worker.has_had_user_code) return;
  const auto drop_all = [](void* argument) {
    auto& ended = *static_cast<WorkerCore*>(argument);
    {
      const Hold hold{ended};
      ended.operations.for_each([&](Operation& operation) {
        if (operation.observer != &callback_observer) return;
        operation.callback->abandoned = true;
        if (operation.sends()) return;
        operation.observer = nullptr;
        ended.callbacks.push(*operation.callback);
      });
      ended.taken_callbacks.take_all_of(ended.callbacks);
      for (auto& handler : std::exchange(ended.handlers, {})) ended.replaced_handlers.push_back(std::move(handler));
      ended.replaced_handlers.push_back(std::move(ended.failure_handler));
      ended.handler_changes.fetch_add(1, std::memory_order_relaxed);
    }
    while (Callback* callback = ended.taken_callbacks.pop()) callback->act(*callback, false);
  };
  between_callbacks(worker, drop_all, &worker);
  // With no handler left, this only refuses the rest of a bundle.
  if (const Hold hold{worker}; worker.dispatcher || !worker.delivering) return;
  Dispatcher{worker}.finish_delivering();
}

}  // namespace weft::detail
