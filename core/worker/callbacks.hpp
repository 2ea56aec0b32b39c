#pragma once

#include <weft/callback.hpp>

namespace weft::detail {

/// Callbacks whose turn has come, the oldest first.
class CallbackQueue {
 public:
  CallbackQueue() noexcept { ends_.next = ends_.previous = &ends_; }
  CallbackQueue(const CallbackQueue&) = delete;

  [[nodiscard]] bool empty() const noexcept { return ends_.next == &ends_; }

  void push(Callback& callback) noexcept { append(callback, callback); }

  void take_all_of(CallbackQueue& other) noexcept {
    if (other.empty()) return;
    append(*other.ends_.next, *other.ends_.previous);
    other.ends_.next = other.ends_.previous = &other.ends_;
  }

  /// Null if there is none.
  Callback* pop() noexcept { return empty() ? nullptr : &remove(*ends_.next); }

  static Callback& remove(Callback& callback) noexcept {
    callback.previous->next = callback.next;
    callback.next->previous = callback.previous;
    callback.worker = nullptr;
    return callback;
  }

 private:
  void append(Callback& first, Callback& last) noexcept {
    last.next = &ends_;
    first.previous = ends_.previous;
    ends_.previous->next = &first;
    ends_.previous = &last;
  }

  Callback ends_{nullptr};
};

}  // namespace weft::detail
