#include "net/socket.hpp"

#include <netinet/tcp.h>

#include <algorithm>

namespace weft::detail::net {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

void set_option(const Fd& socket, int level, int name, int value) {
  check(::setsockopt(socket.get(), level, name, &value, sizeof value), "setting a TCP option");
}

Fd open_socket(int family) {
  Fd socket = Fd::open("opening a TCP socket", [&] { return ::socket(family, SOCK_STREAM | socket_flags, 0); });
  // Accepted sockets inherit this from their listener.
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

[[noreturn]] void fail_at(const char* doing, const Address& address) {
  const int error = errno;
  throw std::system_error{error, std::system_category(), doing + address.text()};
}

Address ask_address(const Fd& socket, decltype(::getsockname) ask) {
  sockaddr_storage found{};
  socklen_t size = sizeof found;
  check(ask(socket.get(), reinterpret_cast<sockaddr*>(&found), &size), "reading a socket's address");
  return Address{reinterpret_cast<const sockaddr*>(&found)};
}

}  // namespace

bool has_ipv6() try { return static_cast<bool>(open_socket(AF_INET6)); } catch (const std::system_error& error) {
  if (error.code() != std::errc::address_family_not_supported) throw;
  return false;
}

Fd listen_on(const Address& address) {
  Fd socket = open_socket(address.family());
  if (address.family() == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // A server that restarts must get its port back while its old connections linger.
  if (address.port() != 0) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (::bind(socket.get(), address.data(), address.size()) != 0 || ::listen(socket.get(), SOMAXCONN) != 0)
    fail_at("listening on ", address);
  return socket;
}

Fd accept_from(const Fd& listener) {
  const auto lock = exclude_fork();
  const int accepted = ::accept4(listener.get(), nullptr, nullptr, socket_flags);
  if (accepted >= 0) return Fd{accepted};
  if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
    fail_errno("accepting a TCP connection");
  // Any other error is that of a connection that died in the queue. The listener stays readable if more wait.
  return {};
}

Fd start_connecting(const Address& remote) {
  Fd socket = open_socket(remote.family());
  if (::connect(socket.get(), remote.data(), remote.size()) != 0 && errno != EINPROGRESS)
    fail_at("connecting to ", remote);
  return socket;
}

int take_error(const Fd& socket) noexcept {
  int error = 0;
  socklen_t size = sizeof error;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

Address local_address(const Fd& socket) { return ask_address(socket, ::getsockname); }

Address remote_address(const Fd& socket) { return ask_address(socket, ::getpeername); }

void keep_alive(const Fd& socket, std::chrono::seconds limit) {
  if (limit.count() == 0) return;
  // Half of the time is quiet, and the other half is for probes, several so that losing one does no harm.
  constexpr int most_probes = 5;
  constexpr std::int64_t longest_s = 32767;  // The kernel's bound on both periods.
  const auto limit_s = static_cast<int>(std::clamp<std::int64_t>(limit.count(), 2, longest_s));
  const int probes = std::min(most_probes, limit_s / 2);
  const int interval_s = limit_s / 2 / probes;
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, limit_s - probes * interval_s);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval_s);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, probes);
}

void limit_unacknowledged(const Fd& socket, std::chrono::seconds limit) {
  const std::chrono::milliseconds bounded = std::min<std::chrono::seconds>(limit, std::chrono::days{1});
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(bounded.count()));
}

}  // namespace weft::detail::net
