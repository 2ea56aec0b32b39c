#include "net/handshake.hpp"

#include <fmt/core.h>

#include "core/base/delay.hpp"
#include "core/base/wire.hpp"
#include "core/worker/uplink.hpp"
#include "net/channel.hpp"
#include "net/port.hpp"
#include "net/socket.hpp"

namespace weft::detail::net {
namespace {

/// A listener that strangers are flooding may hang up on a slow peer. Something that always does is not the peer.
constexpr int most_calls = 100;

/// It has no address: a peer can have this side call only the host that the control link has proved to be its own.
struct Invitation {
  Cookies cookies;
  std::uint32_t port;
  std::uint32_t ip_version;  ///< Which loopback, on one host.
};

Address parse_host(const std::string& host) {
  const auto address = Address::parse_host(host);
  if (!address) fail(Errc::unreachable, fmt::format("\"{}\" is no IP address", host));
  return *address;
}

}  // namespace

Handshake::Handshake(TcpPort& port, TcpChannel& channel, Link& link, PeerFacts peer)
    : port_{port}, channel_{channel}, link_{link}, peer_{std::move(peer)} {}

Handshake::~Handshake() { hang_up(); }

void Handshake::greet(Greeting* received) {
  if (!received) return invite();
  std::string_view bytes = received->bytes;
  if (bytes.empty() && invited_) return;
  const auto invitation = take<Invitation>(bytes);
  if (!invitation || !bytes.empty() || invitation->port > UINT16_MAX || called_)
    fail(Errc::protocol, "a malformed invitation");
  // The call itself passes the control link by, whose far end would go on to warn of a late answer.
  if (!invited_) reply(link_, {});
  hang_up();
  called_ = true;
  cookies_ = invitation->cookies;
  const Address host = peer_.peer_address.empty() ? Address::loopback(invitation->ip_version == 6 ? AF_INET6 : AF_INET)
                                                  : parse_host(peer_.peer_address);
  remote_ = host.with_port(static_cast<std::uint16_t>(invitation->port));
  call();
}

void Handshake::invite() {
  invited_ = true;
  cookies_ = {.call = Cookie::random(), .answer = Cookie::random()};
  own_ = listen();
  state_ = State::listening;
  const Invitation invitation{
      .cookies = cookies_, .port = own_.port(), .ip_version = own_.family() == AF_INET6 ? 6U : 4U};
  reply(link_, {.bytes = pack(invitation), .descriptors = {}});
}

Address Handshake::listen() {
  const auto listen_at = [this](const Address& own) { return port_.acceptor().expect(*this, own, cookies_.call); };
  if (!peer_.own_address.empty()) return listen_at(parse_host(peer_.own_address));
  try {
    return listen_at(Address::loopback(AF_INET));
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::address_not_available && error.code() != std::errc::address_family_not_supported)
      throw;
    return listen_at(Address::loopback(AF_INET6));
  }
}

void Handshake::on_call(Fd socket) noexcept {
  delay_point();
  state_ = State::idle;
  if (!cookies_.answer.write_to(socket)) return give_up("it hung up");
  channel_.open(std::move(socket));
}

void Handshake::call() noexcept {
  hang_up();
  if (++calls_ > most_calls) return on_failed_call("whatever listens there keeps hanging up");
  try {
    socket_ = start_connecting(remote_);
    port_.watch(socket_, EPOLLOUT, channel_);
  } catch (const std::system_error& error) {
    return on_failed_call(error.code().message());
  }
  state_ = State::ringing;
  deadline_ = port_.silence_limit().count() == 0 ? never : std::chrono::steady_clock::now() + port_.silence_limit();
  port_.start_checking();
}

void Handshake::advance() noexcept {
  delay_point();
  try {
    if (state_ == State::ringing) return on_connected();
    if (state_ == State::awaiting_answer) read_answer();
  } catch (const std::system_error& error) {
    on_failed_call(error.code().message());
  }
}

void Handshake::on_connected() {
  const int error = take_error(socket_);
  if (error != 0 && error != ECONNRESET && error != EPIPE) throw std::system_error{error, std::system_category()};
  if (!cookies_.call.write_to(socket_)) return errno == EAGAIN ? void() : call();
  port_.watch(socket_, EPOLLIN, channel_);
  // From here on the peer's kernel has answered, and a peer that is only late must not fail.
  keep_alive(socket_, port_.silence_limit());
  reader_ = {};
  state_ = State::awaiting_answer;
}

void Handshake::read_answer() {
  const auto progress = reader_.read(socket_);
  if (progress == CookieReader::Progress::waiting) return;
  if (progress == CookieReader::Progress::hung_up) return call();
  if (!reader_.cookie().matches(cookies_.answer)) return on_failed_call("something else answered");
  port_.unwatch(socket_);
  state_ = State::idle;
  channel_.open(std::move(socket_));
}

bool Handshake::check(Time now) noexcept {
  if (state_ == State::ringing) advance();
  if (state_ == State::ringing && now >= deadline_)
    on_failed_call(fmt::format("no answer in {} s", port_.silence_limit().count()));
  return state_ == State::ringing;
}

void Handshake::hang_up() noexcept {
  if (state_ == State::listening) port_.acceptor().forget(*this);
  if (socket_) port_.unwatch(socket_);
  socket_ = {};
  state_ = State::idle;
}

void Handshake::on_failed_call(std::string_view why) noexcept {
  hang_up();
  const std::string failure = fmt::format("connecting to {}: {}", remote_.text(), why);
  if (invited_) return give_up(fmt::format("{}; nor could it connect to {}", failure, own_.text()));
  try {
    invite();
  } catch (const std::exception& error) {
    give_up(fmt::format("{}; {}", failure, error.what()));
  }
}

void Handshake::give_up(std::string_view why) noexcept {
  state_ = State::idle;
  break_link(link_, Errc::unreachable, fmt::format("cannot be reached (tcp: {})", why));
}

}  // namespace weft::detail::net
