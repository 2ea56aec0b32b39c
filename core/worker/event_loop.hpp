#pragma once

#include <sys/epoll.h>

#include <utility>

#include "core/transport/transport.hpp"

namespace weft::detail {

/// The descriptor that a user's event loop watches. While the loop rests, the worker is armed, so its poll set tells of
/// what arrives; whoever else touches the worker may take that away, and so alerts the loop.
class EventLoop {
 public:
  explicit EventLoop(const Wakeup& wakeup) {
    set_.watch(wakeup.set.fd(), EPOLLIN);
    set_.watch(event_.fd().get(), EPOLLIN);
    summon();
  }

  [[nodiscard]] int fd() const noexcept { return set_.fd(); }

  /// The loop has called `progress`, which ends with `rest` or `summon`.
  void attend() noexcept { resting_ = false; }

  void rest() noexcept {
    resting_ = true;
    if (std::exchange(signalled_, false)) event_.clear();
  }

  void summon() noexcept {
    resting_ = false;
    if (!std::exchange(signalled_, true)) event_.signal();
  }

  void alert() noexcept {
    if (resting_) summon();
  }

 private:
  Event event_;
  PollSet set_;
  bool resting_ = false;
  bool signalled_ = false;
};

}  // namespace weft::detail
