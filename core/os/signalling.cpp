#include "core/os/signalling.hpp"

#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <boost/container/small_vector.hpp>

namespace weft::detail {

timespec to_timespec(std::chrono::nanoseconds duration) noexcept {
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(duration);
  return {.tv_sec = seconds.count(), .tv_nsec = (duration - seconds).count()};
}

void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected, Timeout timeout) noexcept {
  const timespec limit = timeout ? to_timespec(*timeout) : timespec{};
  ::syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, timeout ? &limit : nullptr);
}

void futex_wake(std::atomic<std::uint32_t>& word, int count) noexcept {
  ::syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, count);
}

void sleep_on(std::span<const int> descriptors, Timeout timeout) {
  boost::container::small_vector<pollfd, 8> watched;
  for (const int fd : descriptors) watched.push_back({.fd = fd, .events = POLLIN, .revents = 0});
  const timespec limit = timeout ? to_timespec(*timeout) : timespec{};
  ::ppoll(watched.data(), watched.size(), timeout ? &limit : nullptr, nullptr);
}

Event::Event() : fd_{Fd::open("creating an eventfd", [] { return ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); })} {}

void Event::signal() const noexcept { ::eventfd_write(fd_.get(), 1); }

void Event::clear() const noexcept {
  eventfd_t count = 0;
  ::eventfd_read(fd_.get(), &count);
}

PollSet::PollSet() : fd_{Fd::open("creating an epoll set", [] { return ::epoll_create1(EPOLL_CLOEXEC); })} {}

void PollSet::watch(int fd, std::uint32_t events, void* cookie) const {
  epoll_event event{.events = events, .data = {.ptr = cookie}};
  if (::epoll_ctl(fd_.get(), EPOLL_CTL_MOD, fd, &event) == 0) return;
  if (::epoll_ctl(fd_.get(), EPOLL_CTL_ADD, fd, &event) == 0) return;
  fail_errno(errno == ENOSPC ? "watching a descriptor, with fs.epoll.max_user_watches used up"
                             : "watching a descriptor");
}

void PollSet::forget(int fd) const noexcept { ::epoll_ctl(fd_.get(), EPOLL_CTL_DEL, fd, nullptr); }

}  // namespace weft::detail
