#include "net/cookie.hpp"

#include <sys/socket.h>

#include "core/os/random.hpp"

namespace weft::detail::net {

Cookie Cookie::random() { return {{random_id(), random_id()}}; }

bool Cookie::write_to(const Fd& socket) const noexcept {
  return ::send(socket.get(), this, sizeof *this, MSG_NOSIGNAL) == sizeof *this;
}

CookieReader::Progress CookieReader::read(const Fd& socket) noexcept {
  const ssize_t count = ::recv(socket.get(), reinterpret_cast<std::byte*>(&cookie_) + size_, sizeof cookie_ - size_, 0);
  if (count <= 0) return count < 0 && errno == EAGAIN ? Progress::waiting : Progress::hung_up;
  size_ += static_cast<std::size_t>(count);
  return size_ == sizeof cookie_ ? Progress::complete : Progress::waiting;
}

}  // namespace weft::detail::net
