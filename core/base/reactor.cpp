#include "core/base/reactor.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>

namespace weft::detail {

void Reactor::Timer::start(Duration delay, Handler handler) {
  stop();
  handler_ = std::move(handler);
  place_ = reactor_.timers_.emplace(reactor_.clock_.now() + delay, this);
  running_ = true;
}

void Reactor::Timer::stop() noexcept {
  if (std::exchange(running_, false)) reactor_.timers_.erase(place_);
}

void Reactor::watch(int fd, std::uint32_t events, Handler handler) {
  set_.watch(fd, events, reinterpret_cast<void*>(static_cast<std::intptr_t>(fd)));
  handlers_[fd] = std::move(handler);
}

void Reactor::forget(int fd) noexcept {
  if (handlers_.erase(fd)) set_.forget(fd);
}

void Reactor::turn(bool block) {
  int timeout_ms = block ? -1 : 0;
  if (block && !timers_.empty()) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(timers_.begin()->first - clock_.now());
    timeout_ms = static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, 3'600'000));
  }
  std::array<epoll_event, 64> events;
  const int count = ::epoll_wait(set_.fd(), events.data(), events.size(), timeout_ms);
  if (count < 0 && errno != EINTR) fail_errno("waiting for control messages");
  for (int i = 0; i < count; ++i) {
    const auto fd = static_cast<int>(reinterpret_cast<std::intptr_t>(events[static_cast<std::size_t>(i)].data.ptr));
    if (const auto found = handlers_.find(fd); found != handlers_.end()) Handler{found->second}();
  }
  for (const Time now = clock_.now(); !timers_.empty() && timers_.begin()->first <= now;) {
    Timer& timer = *timers_.begin()->second;
    timer.stop();
    Handler{std::move(timer.handler_)}();
  }
  std::exchange(disposed_, {}).clear();
}

}  // namespace weft::detail
