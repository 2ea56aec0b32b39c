#include "core/control/unix_network.hpp"

#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/control/unix_link.hpp"
#include "core/os/log.hpp"

namespace weft::detail {

UnixNetwork::~UnixNetwork() {
  if (!listener_) return;
  reactor_->forget(listener_.get());
  if (!folder_.empty()) ::unlink(own_name_.c_str());
}

std::string UnixNetwork::socket_name(std::uint64_t id) const {
  return (folder_.empty() ? std::string(1, '\0') : folder_ + '/') + fmt::format("weft-{:016x}", id);
}

std::string UnixNetwork::listen(Reactor& reactor, const Job&, std::uint64_t own_id, Acceptor accept) {
  reactor_ = &reactor;
  accept_ = std::move(accept);
  own_name_ = socket_name(own_id);
  listener_ = UnixLink::listen(own_name_);
  spare_ = listener_.duplicate();
  reactor.watch(listener_.get(), EPOLLIN, [this] { accept_all(); });
  return {};
}

std::unique_ptr<ControlLink> UnixNetwork::dial(std::uint64_t id, std::string_view) {
  return std::make_unique<UnixLink>(*reactor_, socket_name(id));
}

void UnixNetwork::accept_all() {
  const auto accept_one = [&] { return ::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); };
  for (;;) {
    const auto lock = exclude_fork();
    if (const int socket = accept_one(); socket >= 0) {
      accept_(std::make_unique<UnixLink>(*reactor_, Fd{socket}));
      continue;
    }
    if (errno != EMFILE && errno != ENFILE) return;
    spare_ = {};
    const int caller = accept_one();
    if (caller >= 0) {
      warn("turned a peer away: this process has run out of file descriptors (see ulimit -n)");
      ::close(caller);
    }
    spare_ = listener_.duplicate();
    if (caller < 0) return;
  }
}

}  // namespace weft::detail
