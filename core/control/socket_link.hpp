#pragma once

#include <string>

#include "core/control/control_network.hpp"

namespace weft::detail {

/// What control links on any kind of socket have in common.
class SocketLink : public ControlLink {
 public:
  ~SocketLink() override { SocketLink::close(); }

  void finish() final;
  void close() noexcept override;
  [[nodiscard]] PeerFacts facts() const final { return facts_; }

 protected:
  explicit SocketLink(Reactor& reactor, Fd socket = {})
      : reactor_{reactor}, timer_{reactor}, socket_{std::move(socket)} {}

  /// Starts to carry messages, now that the socket is connected.
  void open();
  /// Has `flush` called when there is room, or no longer.
  void await_room(bool wanted);
  void end(std::string why);

  virtual void flush() = 0;
  virtual void receive() = 0;

  Reactor& reactor_;
  Reactor::Timer timer_;
  Fd socket_;
  bool connected_ = false;
  bool finishing_ = false;
  bool awaits_room_ = false;
  PeerFacts facts_;

 private:
  void watch();
};

}  // namespace weft::detail
