#pragma once

#include <deque>
#include <string>

#include "core/control/socket_link.hpp"

namespace weft::detail {

/// A control link on a Unix socket, to a process of the same user.
class UnixLink final : public SocketLink {
 public:
  /// Takes a socket that was accepted.
  UnixLink(Reactor& reactor, Fd socket);
  /// Dials the socket of that name. A name that starts with a null byte is abstract.
  UnixLink(Reactor& reactor, std::string name);

  void send(Greeting message) override;
  void close() noexcept override;

  /// Null if no process of this user listens under that name.
  [[nodiscard]] static std::unique_ptr<UnixLink> dial_if_there(Reactor& reactor, const std::string& name);

  /// A socket that listens under that name.
  [[nodiscard]] static Fd listen(const std::string& name);

 private:
  void connect();
  void start();
  void flush() override;
  void receive() override;

  std::string name_;
  std::deque<Greeting> unsent_;
};

}  // namespace weft::detail
