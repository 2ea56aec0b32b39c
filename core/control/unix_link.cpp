#include "core/control/unix_link.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace weft::detail {
namespace {

/// The kernel has no event for the end of a full listen queue, or of too many descriptors in flight.
constexpr Duration retry_delay = std::chrono::milliseconds{1};

struct alignas(cmsghdr) Rights {
  std::array<char, CMSG_SPACE(control_message_descriptors * sizeof(int))> bytes{};
};

struct Address {
  explicit Address(const std::string& name)
      : size{static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size())} {
    if (name.size() >= sizeof value.sun_path)
      fail(Errc::bad_setting,
           fmt::format("WEFT_SOCKET_DIR is too long: the path {} has over {} bytes", name, sizeof value.sun_path - 1));
    name.copy(value.sun_path, name.size());
  }
  [[nodiscard]] const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&value); }

  sockaddr_un value{.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size;
};

Fd make_socket() {
  return Fd::open("creating a socket",
                  [] { return ::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
}

/// The process at the other end, if it runs as this user.
std::optional<pid_t> process_of_this_user(const Fd& socket) noexcept {
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool same = ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
  return same ? std::optional{peer.pid} : std::nullopt;
}

ssize_t send_message(const Fd& socket, Greeting& message) {
  iovec bytes{message.bytes.data(), message.bytes.size()};
  Rights rights;
  msghdr header{};
  header.msg_iov = &bytes;
  header.msg_iovlen = 1;
  if (const std::size_t count = message.descriptors.size(); count != 0) {
    header.msg_control = rights.bytes.data();
    header.msg_controllen = CMSG_SPACE(count * sizeof(int));
    cmsghdr* part = CMSG_FIRSTHDR(&header);
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    part->cmsg_len = CMSG_LEN(count * sizeof(int));
    for (std::size_t i = 0; i < count; ++i) {
      const int number = message.descriptors[i].get();
      std::memcpy(CMSG_DATA(part) + (i * sizeof number), &number, sizeof number);
    }
  }
  return ::sendmsg(socket.get(), &header, MSG_NOSIGNAL);
}

/// If descriptors have run out, the message arrives with too few, and its reader says so.
ssize_t receive_message(const Fd& socket, Greeting& message) {
  message.bytes.resize(control_message_bytes);
  iovec bytes{message.bytes.data(), message.bytes.size()};
  Rights rights;
  msghdr header{};
  header.msg_iov = &bytes;
  header.msg_iovlen = 1;
  header.msg_control = rights.bytes.data();
  header.msg_controllen = rights.bytes.size();
  const auto lock = exclude_fork();
  const ssize_t size = ::recvmsg(socket.get(), &header, MSG_CMSG_CLOEXEC);
  if (size < 0) return size;
  message.bytes.resize(static_cast<std::size_t>(size));
  if (const cmsghdr* part = CMSG_FIRSTHDR(&header); part && part->cmsg_type == SCM_RIGHTS) {
    for (std::size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(part) + at, sizeof number);
      message.descriptors.emplace_back(number);
    }
  }
  return size;
}

}  // namespace

Fd UnixLink::listen(const std::string& name) {
  const Address address{name};
  Fd socket = make_socket();
  if (::bind(socket.get(), address.get(), address.size) != 0)
    fail_errno(name.front() ? ("creating the socket " + name + " in WEFT_SOCKET_DIR").c_str()
                            : "naming the control socket");
  check(::listen(socket.get(), SOMAXCONN), "listening on the control socket");
  return socket;
}

std::unique_ptr<UnixLink> UnixLink::dial_if_there(Reactor& reactor, const std::string& name) {
  try {
    const Address address{name};
    Fd socket = make_socket();
    if (::connect(socket.get(), address.get(), address.size) == 0)
      return process_of_this_user(socket) ? std::make_unique<UnixLink>(reactor, std::move(socket)) : nullptr;
    if (errno != EAGAIN) return nullptr;
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the link tries again, and reports it
  }
  return std::make_unique<UnixLink>(reactor, name);
}

UnixLink::UnixLink(Reactor& reactor, Fd socket) : SocketLink{reactor, std::move(socket)} {
  timer_.start({}, [this] { start(); });
}

UnixLink::UnixLink(Reactor& reactor, std::string name) : SocketLink{reactor}, name_{std::move(name)} {
  timer_.start({}, [this] { connect(); });
}

void UnixLink::connect() {
  try {
    const Address address{name_};
    if (!socket_) socket_ = make_socket();
    if (::connect(socket_.get(), address.get(), address.size) != 0) {
      if (errno == EAGAIN) return timer_.start(retry_delay, [this] { connect(); });
      if (errno != ECONNREFUSED) fail_errno("connecting to its local socket");
      return end(
          "nothing answers at its local socket: it has ended, or it is in another network namespace, and then "
          "WEFT_SOCKET_DIR must name a folder that both see");
    }
  } catch (const std::system_error& error) {
    return end(error.what());
  }
  start();
}

void UnixLink::start() {
  const auto process = process_of_this_user(socket_);
  if (!process) return end("its local socket belongs to another user");
  facts_ = {.same_process = false, .same_host = true, .pid = *process};
  open();
}

void UnixLink::send(Greeting message) {
  unsent_.push_back(std::move(message));
  if (connected_ && unsent_.size() == 1) flush();
}

void UnixLink::flush() {
  for (; !unsent_.empty(); unsent_.pop_front()) {
    if (send_message(socket_, unsent_.front()) >= 0) continue;
    const int error = errno;
    // The reading side reports a hang-up, after what the peer had sent.
    if (error == EPIPE || error == ECONNRESET) continue;
    await_room(error == EAGAIN);
    if (error == EAGAIN) return;
    if (error == ETOOMANYREFS || error == ENOBUFS || error == ENOMEM)
      return timer_.start(retry_delay, [this] { flush(); });
    return timer_.start({}, [this, error] { end(std::system_category().message(error)); });
  }
  await_room(false);
  // What a Unix socket has taken is in the peer's queue, and closing does not take it back.
  if (finishing_) timer_.start({}, [this] { end("finished"); });
}

void UnixLink::receive() {
  while (connected_) {
    Greeting message;
    const ssize_t size = receive_message(socket_, message);
    if (size > 0) {
      on_message(std::move(message));
    } else if (size == 0) {
      end("its connection closed");
    } else if (errno == EAGAIN) {
      return;
    } else if (errno != ECONNRESET) {  // That one comes once, ahead of what is still queued.
      end(std::system_category().message(errno));
    }
  }
}

void UnixLink::close() noexcept {
  SocketLink::close();
  unsent_.clear();
}

}  // namespace weft::detail
