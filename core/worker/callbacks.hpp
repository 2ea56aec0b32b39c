#pragma once

#include <weft/callback.hpp>

namespace weft::detail {

/// Callbacks whose turn has come, the oldest first.
class CallbackQueue {
 public:
  CallbackQueue() noexcept { ends_.next = ends_.previous = &ends_; }
  CallbackQueue(const CallbackQueue&) = delete;

  [[nodiscard]] bool empty() const noexcept { return ends_.next == &ends_; }

  void push(Callback& callback) noexcept {
    callback.awaited = {};
    callback.next = &ends_;
    callback.previous = ends_.previous;
    ends_.previous = ends_.previous->next = &callback;
  }

  /// Null if there is none.
  Callback* pop() noexcept { return empty() ? nullptr : &remove(*ends_.next); }

  static Callback& remove(Callback& callback) noexcept {
    callback.previous->next = callback.next;
    callback.next->previous = callback.previous;
    callback.worker = nullptr;
    return callback;
  }

  void abandon_all() noexcept {
    for (Callback* each = ends_.next; each != &ends_; each = each->next) each->abandoned = true;
  }

 private:
  Callback ends_;
};

}  // namespace weft::detail
