#pragma once

#include <array>
#include <ranges>
#include <stop_token>
#include <tuple>
#include <utility>
#include <vector>
#include <weft/task.hpp>

// Ways to combine what can be awaited.

namespace weft {

namespace detail {

template <class T>
inline constexpr bool is_future = false;
template <class T>
inline constexpr bool is_future<Future<T>> = true;

Envelope value_of(const Request&);
template <class T>
ValueOf<T> value_of(const Future<T>&);
template <class T>
ValueOf<T> value_of(const Task<T>&);

template <class Pending>
using AwaitedValue = decltype(value_of(std::declval<Pending&>()));

template <class Pending>
Task<void> until_ready(Pending& pending) {
  co_await TaskAccess::readiness(pending);
}

template <class Pending>
struct ResultAwaiter : Readiness<Pending> {
  using Readiness<Pending>::Readiness;
  auto await_resume() { return this->pending_.result(); }
};

/// Cancels a request or a future if a stop is requested while this lives.
template <class Pending>
auto cancel_upon(const std::stop_token& token, const Pending& pending) {
  return std::stop_callback{token, [&pending] { pending.cancel(); }};
}

}  // namespace detail

/// A request or a future.
template <class T>
concept Pending = requires(T& pending) { pending.result(), pending.handle(); };

/// A request, a future or a task.
template <class T>
concept Awaitable = Pending<T> || detail::is_task<T>;

/// Awaits with no exception: `weft::Result<Envelope> got = co_await weft::result_of(worker.receive(buffer, tag))`.
template <Pending P>
auto result_of(P&& pending) noexcept {
  return detail::ResultAwaiter<std::remove_reference_t<P>>{pending};
}

/// Runs them side by side, and gives a tuple of their values. Once all have ended, it throws for the first that failed.
template <Awaitable... Each>
Task<std::tuple<detail::AwaitedValue<Each>...>> when_all(Each... each) {
  (detail::TaskAccess::start(each), ...);
  std::array<Task<void>, sizeof...(Each)> endings{detail::until_ready(each)...};
  for (Task<void>& ending : endings) co_await ending;
  co_return std::tuple<detail::AwaitedValue<Each>...>{detail::TaskAccess::take(each)...};
}

/// The same for a range that the caller keeps, whose elements it consumes up to the first that failed.
template <std::ranges::forward_range Range>
  requires Awaitable<std::ranges::range_value_t<Range>>
Task<std::vector<detail::AwaitedValue<std::ranges::range_value_t<Range>>>> when_all(Range& range) {
  for (auto& element : range) detail::TaskAccess::start(element);
  for (auto& element : range) co_await detail::TaskAccess::readiness(element);
  std::vector<detail::AwaitedValue<std::ranges::range_value_t<Range>>> values;
  for (auto& element : range) values.push_back(detail::TaskAccess::take(element));
  co_return values;
}

/// As for requests: the index of a future that is done, or nothing if all are empty or the time is up.
template <std::ranges::forward_range Futures>
  requires detail::is_future<std::ranges::range_value_t<Futures>>
[[nodiscard]] std::optional<std::size_t> wait_any_for(const Futures& futures, std::chrono::nanoseconds timeout) {
  struct Borrowed : std::vector<Request, detail::PoolAllocator<Request>> {
    ~Borrowed() {
      for (Request& request : *this) static_cast<void>(request.release());
    }
  } requests;
  for (const auto& future : futures) requests.emplace_back(future.handle());
  return wait_any_for(std::span<const Request>{requests.data(), requests.size()}, timeout);
}

template <std::ranges::forward_range Futures>
  requires detail::is_future<std::ranges::range_value_t<Futures>>
[[nodiscard]] std::optional<std::size_t> wait_any(const Futures& futures) {
  return wait_any_for(futures, std::chrono::nanoseconds::max());
}

/// Awaits it, and cancels it if a stop is requested meanwhile, from any thread.
template <Pending P>
Task<decltype(std::declval<P&>().wait())> stoppable(P pending, std::stop_token token) {
  {
    const auto canceller = detail::cancel_upon(token, pending);
    co_await detail::TaskAccess::readiness(pending);
  }
  co_return pending.wait();
}

/// The same for a thread that blocks.
template <Pending P>
auto wait(P&& pending, const std::stop_token& token) {
  {
    const auto canceller = detail::cancel_upon(token, pending);
    detail::wait_until_done(pending.handle());
  }
  return pending.wait();
}

}  // namespace weft
