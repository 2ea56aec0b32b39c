#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>

#include "core/os/fd.hpp"

// The kernel's ways to sleep and to wake. Every sleep may return early.

namespace weft::detail {

using Timeout = std::optional<std::chrono::nanoseconds>;

/// Sleeps if `word` still holds `expected`.
void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected, Timeout timeout = {}) noexcept;
void futex_wake(std::atomic<std::uint32_t>& word, int count = 1) noexcept;

/// Sleeps until one of the descriptors is readable.
void sleep_on(std::span<const int> descriptors, Timeout timeout);

/// An eventfd: readable from `signal` until `clear`.
class Event {
 public:
  Event();
  explicit Event(Fd fd) noexcept : fd_{std::move(fd)} {}

  void signal() const noexcept;
  void clear() const noexcept;
  [[nodiscard]] const Fd& fd() const noexcept { return fd_; }

 private:
  Fd fd_;
};

/// An epoll set.
class PollSet {
 public:
  PollSet();

  /// Adds `fd`, or changes what is watched on it.
  void watch(int fd, std::uint32_t events, void* cookie = nullptr) const;
  void forget(int fd) const noexcept;
  [[nodiscard]] int fd() const noexcept { return fd_.get(); }

 private:
  Fd fd_;
};

timespec to_timespec(std::chrono::nanoseconds duration) noexcept;

}  // namespace weft::detail
