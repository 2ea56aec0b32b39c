#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "core/base/clock.hpp"
#include "core/os/signalling.hpp"

namespace weft::detail {

/// The service thread's event loop. Only the thread that turns it may use it. Handlers may add and remove others, and
/// themselves, and must bear being called for nothing.
class Reactor {
 public:
  using Handler = std::function<void()>;

  /// A handler that runs once, unless it is stopped, restarted or destroyed first.
  class Timer {
   public:
    explicit Timer(Reactor& reactor) noexcept : reactor_{reactor} {}
    Timer(const Timer&) = delete;
    ~Timer() { stop(); }

    void start(Duration delay, Handler handler);
    void stop() noexcept;
    [[nodiscard]] bool running() const noexcept { return running_; }

   private:
    friend class Reactor;
    Reactor& reactor_;
    bool running_ = false;
    std::multimap<Time, Timer*>::iterator place_;
    Handler handler_;
  };

  explicit Reactor(const Clock& clock) : clock_{clock} {}

  /// Calls `handler` while `fd` has any of the epoll `events`, or has failed. Watching it again replaces both.
  void watch(int fd, std::uint32_t events, Handler handler);
  void forget(int fd) noexcept;

  /// Destroys `object` at the end of this turn, for a handler that would otherwise destroy its own caller.
  void dispose(std::shared_ptr<void> object) { disposed_.push_back(std::move(object)); }

  /// Runs the handlers that are due. With `block`, it first sleeps until one is.
  void turn(bool block);

 private:
  const Clock& clock_;
  PollSet set_;
  std::unordered_map<int, Handler> handlers_;
  std::multimap<Time, Timer*> timers_;
  std::vector<std::shared_ptr<void>> disposed_;
};

}  // namespace weft::detail
