#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/transport/transport.hpp"
#include "net/acceptor.hpp"
#include "net/address.hpp"
#include "net/cookie.hpp"

namespace weft::detail::net {

class TcpChannel;
class TcpPort;

/// Gets a channel its connection. The leading side listens, and sends its port and two cookies over the control link.
/// The other calls and writes the first cookie, and the leader answers with the second. If the call does not get
/// through, as to a host behind address translation, the two swap roles once.
class Handshake final : Acceptor::Host {
 public:
  Handshake(TcpPort& port, TcpChannel& channel, Link& link, PeerFacts peer);
  Handshake(const Handshake&) = delete;
  ~Handshake();

  void greet(Greeting* received);

  /// Goes on with a call, as far as its socket allows.
  void advance() noexcept;

  /// Gives up on a call that has rung for too long. Returns whether one is still ringing.
  bool check(Time now) noexcept;

 private:
  enum class State : std::uint8_t { idle, listening, ringing, awaiting_answer };

  void invite();
  Address listen();
  void call() noexcept;
  void on_connected();
  void read_answer();
  void hang_up() noexcept;
  void on_failed_call(std::string_view why) noexcept;
  void give_up(std::string_view why) noexcept;

  void on_call(Fd socket) noexcept override;
  void on_no_call(std::string_view why) noexcept override { give_up(why); }

  TcpPort& port_;
  TcpChannel& channel_;
  Link& link_;
  const PeerFacts peer_;
  State state_ = State::idle;
  bool invited_ = false;
  bool called_ = false;
  int calls_ = 0;
  Cookies cookies_{};
  Address own_;
  Address remote_;
  Fd socket_;
  Time deadline_;
  CookieReader reader_;
};

}  // namespace weft::detail::net
