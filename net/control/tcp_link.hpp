#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "core/control/control_network.hpp"
#include "net/control/race.hpp"

namespace weft::detail::net {

/// A control link on a TCP connection whose handshake has succeeded. Each message follows its length in 32 bits.
class TcpLink final : public ControlLink {
 public:
  /// Takes a socket that was accepted.
  TcpLink(Reactor& reactor, Fd socket, std::chrono::seconds timeout);
  /// Dials.
  TcpLink(Reactor& reactor, const std::vector<Address>& addresses, const Key& key, std::chrono::seconds timeout);
  ~TcpLink() override { close(); }

  void send(Greeting message) override;
  void finish() override;
  void close() noexcept override;
  [[nodiscard]] PeerFacts facts() const override { return facts_; }

 private:
  void start();
  void watch(bool writable);
  void flush();
  void receive();
  void end(std::string why);

  Reactor& reactor_;
  Reactor::Timer timer_;
  const std::chrono::seconds timeout_;
  std::unique_ptr<Race> race_;
  Fd socket_;
  bool connected_ = false;
  bool finishing_ = false;
  bool awaits_room_ = false;
  int send_error_ = 0;
  PeerFacts facts_;
  std::string unsent_;
  std::string received_;  // The start of one message.
};

}  // namespace weft::detail::net
