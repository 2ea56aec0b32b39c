#pragma once

#include <chrono>
#include <concepts>
#include <optional>
#include <span>
#include <utility>
#include <weft/buffer.hpp>
#include <weft/callback.hpp>
#include <weft/envelope.hpp>
#include <weft/export.hpp>
#include <weft/result.hpp>
#include <weft/scattered.hpp>

namespace weft {

namespace detail {
[[noreturn]] WEFT_API void reject_empty_request();
WEFT_API void wait_until_done(RequestHandle request);
}  // namespace detail

/// An operation in flight. Its buffer is Weft's until it is done. Dropping a pending request cancels it, and waits
/// until the buffer is safe. It may move between threads and outlive the one that posted it. Every wait and test runs
/// the callbacks of the request's worker, and passes on what they throw; the request is then still pending.
class [[nodiscard]] WEFT_API Request {
 public:
  /// A request as one word, for C interfaces: `empty_handle`, the address of an operation, which is a multiple of 64,
  /// or an odd number for one that succeeded inside the posting call.
  using Handle = detail::RequestHandle;
  static constexpr Handle empty_handle{0};
  static constexpr Handle done_handle{1};  ///< It belongs to no worker, and so takes no callback.
  static constexpr bool is_operation(Handle handle) noexcept { return detail::is_operation(handle); }

  Request() noexcept = default;
  explicit Request(Handle handle) noexcept : handle_{handle} {}
  Request(Request&& other) noexcept : handle_{other.release()} {}
  Request& operator=(Request&& other) noexcept {
    Request old{std::exchange(handle_, other.release())};
    return *this;
  }
  ~Request() {
    if (is_operation(handle_)) drop(handle_);
  }

  /// False for a default, moved-from or consumed request. Every call treats such a one as done.
  explicit operator bool() const noexcept { return handle_ != empty_handle; }

  /// Waits, and consumes the request. Throws `std::system_error` if it failed.
  Envelope wait() {
    Envelope envelope;
    if (!finish(&envelope)) raise();
    return envelope;
  }

  /// As `wait`, but a timeout returns nothing and leaves the operation running.
  std::optional<Envelope> wait_for(std::chrono::nanoseconds timeout) {
    return done_within(timeout) ? std::optional{wait()} : std::nullopt;
  }

  /// As `wait`, but returns a failure.
  Result<Envelope> result() {
    Envelope envelope;
    if (finish(&envelope)) [[likely]]
      return envelope;
    return take_failure();
  }

  /// Hands the request to its worker, which calls `function` once, in a later wait, test or `progress`.
  template <std::invocable<Result<Envelope>> Function>
  void then(Function function) && {
    if (handle_ <= done_handle) detail::reject_empty_request();
    auto* const continuation = new Continuation<Function>{std::move(function)};
    detail::call_back(*continuation, release());
  }

  /// Waits for at most so long, and says whether it is done. It consumes nothing.
  [[nodiscard]] bool done_within(std::chrono::nanoseconds timeout) const;

  /// Waits. On success it stores the envelope if asked to, consumes the request and returns true. A failed request is
  /// kept, for `failure`.
  [[nodiscard]] bool finish(Envelope* envelope = nullptr) {
    if (is_operation(handle_)) {
      if (!complete(handle_, envelope)) return false;
    } else if (envelope) {
      *envelope = {};
    }
    handle_ = empty_handle;
    return true;
  }

  /// Makes progress once, and says whether a wait would return at once. It consumes nothing.
  [[nodiscard]] bool test() const;

  /// As `test`, but makes no progress.
  [[nodiscard]] bool done() const noexcept;

  /// The envelope of a request that is done, without consuming it.
  [[nodiscard]] Envelope envelope() const noexcept;

  /// Why a request that is done failed, or nothing if it succeeded.
  [[nodiscard]] std::optional<Failure> failure() const;

  /// Asks to cancel. The request then fails with `Errc::cancelled` if it had not matched, and else finishes as usual.
  void cancel() const noexcept;

  /// Lets the operation finish unobserved. The buffer must stay valid until the program knows that it has.
  void detach() noexcept;

  /// Gives up ownership, to be taken back with `Request{handle}`.
  [[nodiscard]] Handle release() noexcept { return std::exchange(handle_, empty_handle); }
  [[nodiscard]] Handle handle() const noexcept { return handle_; }

 private:
  friend void wait_all(std::span<Request> requests, std::span<Envelope> envelopes);

  template <class Function>
  struct Continuation : detail::Consumer, detail::PooledObject {
    explicit Continuation(Function&& f) : Consumer{call}, function{std::move(f)} {}

    static void call(Callback& base, bool run) {
      const std::unique_ptr<Continuation> self{static_cast<Continuation*>(&base)};
      // The function may own the buffer, and so ends after the request.
      if (Request left{self->request}; !run || is_operation(left.handle_)) [[unlikely]] {
        if (run) self->function(left.result());
        return;
      }
      self->function(Result<Envelope>{self->envelope});
    }

    Function function;
  };

  Result<Envelope> take_failure();
  static bool complete(Handle handle, Envelope* envelope);
  static void drop(Handle handle) noexcept;
  [[noreturn]] void raise();

  Handle handle_ = empty_handle;
};

// The requests of one call below may belong to different workers.

/// Waits for all and consumes them, then throws for the first that failed. `envelopes` is empty or as long as
/// `requests`.
WEFT_API void wait_all(std::span<Request> requests, std::span<Envelope> envelopes = {});

/// As `wait_all`, but keeps the requests that failed and returns how many did. `envelopes` may be null.
[[nodiscard]] WEFT_API std::size_t finish_all(std::span<Request> requests, Envelope* envelopes = nullptr);

/// Makes progress once, and says whether all are done. It consumes nothing.
[[nodiscard]] WEFT_API bool test_all(std::span<const Request> requests);

/// Waits until a request that is not empty is done, and returns its index without consuming it. Returns nothing if all
/// are empty.
[[nodiscard]] WEFT_API std::optional<std::size_t> wait_any(std::span<const Request> requests);

/// As `wait_any`, but a timeout also returns nothing.
[[nodiscard]] WEFT_API std::optional<std::size_t> wait_any_for(std::span<const Request> requests,
                                                               std::chrono::nanoseconds timeout);

/// As `wait_all`, but a timeout returns false and consumes nothing.
[[nodiscard]] WEFT_API bool wait_all_for(std::span<Request> requests, std::chrono::nanoseconds timeout,
                                         std::span<Envelope> envelopes = {});

/// As `wait_any`, but makes progress once and does not wait.
[[nodiscard]] WEFT_API std::optional<std::size_t> test_any(std::span<const Request> requests);

/// A message that `Group::claim` took out of matching, so that no other receive can get it. Dropping it discards it.
class [[nodiscard]] WEFT_API Message {
 public:
  /// Takes back what `release` gave.
  explicit Message(Request::Handle handle) noexcept : claim_{handle} {}

  [[nodiscard]] Envelope envelope() const noexcept { return claim_.envelope(); }
  Request receive(Buffer buffer) &&;
  template <std::same_as<Scattered> Memory>
  Request receive(const Memory& memory) && {
    return receive_scattered(memory);
  }
  [[nodiscard]] Request::Handle release() noexcept { return claim_.release(); }

 private:
  Request receive_scattered(const Scattered& memory);

  Request claim_;
};

}  // namespace weft
