#include "core/worker/composite.hpp"

#include "core/worker/receiving.hpp"
#include "core/worker/sending.hpp"
#include "core/worker/sleeping.hpp"

namespace weft::detail {

Operation& Composite::begin(WorkerCore& worker, Space& space, std::size_t size_bytes) noexcept {
  Operation& operation = worker.operations.take_free();
  prepare(operation, space, Role::composite, {.tag = any_tag.value}, nullptr, 0);
  operation.size = 0;
  operation.composite = this;
  operation.enter(Stage::running);
  operation_ = &operation;
  size_bytes_ = size_bytes;
  step();
  return operation;
}

void Composite::step() noexcept {
  if (state_ == State::due) detail::unlink<void>(*this);
  state_ = State::idle;
  if (!advance()) return;
  if (state_ == State::due) detail::unlink<void>(*this);
  Operation& operation = *operation_;
  const std::size_t size_bytes = size_bytes_;
  void* const memory = dynamic_cast<void*>(this);
  this->~Composite();
  operation.worker->blocks.deallocate(memory, size_bytes);
  finish(operation, operation.error);
}

void Composite::wake() noexcept {
  if (state_ != State::idle) return;
  state_ = State::due;
  worker().due.push_back(*this);
  worker().has_chores = true;
}

bool Composite::advance_all(WorkerCore& worker) noexcept {
  const bool any = !worker.due.empty();
  while (!worker.due.empty()) static_cast<Composite&>(worker.due.front()).step();
  return any;
}

void Composite::ask_for_thread(Reach reach) noexcept {
  if (state_ == State::due) detail::unlink<void>(*this);
  state_ = State::asking;
  reach_ = reach;
  WorkerCore& own = worker();
  own.asking.push_back(*this);
  own.raise(UserWork::assistance);
  if (reach == Reach::worker) return;
  own.commons.asking.fetch_add(1);
  for (const auto& slot : own.commons.workers) {
    WorkerCore* other = slot.load(std::memory_order_acquire);
    if (other && other != &own && other->armed.load()) other->wakeup.event.signal();
  }
}

bool Composite::assist_one(WorkerCore& worker) {
  Composite* next = nullptr;
  {
    const Hold hold{worker};
    if (worker.asking.empty()) return false;
    next = &static_cast<Composite&>(worker.asking.front());
    worker.asking.pop_front();
    if (worker.asking.empty()) worker.lower(UserWork::assistance);
    if (next->reach_ == Reach::process) worker.commons.asking.fetch_sub(1);
    next->state_ = State::assisted;
  }
  const auto go_on = [&](Errc error) {
    const Hold hold{worker};
    if (error != no_error) next->fail_with(error);
    next->step();
  };
  try {
    next->assist();
  } catch (...) {
    go_on(Errc::cancelled);
    throw;
  }
  go_on(no_error);
  return true;
}

Operation* Composite::send(const Route& route, ConstBuffer data, std::uint64_t tag) noexcept {
  if (!worker().running()) return fail_with(Errc::closed), nullptr;
  if (send_at_once(route, data.data, data.size, tag)) return nullptr;
  return watch(start_send(make_send(route, Role::send, data.data, data.size, tag)));
}

Operation* Composite::receive(Space& space, Pattern pattern, Buffer buffer, Role role) noexcept {
  if (!worker().running()) return fail_with(Errc::closed), nullptr;
  return watch(&post_receive(worker(), space, role, pattern, buffer.data, buffer.size));
}

Operation* Composite::watch(Operation* part) noexcept {
  if (part && part->at() != Stage::finished) part->observer = this;
  return part;
}

bool Composite::collect(Operation*& part, bool reported) noexcept {
  if (!part) return true;
  if (part->at() != Stage::finished) return false;
  if (reported || part->error != no_error) adopt(*part);
  recycle(*std::exchange(part, nullptr));
  return true;
}

void Composite::adopt(const Operation& part) noexcept {
  if (failed()) return;
  operation_->error = part.error;
  operation_->pattern = part.pattern;
  operation_->size = part.size;
  operation_->capacity = part.capacity;
}

void Composite::fail_with(Errc error) noexcept {
  if (!failed()) operation_->error = error;
}

Operation& make_finished(WorkerCore& worker, Space& space, Role role, Link* link, Errc error) {
  Operation& operation = worker.operations.take(worker);
  prepare(operation, space, role, {.source = link, .tag = any_tag.value}, nullptr, 0);
  operation.size = 0;
  finish(operation, error);
  return operation;
}

}  // namespace weft::detail
