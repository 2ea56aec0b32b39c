// The public calls of tasks, timers and event loops.

#include <weft/worker.hpp>

#include "core/group/handles.hpp"
#include "core/wait/user_code.hpp"
#include "core/worker/event_loop.hpp"
#include "core/worker/sleeping.hpp"
#include "core/worker/timers.hpp"

namespace weft {
namespace detail {
namespace {

class Promised final : public Composite {
 public:
  explicit Promised(Composite*& pending) noexcept : pending_{pending} { pending_ = this; }

  void end(Errc error) noexcept {
    if (!std::exchange(pending_, nullptr)) return;
    if (error != no_error) fail_with(error);
    step();
  }
  void cancel() noexcept override { end(Errc::cancelled); }
  void close() noexcept override { end(Errc::closed); }

 private:
  bool advance() noexcept override { return !pending_; }

  Composite*& pending_;
};

}  // namespace

Promise::Promise(WorkerCore& worker) : worker_{worker} {
  const Hold hold{worker};
  if (!worker.running()) fail(Errc::closed, "cannot start a task");
  pin_ = &make_finished(worker, *worker.replies, Role::composite, nullptr, no_error);
}

Promise::~Promise() {
  if (worker_.forked()) return;
  const Hold hold{worker_};
  recycle(*pin_);
}

Request Promise::request() {
  const Hold hold{worker_};
  return Request{to_handle(&Composite::launch<Promised>(worker_, *worker_.replies, pending_))};
}

void Promise::fulfil() noexcept {
  const Hold hold{worker_};
  if (pending_) static_cast<Promised*>(pending_)->end(no_error);
}

RequestHandle Promise::next_turn() const noexcept { return done_at(worker_); }

void Promise::between_callbacks(void (*function)(void*), void* argument) noexcept {
  if (!worker_.forked()) detail::between_callbacks(worker_, function, argument);
}

}  // namespace detail

using namespace detail;

Request Worker::after(std::chrono::nanoseconds delay) const {
  WorkerCore& worker = core();
  const Hold hold{worker};
  return Request{to_handle(&start_timer(worker, *worker.replies, delay))};
}

void Worker::forbid_nesting() const {
  const Hold hold{core()};
  if (core().dispatcher == ThreadRecord::cached)
    fail(Errc::invalid_argument, "a callback cannot run a task of its own worker to the end: spawn or await it");
}

int Worker::fd() const {
  WorkerCore& worker = core();
  const Hold hold{worker};
  if (!worker.loop) worker.loop = std::make_unique<EventLoop>(worker.wakeup);
  return worker.loop->fd();
}

}  // namespace weft
