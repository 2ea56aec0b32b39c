#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>
#include <weft/envelope.hpp>
#include <weft/export.hpp>

namespace weft {

/// Why a request failed.
struct Failure {
  std::error_code code;
  std::string message;               ///< Names the peer, or the sizes of a truncated receive.
  Envelope envelope;                 ///< Of the message, if one had matched.
  std::size_t received = 0;          ///< How many bytes of it are in the buffer.
  std::shared_ptr<void> attachment;  ///< What `Group::attach` stored in the request's group.
};

namespace detail {
[[noreturn]] WEFT_API void throw_failure(const Failure& failure);
}

/// Stands for `void` where a value is needed.
struct Nothing {};

template <class T>
using ValueOf = std::conditional_t<std::is_void_v<T>, Nothing, T>;

/// A value, or the failure that took its place.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(ValueOf<T> value) : value_{std::move(value)} {}
  Result(Failure failure) : failure_{std::make_shared<const Failure>(std::move(failure))} {}

  explicit operator bool() const noexcept { return !failure_; }
  [[nodiscard]] std::error_code error() const noexcept { return failure_ ? failure_->code : std::error_code{}; }
  /// Null after a success.
  [[nodiscard]] const Failure* failure() const noexcept { return failure_.get(); }

  /// All of these throw the failure, as a `std::system_error`.
  ValueOf<T>& value() & {
    if (failure_) [[unlikely]]
      detail::throw_failure(*failure_);
    return *value_;
  }
  const ValueOf<T>& value() const& { return const_cast<Result*>(this)->value(); }
  ValueOf<T> value() && { return std::move(value()); }
  ValueOf<T>& operator*() { return value(); }
  const ValueOf<T>& operator*() const { return value(); }
  ValueOf<T>* operator->() { return &value(); }
  const ValueOf<T>* operator->() const { return &value(); }

 private:
  std::optional<ValueOf<T>> value_;
  std::shared_ptr<const Failure> failure_;
};

}  // namespace weft
