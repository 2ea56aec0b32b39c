#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "core/control/socket_link.hpp"
#include "net/control/race.hpp"

namespace weft::detail::net {

/// A control link on a TCP connection whose handshake has succeeded. Each message follows its length in 32 bits.
class TcpLink final : public SocketLink {
 public:
  /// Takes a socket that was accepted.
  TcpLink(Reactor& reactor, Fd socket, std::chrono::seconds timeout);
  /// Dials.
  TcpLink(Reactor& reactor, const std::vector<Address>& addresses, const Key& key, std::chrono::seconds timeout);

  void send(Greeting message) override;
  void close() noexcept override;

 private:
  void start();
  void flush() override;
  void receive() override;

  const std::chrono::seconds timeout_;
  std::unique_ptr<Race> race_;
  int send_error_ = 0;
  std::string unsent_;
  std::string received_;  // The start of one message.
};

}  // namespace weft::detail::net
