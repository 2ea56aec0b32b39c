#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>
#include <weft/request.hpp>

namespace weft {

/// A container of plain data that a request can own: `std::vector<double>`, `std::string`, `std::array<int, 4>`.
template <class C>
concept Container = std::is_object_v<C> && std::movable<C> && WritableDataRange<C&> && !std::ranges::view<C>;

template <class C>
concept ResizableContainer = Container<C> && requires(C container) { container.resize(std::size_t{}); };

/// A message, and the container that it is in.
template <class C>
struct Received {
  C data;
  Envelope envelope;
};

namespace detail {

/// Where a future's value is made. It does not move, and outlives the request.
template <class T>
struct Slot : PooledObject {
  virtual ~Slot() = default;
  virtual ValueOf<T> take(const Envelope& envelope) = 0;

  // Either stands in place of the request's outcome.
  std::exception_ptr exception;
  std::unique_ptr<Failure> failure;
};

/// A slot for data that a request reads or writes. It gives a `Received` or the data itself.
template <class T, class Data = T>
struct DataSlot : Slot<T> {
  explicit DataSlot(Data initial = {}) : data{std::move(initial)} {}

  T take(const Envelope& envelope) override {
    if constexpr (std::is_same_v<T, Data>) {
      return std::move(data);
    } else {
      return {std::move(data), envelope};
    }
  }

  Data data;
};

/// Makes room for a message. An application thread calls it, with nothing held.
struct Sizer {
  virtual Buffer make_room(std::size_t size_bytes) noexcept = 0;

 protected:
  ~Sizer() = default;
};

template <class T, class C>
struct SizedSlot final : DataSlot<T, C>, Sizer {
  explicit SizedSlot(std::size_t most) : most_bytes{most} {}

  Buffer make_room(std::size_t size_bytes) noexcept override {
    try {
      this->data.resize((size_bytes < most_bytes ? size_bytes : most_bytes) / sizeof(std::ranges::range_value_t<C>));
      return this->data;
    } catch (...) {
      this->exception = std::current_exception();
      return {};
    }
  }

  std::size_t most_bytes;
};

}  // namespace detail

/// A request that gives a `T`, and owns the memory for it. It is finished, and dropped, as a `Request` is.
template <class T>
class [[nodiscard]] Future {
 public:
  Future() noexcept = default;
  Future(Request request, std::unique_ptr<detail::Slot<T>> slot) noexcept
      : source_{.slot = std::move(slot)}, request_{std::move(request)} {}
  Future(Request done, ValueOf<T> value) : source_{.value = std::move(value)}, request_{std::move(done)} {}
  Future(Future&&) noexcept = default;
  Future& operator=(Future&& other) noexcept {
    request_ = std::move(other.request_);
    source_ = std::move(other.source_);
    return *this;
  }

  /// False for a default, moved-from or consumed future, which cannot be waited for.
  explicit operator bool() const noexcept { return bool{request_}; }

  T wait() {
    if (source_.value && request_.release() != Request::empty_handle) return static_cast<T>(*std::move(source_.value));
    return static_cast<T>(result().value());
  }

  std::optional<ValueOf<T>> wait_for(std::chrono::nanoseconds timeout) {
    if (!request_.done_within(timeout)) return std::nullopt;
    return result().value();
  }

  /// An exception that ended a task, or that the container threw, is still thrown.
  Result<T> result() {
    if (!request_) detail::reject_empty_request();
    return source_.conclude(request_.result());
  }

  template <std::invocable<Result<T>> Function>
  void then(Function function) && {
    if (!request_) detail::reject_empty_request();
    if (source_.value) {
      std::move(request_).then([value = *std::move(source_.value), f = std::move(function)](
                                   const Result<Envelope>&) mutable { f(Result<T>{std::move(value)}); });
    } else {
      std::move(request_).then([source = std::move(source_), f = std::move(function)](
                                   const Result<Envelope>& outcome) mutable { f(source.conclude(outcome)); });
    }
  }

  /// Lets it finish unobserved. The worker frees what it owns.
  void detach() {
    if (request_) std::move(*this).then([](const Result<T>&) {});
  }

  [[nodiscard]] bool test() const { return request_.test(); }
  [[nodiscard]] bool done() const noexcept { return request_.done(); }
  void cancel() const noexcept { request_.cancel(); }
  [[nodiscard]] Request::Handle handle() const noexcept { return request_.handle(); }

 private:
  /// It has a value if the request was done inside the posting call, and else a slot.
  struct Source {
    Result<T> conclude(const Result<Envelope>& outcome) {
      if (value) return *std::move(value);
      const auto ended = std::move(slot);
      if (ended->exception) std::rethrow_exception(ended->exception);
      if (ended->failure) return *ended->failure;
      if (!outcome) return *outcome.failure();
      return ended->take(*outcome);
    }

    std::optional<ValueOf<T>> value{};
    std::unique_ptr<detail::Slot<T>> slot{};
  };

  Source source_;
  Request request_;
};

}  // namespace weft
