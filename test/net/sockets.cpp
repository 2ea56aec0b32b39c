#include "test/net/sockets.hpp"

#include <fcntl.h>
#include <sys/epoll.h>

#include <algorithm>
#include <filesystem>
#include <random>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses these names
extern "C" {
int __real_bind(int socket, const sockaddr* address, socklen_t size);
int __real_connect(int socket, const sockaddr* address, socklen_t size);
int __real_epoll_ctl(int set, int action, int descriptor, epoll_event* event);
ssize_t __real_recv(int socket, void* bytes, std::size_t size, int flags);
ssize_t __real_send(int socket, const void* bytes, std::size_t size, int flags);
ssize_t __real_recvmsg(int socket, msghdr* message, int flags);
ssize_t __real_sendmsg(int socket, const msghdr* message, int flags);
}

namespace weft::test {
namespace {

bool is_ip(int socket) {
  int domain = 0;
  socklen_t size = sizeof domain;
  return ::getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && (domain == AF_INET || domain == AF_INET6);
}

/// Any order of magnitude is as likely as another.
std::size_t allowance(int socket, std::size_t size) {
  thread_local std::mt19937 random{7};
  return interference.cut_up && is_ip(socket) ? std::min(size, 1 + (random() % (2UL << random() % 17))) : size;
}

template <class Call>
ssize_t with_allowance(int socket, msghdr message, Call call) {
  std::vector<iovec> parts{message.msg_iov, message.msg_iov + message.msg_iovlen};
  std::size_t left = allowance(socket, SIZE_MAX);
  for (iovec& part : parts) left -= part.iov_len = std::min(part.iov_len, left);
  message.msg_iov = parts.data();
  return call(&message);
}

int fail_with(int error) {
  errno = error;
  return -1;
}

}  // namespace

extern "C" {
int __wrap_bind(int socket, const sockaddr* address, socklen_t size) {
  return interference.no_ipv4 && address->sa_family == AF_INET ? fail_with(EADDRNOTAVAIL)
                                                               : __real_bind(socket, address, size);
}

int __wrap_connect(int socket, const sockaddr* address, socklen_t size) {
  Address target{address};
  if (!interference.connect || target.family() == AF_UNSPEC) return __real_connect(socket, address, size);
  const int error = interference.connect(target);
  return error != 0 ? fail_with(error) : __real_connect(socket, target.data(), target.size());
}

int __wrap_epoll_ctl(int set, int action, int descriptor, epoll_event* event) {
  const bool refused = action == EPOLL_CTL_ADD && interference.watches_until_refusal-- == 0;
  return refused ? fail_with(ENOSPC) : __real_epoll_ctl(set, action, descriptor, event);
}

ssize_t __wrap_recv(int socket, void* bytes, std::size_t size, int flags) {
  return __real_recv(socket, bytes, allowance(socket, size), flags);
}

ssize_t __wrap_send(int socket, const void* bytes, std::size_t size, int flags) {
  // A new connection takes a cookie whole.
  return __real_send(socket, bytes, size <= 16 ? size : allowance(socket, size), flags);
}

ssize_t __wrap_recvmsg(int socket, msghdr* message, int flags) {
  if (!is_ip(socket)) return __real_recvmsg(socket, message, flags);
  return with_allowance(socket, *message, [&](msghdr* less) { return __real_recvmsg(socket, less, flags); });
}

ssize_t __wrap_sendmsg(int socket, const msghdr* message, int flags) {
  return with_allowance(socket, *message, [&](msghdr* less) { return __real_sendmsg(socket, less, flags); });
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

void Side::greet(const Worker& through) const {
  constexpr Tag greeting{99};
  Request sent = through.peer(other).send({}, greeting);
  through.receive({}, greeting, {.from = other}).wait();
  sent.wait();
  EXPECT_EQ(through.peer(other).transport(), "tcp");
}

void run_over_tcp(const std::function<void(Rank&)>& body, std::vector<std::string> environment) {
  environment.emplace_back("WEFT_TRANSPORTS=tcp");
  run_ranks({.environment = std::move(environment)}, body);
}

void run_connected(const std::function<void(Side&)>& body, std::vector<std::string> environment) {
  run_over_tcp(
      [&](Rank& rank) {
        Side side{rank};
        side.greet(side.worker);
        rank.meet();
        body(side);
      },
      std::move(environment));
}

std::vector<int> descriptors() {
  std::vector<int> all;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"})
    all.push_back(std::stoi(entry.path().filename()));
  std::erase_if(all, [](int descriptor) { return ::fcntl(descriptor, F_GETFD) < 0; });
  return all;
}

std::vector<int> ip_sockets() {
  std::vector<int> all = descriptors();
  // What the test was started with is not Weft's.
  std::erase_if(all, [](int descriptor) { return !is_ip(descriptor) || ::fcntl(descriptor, F_GETFD) != FD_CLOEXEC; });
  return all;
}

int data_socket() {
  const auto all = ip_sockets();
  EXPECT_EQ(all.size(), 1);
  return all.at(0);
}

int connect_plainly(const Address& address) {
  const int socket = ::socket(address.family(), SOCK_STREAM, 0);
  EXPECT_EQ(__real_connect(socket, address.data(), address.size()), 0);
  return socket;
}

}  // namespace weft::test
