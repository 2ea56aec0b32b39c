#pragma once

#include <deque>
#include <string>

#include "core/control/control_network.hpp"

namespace weft::detail {

/// A control link on a Unix socket, to a process of the same user.
class UnixLink final : public ControlLink {
 public:
  /// Takes a socket that was accepted.
  UnixLink(Reactor& reactor, Fd socket);
  /// Dials the socket of that name. A name that starts with a null byte is abstract.
  UnixLink(Reactor& reactor, std::string name);
  ~UnixLink() override { close(); }

  void send(Greeting message) override;
  void finish() override;
  void close() noexcept override;
  [[nodiscard]] PeerFacts facts() const override { return facts_; }

  /// Null if no process of this user listens under that name.
  [[nodiscard]] static std::unique_ptr<UnixLink> dial_if_there(Reactor& reactor, const std::string& name);

  /// A socket that listens under that name.
  [[nodiscard]] static Fd listen(const std::string& name);

 private:
  void connect();
  void start();
  void watch(bool writable);
  void flush();
  void receive();
  void end(std::string why);

  Reactor& reactor_;
  Reactor::Timer timer_;
  std::string name_;
  Fd socket_;
  bool connected_ = false;
  bool finishing_ = false;
  bool awaits_room_ = false;
  PeerFacts facts_;
  std::deque<Greeting> unsent_;
};

}  // namespace weft::detail
