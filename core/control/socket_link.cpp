#include "core/control/socket_link.hpp"

#include <sys/epoll.h>

namespace weft::detail {

void SocketLink::open() {
  // Only this first watch takes memory or a place under the kernel's limit.
  try {
    watch();
  } catch (const std::system_error& error) {
    return end(error.what());
  }
  connected_ = true;
  flush();
}

void SocketLink::await_room(bool wanted) {
  if (std::exchange(awaits_room_, wanted) != wanted) watch();
}

void SocketLink::watch() {
  reactor_.watch(socket_.get(), EPOLLIN | (awaits_room_ ? EPOLLOUT : 0U), [this] {
    if (awaits_room_) flush();
    receive();
  });
}

void SocketLink::finish() {
  finishing_ = true;
  if (connected_) flush();
}

void SocketLink::end(std::string why) {
  close();
  on_closed(std::move(why));
}

void SocketLink::close() noexcept {
  timer_.stop();
  if (socket_) reactor_.forget(socket_.get());
  socket_ = {};
  connected_ = false;
}

}  // namespace weft::detail
