#pragma once

#include <sys/epoll.h>

#include <array>
#include <optional>
#include <span>
#include <thread>

#include "core/base/clock.hpp"
#include "core/os/signalling.hpp"
#include "net/counters.hpp"
#include "net/ring.hpp"

namespace weft::detail::net {

/// A port's descriptors, and when it is worth a system call to ask which are ready. Just after traffic it is at every
/// poll. Once they are quiet a doorbell says when, and with no doorbell to be had, the clock does.
class Readiness {
 public:
  Readiness(bool io_uring, Counters& counters) : io_uring_{io_uring}, counters_{counters} {}

  [[nodiscard]] const PollSet& set() const noexcept { return set_; }

  [[nodiscard]] bool due() noexcept {
    if (doorbell_set_) [[likely]]
      return doorbell_->rung();
    if (blind_polls_ == 0) return eager_looks_ != 0 || due_by_the_clock();
    --blind_polls_;
    return false;
  }

  /// The result lasts until the next look.
  [[nodiscard]] std::span<const epoll_event> look() noexcept;

  /// The traffic that was seen goes another way from now on.
  void calm() noexcept { eager_looks_ = 0; }

  /// Makes a look due if anything is ready, as after a sleep.
  void wake() noexcept {
    next_look_ = {};
    blind_polls_ = 0;
    claim_ = 0;
  }

 private:
  [[nodiscard]] bool due_by_the_clock() noexcept;
  void set_doorbell() noexcept;

  bool doorbell_set_ = false;
  std::optional<Doorbell> doorbell_;
  unsigned eager_looks_ = 0;
  unsigned blind_polls_ = 0;  // So many more do not read the clock.
  Time last_reading_{};
  Time next_look_{};
  Duration gap_{};

  std::thread::id ringer_;    // The thread that made the doorbell.
  std::thread::id claimant_;  // The thread that would make the next,
  unsigned claim_ = 0;        // the quiet looks that it has taken in a row,
  unsigned price_ = 16;       // and how many it needs. That doubles, so threads that take turns make few.

  bool io_uring_;
  Counters& counters_;
  PollSet set_;
  std::array<epoll_event, 128> events_{};
};

}  // namespace weft::detail::net
