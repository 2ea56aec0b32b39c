#pragma once

#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "core/os/signalling.hpp"

namespace weft::detail {

/// Work that any thread may hand to one thread, which does it in order whenever `fd` is readable.
class Errands {
 public:
  using Errand = std::function<void()>;

  /// Returns false, having dropped the errand, after `close`.
  bool post(Errand errand) {
    const std::lock_guard lock{mutex_};
    if (closed_) return false;
    waiting_.push_back(std::move(errand));
    event_.signal();
    return true;
  }

  void run() {
    event_.clear();
    for (const Errand& errand : take()) errand();
  }

  /// Takes no more. Those that wait can still be run.
  void close() noexcept {
    const std::lock_guard lock{mutex_};
    closed_ = true;
  }

  [[nodiscard]] int fd() const noexcept { return event_.fd().get(); }

 private:
  std::vector<Errand> take() noexcept {
    const std::lock_guard lock{mutex_};
    return std::exchange(waiting_, {});
  }

  Event event_;
  std::mutex mutex_;
  std::vector<Errand> waiting_;
  bool closed_ = false;
};

}  // namespace weft::detail
