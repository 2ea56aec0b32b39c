#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <span>

#include "api/tools/mpiexec/error.hpp"
#include "api/tools/mpiexec/fd.hpp"

namespace weft::mpiexec {

/// Many descriptors behind one, so that the cost of a wake-up does not grow with the number of ranks.
class Poller {
 public:
  [[nodiscard]] int fd() const { return epoll_.get(); }

  void add(int fd, std::uint64_t key) { control(EPOLL_CTL_ADD, fd, key, EPOLLIN); }
  void watch_writable(int fd, std::uint64_t key, bool wanted) {
    control(EPOLL_CTL_MOD, fd, key, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
  }
  /// Closing is not enough: a child that is in the middle of exec still holds the file open.
  void remove(int fd) { control(EPOLL_CTL_DEL, fd, 0, 0); }

  /// Never blocks. The result lasts until the next call.
  std::span<const epoll_event> ready() {
    const int count = ::epoll_wait(fd(), events_.data(), static_cast<int>(events_.size()), 0);
    return {events_.data(), static_cast<std::size_t>(count > 0 ? count : 0)};
  }

 private:
  void control(int operation, int target, std::uint64_t key, std::uint32_t events) {
    epoll_event event{.events = events, .data = {.u64 = key}};
    checked(::epoll_ctl(fd(), operation, target, &event), "watch a descriptor");
  }

  Fd epoll_{checked(::epoll_create1(EPOLL_CLOEXEC), "create an epoll set")};
  std::array<epoll_event, 64> events_{};
};

}  // namespace weft::mpiexec
