#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "core/base/clock.hpp"
#include "core/os/check.hpp"

namespace weft::detail {

/// A queue from a thread that must not block to threads that may.
template <class T>
class Handover {
 public:
  void push(T item) {
    const std::lock_guard lock{mutex_};
    items_.push_back(std::move(item));
    changed_.notify_one();
  }

  void withdraw(const T& item) {
    const std::lock_guard lock{mutex_};
    std::erase(items_, item);
  }

  /// Nothing more will come. The first reason holds.
  void end(Errc error, std::string why) {
    const std::lock_guard lock{mutex_};
    if (!end_) end_.emplace(error, std::move(why));
    changed_.notify_all();
  }

  /// Nothing if the deadline passes first. Once the queue has ended and is empty, it throws the reason.
  std::optional<T> pop(Time deadline) {
    std::unique_lock lock{mutex_};
    if (!changed_.wait_until(lock, deadline, [this] { return !items_.empty() || end_; })) return std::nullopt;
    if (items_.empty()) fail(end_->first, end_->second);
    T item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<T> items_;
  std::optional<std::pair<Errc, std::string>> end_;
};

}  // namespace weft::detail
