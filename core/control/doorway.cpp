#include "core/control/doorway.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <optional>

#include "core/os/log.hpp"

namespace weft::detail {
namespace {

/// The kernel has no event for the return of descriptors or memory.
constexpr Duration shortage_pause = std::chrono::milliseconds{10};

int accept_on(const Fd& listener) noexcept {
  return ::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

}  // namespace

Doorway::Doorway(Reactor& reactor, Fd listener, std::function<void(Fd)> accept)
    : reactor_{reactor},
      timer_{reactor},
      listener_{std::move(listener)},
      spare_{listener_.duplicate()},
      accept_{std::move(accept)} {
  resume();
}

void Doorway::resume() {
  reactor_.watch(listener_.get(), EPOLLIN, [this] { accept_one(); });
}

void Doorway::pause(Duration time) {
  reactor_.forget(listener_.get());
  timer_.start(time, [this] {
    try {
      resume();
    } catch (const std::system_error&) {
      pause(shortage_pause);
    }
  });
}

void Doorway::accept_one() {
  std::optional<ForkExclusion> lock{std::in_place};
  if (!spare_) {
    if (const int spare = ::fcntl(listener_.get(), F_DUPFD_CLOEXEC, 0); spare >= 0) spare_ = Fd{spare};
  }
  if (const int number = accept_on(listener_); number >= 0) {
    Fd socket{number};
    lock.reset();
    warned_ = false;
    accept_(std::move(socket));
  } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
    turn_away();
  }
}

void Doorway::turn_away() {
  spare_ = {};
  const int caller = accept_on(listener_);
  if (caller < 0) return pause(shortage_pause);
  // It stays the spare, or else another thread could take its number.
  ::dup3(listener_.get(), caller, O_CLOEXEC);
  spare_ = Fd{caller};
  if (!std::exchange(warned_, true))
    warn("turned a peer away: this process has run out of file descriptors (see ulimit -n)");
}

}  // namespace weft::detail
