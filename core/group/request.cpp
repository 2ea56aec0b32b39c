#include <fmt/core.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <weft/request.hpp>

#include "core/group/handles.hpp"
#include "core/wait/waiting.hpp"
#include "core/worker/connecting.hpp"
#include "core/worker/receiving.hpp"
#include "core/worker/sending.hpp"
#include "core/worker/sleeping.hpp"

namespace weft {
namespace {

using namespace detail;

bool pending(const Request& request) noexcept { return !request.done(); }

/// For an operation that is not done. Returns false, at once, if it is not in use either.
[[gnu::always_inline]] inline bool await_live(Operation& operation) {
  if (operation.at() == Stage::free) [[unlikely]]
    return false;
  wait_for_one(operation);
  return true;
}

/// Recycles an operation that has finished, unless it failed. Needs its worker held.
[[gnu::always_inline]] inline bool reap(WorkerCore& worker, Operation& operation, Envelope* envelope) noexcept {
  if (envelope) *envelope = envelope_of(operation);
  if (operation.error != no_error) [[unlikely]]
    return false;
  worker.operations.give_back(operation);
  return true;
}

template <bool with_envelopes>
std::size_t reap_all(std::span<Request> requests, Envelope* envelopes) {
  const auto envelope_for = [&](const Request* request) {
    return with_envelopes ? envelopes + (request - requests.data()) : nullptr;
  };
  std::size_t failures = 0;
  for (Request *next = requests.data(), *const end = next + requests.size(); next != end;) {
    Operation* operation = to_operation(next->handle());
    if (!operation) {
      static_cast<void>(next->finish(envelope_for(next)));
      ++next;
      continue;
    }
    if (!operation->done() && !await_live(*operation)) {
      ++failures;
      ++next;
      continue;
    }
    // One hold serves the whole run of requests that have finished by now.
    WorkerCore& worker = *operation->worker;
    const Hold hold{worker};
    do {
      if (reap(worker, *operation, envelope_for(next))) [[likely]] {
        static_cast<void>(next->release());
      } else {
        ++failures;
      }
    } while (++next != end && (operation = to_operation(next->handle())) && operation->worker == &worker &&
             operation->done());
  }
  return failures;
}

void try_cancel(Operation& operation) noexcept {
  const Hold hold{*operation.worker};
  cancel(operation);
}

std::string explain(const Operation& operation) {
  const Link* link = operation.pattern.source;
  switch (operation.error) {
    case Errc::truncated:
      return fmt::format("a message of {} bytes from {} with tag {} does not fit a buffer of {} bytes", operation.size,
                         peer_name(*link), operation.pattern.tag, operation.capacity);
    case Errc::cancelled: return "the request was cancelled";
    case Errc::closed: return "the context shut down before the request had finished";
    case Errc::no_handler: return peer_name(*link) + " has no handler of that number";
    case Errc::declined: return peer_name(*link) + " has declined the message, or has not replied to it";
    case Errc::bad_key: return peer_name(*link) + " has no region with that key";
    case Errc::out_of_bounds: return "the access does not lie within its span of memory at " + peer_name(*link);
    case Errc::misaligned: return "the word at " + peer_name(*link) + " does not lie at a multiple of its size";
    case Errc::invalid_argument:
      if (link && operation.role == Role::composite && operation.size < operation.capacity)
        return fmt::format("{} sent {} bytes where {} are expected", peer_name(*link), operation.size,
                           operation.capacity);
      [[fallthrough]];
    default: return link ? describe_failure(*link) : make_error_code(operation.error).message();
  }
}

Time deadline_for(const Operation& operation, Duration timeout) noexcept {
  return deadline_after(operation.worker->commons.clock->now(), timeout);
}

/// Polls once each worker that has a pending request.
void make_progress(std::span<const Request> requests) {
  bool moved = false;
  boost::container::small_vector<WorkerCore*, 8> polled;
  for (const Request& request : requests) {
    if (!pending(request)) continue;
    WorkerCore* worker = to_operation(request.handle())->worker;
    if (std::ranges::find(polled, worker) != polled.end()) continue;
    moved |= poll_once(*polled.emplace_back(worker));
  }
  if (!moved && !polled.empty()) test_was_idle(*polled.back());
}

std::optional<std::size_t> first_done(std::span<const Request> requests) noexcept {
  const auto found = std::ranges::find_if(requests, [](const Request& request) { return request && request.done(); });
  return found == requests.end() ? std::nullopt : std::optional{static_cast<std::size_t>(found - requests.begin())};
}

}  // namespace

constinit AddressFilter<64> operation_addresses;

bool is_stale(RequestHandle request) noexcept {
  const Operation* operation = to_operation(request);
  return operation && operation->at() == Stage::free;
}

void detail::reject_empty_request() {
  fail(Errc::invalid_argument, "the request, future or task is empty: it has been moved from or consumed");
}

void detail::wait_until_done(RequestHandle request) {
  Operation* const operation = to_operation(request);
  if (operation && !operation->done()) wait_for_any({&operation, 1});
}

bool Request::complete(Handle handle, Envelope* envelope) {
  Operation& operation = *reinterpret_cast<Operation*>(handle);
  if (!operation.done() && !await_live(operation)) return false;
  WorkerCore& worker = *operation.worker;
  const Hold hold{worker};
  return reap(worker, operation, envelope);
}

void Request::drop(Handle handle) noexcept {
  Operation& operation = *to_operation(handle);
  if (operation.worker->forked() || is_stale(handle)) return;
  if (!operation.done()) try_cancel(operation);
  wait_quietly(operation);
  const Hold hold{*operation.worker};
  recycle(operation);
}

Result<Envelope> Request::take_failure() { return *Request{release()}.failure(); }

void detail::throw_failure(const Failure& failure) { throw std::system_error{failure.code, failure.message}; }

void Request::raise() { throw_failure(*take_failure().failure()); }

bool Request::done_within(std::chrono::nanoseconds timeout) const {
  Operation* const operation = to_operation(handle_);
  return done() || wait_for_any({&operation, 1}, deadline_for(*operation, timeout));
}

bool Request::test() const {
  if (done()) return true;
  WorkerCore& worker = *to_operation(handle_)->worker;
  if (!poll_once(worker)) test_was_idle(worker);
  return done();
}

bool Request::done() const noexcept {
  const Operation* operation = to_operation(handle_);
  static_assert(Stage::free < Stage::finished);
  return !operation || operation->stage.load(std::memory_order_acquire) <= Stage::finished;
}

Envelope Request::envelope() const noexcept {
  const Operation* operation = to_operation(handle_);
  return operation && operation->done() ? envelope_of(*operation) : Envelope{};
}

std::optional<Failure> Request::failure() const {
  if (is_stale(handle_))
    return Failure{.code = Errc::invalid_argument,
                   .message = "the request has been consumed already",
                   .envelope = {},
                   .attachment = {}};
  const Operation* operation = to_operation(handle_);
  if (!operation || !operation->done() || operation->error == no_error) return std::nullopt;
  const Hold hold{*operation->worker};
  return Failure{.code = operation->error,
                 .message = explain(*operation),
                 .envelope = envelope_of(*operation),
                 .received = operation->error == Errc::truncated ? operation->capacity : 0,
                 .attachment = operation->space->attachment};
}

void Request::cancel() const noexcept {
  if (!done()) try_cancel(*to_operation(handle_));
}

void Request::detach() noexcept {
  Operation* operation = to_operation(release());
  if (!operation) return;
  const Hold hold{*operation->worker};
  detail::detach(*operation);
}

std::size_t finish_all(std::span<Request> requests, Envelope* envelopes) {
  return envelopes ? reap_all<true>(requests, envelopes) : reap_all<false>(requests, nullptr);
}

void wait_all(std::span<Request> requests, std::span<Envelope> envelopes) {
  if (!envelopes.empty() && envelopes.size() != requests.size())
    fail(Errc::invalid_argument, fmt::format("{} envelopes for {} requests", envelopes.size(), requests.size()));
  if (finish_all(requests, envelopes.empty() ? nullptr : envelopes.data()) == 0) return;
  Request first;
  for (Request& request : requests) {
    Request failed = std::move(request);
    if (!first) first = std::move(failed);
  }
  first.raise();
}

bool wait_all_for(std::span<Request> requests, std::chrono::nanoseconds timeout, std::span<Envelope> envelopes) {
  std::optional<Time> deadline;
  for (const Request& request : requests) {
    if (request.done()) continue;
    Operation* const operation = to_operation(request.handle());
    if (!deadline) deadline = deadline_for(*operation, timeout);
    if (!wait_for_any({&operation, 1}, *deadline)) return false;
  }
  wait_all(requests, envelopes);
  return true;
}

bool test_all(std::span<const Request> requests) {
  make_progress(requests);
  return std::ranges::none_of(requests, pending);
}

std::optional<std::size_t> wait_any(std::span<const Request> requests) {
  return wait_any_for(requests, Duration::max());
}

std::optional<std::size_t> wait_any_for(std::span<const Request> requests, std::chrono::nanoseconds timeout) {
  if (const auto found = first_done(requests)) return found;
  boost::container::small_vector<Operation*, 64, PoolAllocator<Operation*>> operations;
  for (const Request& request : requests) {
    if (request) operations.push_back(to_operation(request.handle()));
  }
  if (operations.empty()) return std::nullopt;
  wait_for_any({operations.data(), operations.size()},
               timeout == Duration::max() ? never : deadline_for(*operations.front(), timeout));
  return first_done(requests);
}

std::optional<std::size_t> test_any(std::span<const Request> requests) {
  if (const auto found = first_done(requests)) return found;
  make_progress(requests);
  return first_done(requests);
}

Request Message::receive(Buffer buffer) && {
  return receive_scattered({.arrangement = {}, .base = buffer.data, .size = buffer.size});
}

Request Message::receive_scattered(const Scattered& memory) {
  Operation* claim = to_operation(claim_.handle());
  if (!claim) fail(Errc::invalid_argument, "the message has already been received");
  check_scattered(memory, true);
  const Hold hold{*claim->worker};
  receive_claimed(*claim, memory.base, memory.size, memory.arrangement);
  return std::move(claim_);
}

}  // namespace weft
