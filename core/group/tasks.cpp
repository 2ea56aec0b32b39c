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

constinit thread_local Resumption* resumption = nullptr;

RootTask::RootTask(WorkerCore& home) : home_{home} {
  const Hold hold{home};
  if (!home.running()) fail(Errc::closed, "cannot start a task");
  pin_ = &make_finished(home, *home.replies, Role::composite, nullptr, no_error);
}

RootTask::~RootTask() {
  const Hold hold{home_};
  recycle(*pin_);
}

Request RootTask::request() {
  const Hold hold{home_};
  return Request{to_handle(&Composite::launch<Promised>(home_, *home_.replies, pending_))};
}

void RootTask::fulfil() noexcept { end(no_error); }

void RootTask::give_up() noexcept { end(Errc::closed); }

void RootTask::end(Errc error) noexcept {
  const Hold hold{home_};
  ended_ = error == no_error;
  if (pending_) static_cast<Promised*>(pending_)->end(error);
}

void RootTask::dispose() noexcept {
  if (home_.forked()) return;
  Resumption* outermost = nullptr;
  for (Resumption* each = resumption; each; each = each->outer) outermost = each->root == this ? each : outermost;
  if (outermost) return void(outermost->disposed = true);
  const auto destroy = [](void* root) { delete static_cast<RootTask*>(root); };
  bool ended = false;
  if (const Hold hold{home_}; ended_) ended = true;
  ended ? destroy(this) : between_callbacks(home_, destroy, this);
}

void resume(std::coroutine_handle<> coroutine, RootTask* root, WorkerCore& worker) {
  struct Scope : Resumption {
    ~Scope() {
      resumption = outer;
      if (disposed) root->dispose();
    }
  } scope{{.root = root, .worker = &worker, .outer = resumption}};
  resumption = &scope;
  coroutine.resume();
}

WorkerCore& worker_of(RequestHandle request) noexcept { return carrier_of(request); }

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
