#include "net/control/challenge.hpp"

#include <sodium.h>
#include <sys/epoll.h>

#include <bit>

#include "core/base/delay.hpp"
#include "core/base/wire.hpp"
#include "core/control/control_network.hpp"
#include "core/os/random.hpp"
#include "net/socket.hpp"

namespace weft::detail::net {
namespace {

constexpr std::array<char, 8> magic{'w', 'e', 'f', 't', 'l', 'i', 'n', 'k'};

const unsigned char* bytes_of(std::string_view text) noexcept {
  return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace

// Every use of libsodium has a key, and a job on one host makes none.
Key::Key(std::string_view secret) {
  static_assert(sizeof bytes == crypto_auth_KEYBYTES);
  if (::sodium_init() < 0) fail(Errc::unreachable, "libsodium cannot be initialised");
  ::crypto_generichash(bytes.data(), bytes.size(), bytes_of(secret), secret.size(), nullptr, 0);
}

Opening Opening::make() {
  Opening opening{.magic = net::magic, .version = wire_version, .nonce = {}};
  check(::getrandom(opening.nonce.data(), opening.nonce.size(), 0), "getrandom");
  return opening;
}

Challenge::Challenge(Reactor& reactor, Fd socket, Side side, const Key& key, Done done)
    : reactor_{reactor}, socket_{std::move(socket)}, side_{side}, key_{key}, done_{std::move(done)} {
  if (side == Side::dialler) {
    reactor.watch(socket_.get(), EPOLLOUT, [this] { on_connected(); });
  } else {
    reactor.watch(socket_.get(), EPOLLIN, [this] { receive(); });
  }
}

Challenge::~Challenge() {
  if (socket_) reactor_.forget(socket_.get());
}

// The first bytes say whether the connection has been made, which an event alone does not: it may be for nothing.
void Challenge::on_connected() {
  if (::send(socket_.get(), &own_, sizeof own_, MSG_NOSIGNAL) >= 0)
    return reactor_.watch(socket_.get(), EPOLLIN, [this] { receive(); });
  if (errno == ECONNRESET || errno == EPIPE) return end(Outcome::interrupted, "hung up");
  if (errno != EAGAIN) end(Outcome::failed, std::system_category().message(errno));
}

void Challenge::receive() {
  const ssize_t size = ::recv(socket_.get(), step_.data() + filled_, step_.size() - filled_, 0);
  if (size < 0 && errno == EAGAIN) return;
  if (size < 0 && errno != ECONNRESET && errno != EPIPE)
    return end(Outcome::failed, std::system_category().message(errno));
  if (size <= 0) return end(Outcome::interrupted, "hung up");
  filled_ += static_cast<std::size_t>(size);
  if (filled_ < step_.size()) return;
  filled_ = 0;
  delay_point();
  std::exchange(opened_, true) ? on_proof() : on_opening();
}

void Challenge::on_opening() {
  theirs_ = std::bit_cast<Opening>(step_);
  if (theirs_.magic != magic) return end(Outcome::failed, "is not a Weft process");
  if (side_ == Side::callee) send(&own_);
  if (theirs_.version != wire_version) return end(Outcome::other_version, version_mismatch(theirs_.version));
  if (side_ == Side::dialler) send(proof_of(side_).data());
}

void Challenge::on_proof() {
  static_assert(sizeof(Proof) == crypto_auth_BYTES);
  const Side other = side_ == Side::dialler ? Side::callee : Side::dialler;
  const bool right = ::crypto_verify_32(step_.data(), proof_of(other).data()) == 0;
  // Zeros tell the dialler that trying again is no use.
  if (side_ == Side::callee) send((right ? proof_of(side_) : Proof{}).data());
  right ? end(Outcome::proved) : end(Outcome::failed, "has another secret");
}

Challenge::Proof Challenge::proof_of(Side prover) const {
  const std::string said =
      pack(prover) + (side_ == Side::dialler ? pack(own_) + pack(theirs_) : pack(theirs_) + pack(own_));
  Proof proof{};
  ::crypto_auth(proof.data(), bytes_of(said), said.size(), key_.bytes.data());
  return proof;
}

// A new socket has room for so little, and a failure shows on the reading side.
void Challenge::send(const void* step) const noexcept { ::send(socket_.get(), step, sizeof(Proof), MSG_NOSIGNAL); }

void Challenge::end(Outcome outcome, const std::string& why) {
  reactor_.forget(socket_.get());
  Fd socket = std::move(socket_);
  if (outcome != Outcome::proved) socket = {};
  Done{std::move(done_)}(outcome, std::move(socket), why);
}

}  // namespace weft::detail::net
