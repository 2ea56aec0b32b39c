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

/// Recycles an operation that has finished, unless it failed. Needs its worker held.
[[gnu::always_inline]] inline bool reap(WorkerCore& worker, Operation& operation, Envelope* envelope) noexcept {
  if (envelope) *envelope = envelope_of(operation);
  if (operation.error != no_error) [[unlikely]]
    return false;
  worker.operations.give_back(operation);
  return true;
}

template <bool with_envelopes>
std::size_t reap_all(std::span<Request> requests, Envelope* envelopes) noexcept {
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
    if (!operation->done()) wait_for_one(*operation);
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
  if (operation.at() == Stage::posted) return withdraw(operation, Errc::cancelled);
  if (operation.sends()) cancel_send(operation);
}

std::string explain(const Operation& operation) {
  const Link* link = operation.pattern.source;
  switch (operation.error) {
    case Errc::truncated:
      return fmt::format("a message of {} bytes from {} with tag {} does not fit a buffer of {} bytes", operation.size,
                         peer_name(*link), operation.pattern.tag, operation.capacity);
    case Errc::cancelled: return "the request was cancelled";
    case Errc::closed: return "the context shut down before the request had finished";
    default:
      if (!link->reason.empty()) return link->reason;
      return peer_name(*link) + (is_guest(link->peer) ? " is disconnected" : " is shutting down");
  }
}

/// Polls once each worker that has a pending request.
void make_progress(std::span<const Request> requests) noexcept {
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

bool Request::complete(Handle handle, Envelope* envelope) noexcept {
  Operation& operation = *reinterpret_cast<Operation*>(handle);
  if (!operation.done()) wait_for_one(operation);
  WorkerCore& worker = *operation.worker;
  const Hold hold{worker};
  return reap(worker, operation, envelope);
}

void Request::drop(Handle handle) noexcept {
  Operation& operation = *to_operation(handle);
  if (operation.worker->forked()) return;
  if (!operation.done()) try_cancel(operation);
  if (!operation.done()) wait_for_one(operation);
  const Hold hold{*operation.worker};
  recycle(operation);
}

void Request::raise() {
  const Failure why = *failure();
  *this = {};
  throw std::system_error{why.code, why.message};
}

std::optional<Envelope> Request::wait_for(std::chrono::nanoseconds timeout) {
  if (!done()) {
    Operation* const operation = to_operation(handle_);
    const Time now = operation->worker->commons.clock->now();
    if (!wait_for_any({&operation, 1}, timeout < never - now ? now + std::max(timeout, Duration{0}) : never))
      return std::nullopt;
  }
  return wait();
}

bool Request::test() const noexcept {
  if (done()) return true;
  WorkerCore& worker = *to_operation(handle_)->worker;
  if (!poll_once(worker)) test_was_idle(worker);
  return done();
}

bool Request::done() const noexcept {
  const Operation* operation = to_operation(handle_);
  return !operation || operation->done();
}

Envelope Request::envelope() const noexcept {
  const Operation* operation = to_operation(handle_);
  return operation && operation->done() ? envelope_of(*operation) : Envelope{};
}

std::optional<Failure> Request::failure() const {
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

std::size_t finish_all(std::span<Request> requests, Envelope* envelopes) noexcept {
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

bool test_all(std::span<const Request> requests) noexcept {
  make_progress(requests);
  return std::ranges::none_of(requests, pending);
}

std::optional<std::size_t> wait_any(std::span<const Request> requests) noexcept {
  if (const auto found = first_done(requests)) return found;
  boost::container::small_vector<Operation*, 64> operations;
  for (const Request& request : requests) {
    if (request) operations.push_back(to_operation(request.handle()));
  }
  if (!operations.empty()) wait_for_any({operations.data(), operations.size()});
  return first_done(requests);
}

std::optional<std::size_t> test_any(std::span<const Request> requests) noexcept {
  if (const auto found = first_done(requests)) return found;
  make_progress(requests);
  return first_done(requests);
}

Request Message::receive(Buffer buffer) && {
  Operation* claim = to_operation(claim_.handle());
  if (!claim) fail(Errc::invalid_argument, "the message has already been received");
  if (!buffer.data && buffer.size != 0) fail(Errc::invalid_argument, "the receive buffer is null");
  const Hold hold{*claim->worker};
  receive_claimed(*claim, buffer.data, buffer.size);
  return std::move(claim_);
}

}  // namespace weft
