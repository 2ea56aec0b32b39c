#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/os/check.hpp"

namespace weft::detail {

/// A queue from a thread that must not block to threads that may.
template <class T>
class Handover {
 public:
  void push(T item) {
    const std::lock_guard lock{mutex_};
    items_.push_back(std::move(item));
    tell();
  }

  void withdraw(const T& item) {
    const std::lock_guard lock{mutex_};
    std::erase(items_, item);
  }

  /// Nothing more will come. The first reason holds.
  void end(Errc error, std::string why) {
    const std::lock_guard lock{mutex_};
    if (!end_) end_.emplace(error, std::move(why));
    tell();
  }

  /// Whether `pop` has anything to say. If not, `on_change` is called once when it may have, and must not call back.
  [[nodiscard]] bool is_ready(std::function<void()> on_change) {
    const std::lock_guard lock{mutex_};
    if (!items_.empty() || end_) return true;
    waiters_.push_back(std::move(on_change));
    return false;
  }

  /// Nothing if the queue is empty. Once it has also ended, it throws the reason.
  std::optional<T> pop() {
    const std::lock_guard lock{mutex_};
    if (items_.empty() && !end_) return std::nullopt;
    if (items_.empty()) fail(end_->first, end_->second);
    T item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

 private:
  void tell() {
    for (const auto& waiter : std::exchange(waiters_, {})) waiter();
  }

  std::mutex mutex_;
  std::vector<std::function<void()>> waiters_;
  std::deque<T> items_;
  std::optional<std::pair<Errc, std::string>> end_;
};

}  // namespace weft::detail
