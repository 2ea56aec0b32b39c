#include "net/control/tcp_link.hpp"

#include <fmt/core.h>

#include <array>

#include "core/base/wire.hpp"
#include "net/socket.hpp"

namespace weft::detail::net {

TcpLink::TcpLink(Reactor& reactor, Fd socket, std::chrono::seconds timeout)
    : SocketLink{reactor, std::move(socket)}, timeout_{timeout} {
  timer_.start({}, [this] { start(); });
}

TcpLink::TcpLink(Reactor& reactor, const std::vector<Address>& addresses, const Key& key, std::chrono::seconds timeout)
    : SocketLink{reactor}, timeout_{timeout} {
  race_ = std::make_unique<Race>(reactor, addresses, key, timeout, [this](Fd socket, const std::string& why) {
    race_.reset();
    socket_ = std::move(socket);
    socket_ ? start() : end(why);
  });
}

void TcpLink::start() {
  try {
    facts_.own_address = local_address(socket_).host();
    facts_.peer_address = remote_address(socket_).host();
    watch_for_silence(socket_, timeout_);
  } catch (const std::system_error& error) {
    return end(error.code().message());
  }
  open();
}

void TcpLink::send(Greeting message) {
  unsent_ += pack(static_cast<std::uint32_t>(message.bytes.size())) + message.bytes;
  if (connected_ && !awaits_room_) flush();
}

void TcpLink::flush() {
  if (!unsent_.empty()) {
    const ssize_t sent = ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      unsent_.erase(0, static_cast<std::size_t>(sent));
    } else if (errno != EAGAIN && errno != ENOBUFS && errno != ENOMEM) {
      // The reading side reports it, after what the peer had sent.
      if (send_error_ == 0) send_error_ = errno;
      unsent_.clear();
    }
  }
  await_room(!unsent_.empty());
  if (!finishing_ || !unsent_.empty()) return;
  // Closing with a byte unread would reset the connection and drop what is on its way, so the peer closes first. One
  // that is stopped has had everything in its kernel long before the timeout.
  ::shutdown(socket_.get(), SHUT_WR);
  if (timeout_.count() != 0) timer_.start(timeout_, [this] { end("finished"); });
}

void TcpLink::receive() {
  std::array<char, 4 * control_message_bytes> bytes;
  const ssize_t size = ::recv(socket_.get(), bytes.data(), bytes.size(), 0);
  if (size < 0 && errno == EAGAIN) return;
  if (size <= 0) {
    const int error = size < 0 ? errno : send_error_;
    if (error == 0) return end("its connection closed");
    return end(fmt::format("{}: {}", facts_.peer_address, std::system_category().message(error)));
  }
  const std::string all = std::exchange(received_, {}).append(bytes.data(), static_cast<std::size_t>(size));
  std::string_view rest = all;
  while (connected_) {
    std::string_view body = rest;
    const auto length = take<std::uint32_t>(body);
    if (length && *length > control_message_bytes) return end("it sent a control message that is too long");
    if (!length || body.size() < *length) break;
    rest = body.substr(*length);
    on_message({.bytes = std::string{body.substr(0, *length)}, .descriptors = {}});
  }
  received_ = rest;
}

void TcpLink::close() noexcept {
  SocketLink::close();
  race_.reset();
}

}  // namespace weft::detail::net
