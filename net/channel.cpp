#include "net/channel.hpp"

#include <fmt/core.h>

#include "core/worker/uplink.hpp"
#include "net/port.hpp"
#include "net/silence.hpp"
#include "net/socket.hpp"

namespace weft::detail::net {
namespace {

/// Control frames wait behind at most one such frame, and what the kernel holds.
constexpr std::size_t data_frame_bytes = 1 << 20;

/// So much takes longer than a rest to arrive, even at 100 Gb/s.
constexpr std::size_t worth_resting_bytes = 128 << 10;
constexpr Duration rest = std::chrono::microseconds{8};

/// The peer has gone or given up, so the end of what it sent comes well before this.
constexpr int most_draining_reads = 1 << 16;

}  // namespace

TcpChannel::TcpChannel(TcpPort& port, Link& link, const PeerFacts& peer)
    : port_{port},
      link_{link},
      outbound_{port.blocks()},
      inbound_{link, port.blocks()},
      handshake_{port, *this, link, peer} {
  frame_limit = piece_bytes = copied_payload_bytes;
  in_place_bytes = data_frame_bytes;
  port.add(*this);
}

TcpChannel::~TcpChannel() {
  close();
  port_.remove(*this);
}

void TcpChannel::open(Fd socket) noexcept {
  socket_ = std::move(socket);
  try {
    keep_alive(socket_, port_.silence_limit());
  } catch (const std::system_error& error) {
    note_failure(error.code().value());
  }
  update_watch();
  opened(link_);
}

bool TcpChannel::send(FrameHeader header, const void* payload) noexcept {
  const FrameKind kind = header.kind();
  const bool message = kind <= FrameKind::offer;
  const bool lone = !port_.gathering();
  // The core keeps a refused message, with a real request, and offers it again when anybody waits or tests.
  if (message && lone && header.size() <= gathered_bytes && burst_.withholds(link_, port_.polls())) return false;
  if (shut_) return true;
  if (!make_room(header.size())) return false;
  if (kind == FrameKind::clear) inbound_.expect_data();

  const bool first = outbound_.empty();
  if (first && header.size() > gathered_bytes) {
    outbound_.borrow(header, payload);
    write_now();
    if (outbound_.borrowing()) outbound_.keep_loan();
    return true;
  }
  outbound_.copy(header, payload);
  if (first && kind == FrameKind::credit) {
    port_.flush_at_leisure(*this);  // A reply is likely, which carries it for nothing.
  } else if (!lone) {
    port_.flush_soon(*this);
  } else {
    message ? write_lone_message() : write_now();
  }
  return true;
}

void TcpChannel::write_lone_message() noexcept {
  const Time start = std::chrono::steady_clock::now();
  write_now();
  burst_.sent_alone(port_.polls(), start);
}

bool TcpChannel::send_in_place(FrameHeader header, const void* payload) noexcept {
  if (!lending_) {
    if (shut_ || !make_room(0)) return false;
    lending_ = true;
    outbound_.borrow(header, payload);
    port_.gathering() ? port_.flush_soon(*this) : write_now();
  }
  lending_ = outbound_.borrowing() || error_ != 0;
  return !lending_;
}

bool TcpChannel::make_room(std::size_t payload_bytes) noexcept {
  if (!outbound_.fits(payload_bytes)) write_now();
  if (error_ != 0 || !outbound_.fits(payload_bytes)) return false;
  if (!outbound_.reserve(payload_bytes)) note_failure(ENOMEM);
  return error_ == 0;
}

void TcpChannel::write_now() noexcept {
  Transfer write;
  if (!start_write(write)) return;
  port_.carrier().run(write);
  end_write(write);
}

bool TcpChannel::start_write(Transfer& write) noexcept {
  if (outbound_.empty() || blocked_ || error_ != 0) return false;
  write.start(socket_.get(), Transfer::Direction::out);
  outbound_.describe(write);
  return true;
}

bool TcpChannel::end_write(const Transfer& write) noexcept {
  if (write.result < 0 && write.result != -EAGAIN) {
    note_failure(static_cast<int>(-write.result));
    return true;
  }
  ++port_.counters().writes;
  if (write.result > 0) port_.counters().in_place_bytes += outbound_.advance(static_cast<std::size_t>(write.result));
  if (!std::exchange(unconfirmed_, true)) port_.start_checking();
  blocked_ = !outbound_.empty();
  if (!blocked_ && (finishing_ || ended_)) static_cast<void>(finish());
  update_watch();
  return write.result > 0;
}

bool TcpChannel::on_ready(std::uint32_t events) noexcept {
  if (!socket_) {
    handshake_.advance();
    return false;
  }
  if (blocked_ && (events & (EPOLLOUT | EPOLLERR | EPOLLHUP)) != 0) {
    blocked_ = false;
    port_.flush_soon(*this);
  }
  return !hot_ && (events & ~std::uint32_t{EPOLLOUT}) != 0;
}

bool TcpChannel::start_read(Transfer& read) noexcept {
  if (ended_ || !socket_) return false;
  // Bytes that nobody will read must not keep the worker awake.
  if (link_.state != Link::State::open) {
    close();
    return false;
  }
  read.start(socket_.get(), Transfer::Direction::in);
  if (inbound_.describe(read)) return true;
  note_failure(ENOMEM);
  return false;
}

bool TcpChannel::end_read(const Transfer& read) noexcept {
  port_.counters().in_place_bytes += inbound_.advance(static_cast<std::size_t>(std::max<ssize_t>(read.result, 0)));
  if (read.result == -EAGAIN) return false;
  if (hot_ && inbound_.missing_bytes() >= worth_resting_bytes && static_cast<std::size_t>(read.result) < read.size)
    rest_until_ = std::chrono::steady_clock::now() + rest;
  if (read.result < 0) note_failure(static_cast<int>(-read.result));
  if (read.result <= 0) on_end_of_stream();
  return true;
}

void TcpChannel::on_end_of_stream() noexcept {
  ended_ = true;
  update_watch();
  // Only a peer that has said `fin`, or is answering this side's end, ends its stream in good order.
  const bool orderly = inbound_.between_frames() && (shut_ || link_.error == Errc::peer_closed);
  orderly ? static_cast<void>(finish()) : note_failure(EPIPE);
}

void TcpChannel::drain() noexcept {
  Transfer read;
  for (int reads = 0; reads < most_draining_reads && start_read(read); ++reads) {
    port_.carrier().run(read);
    if (!end_read(read)) return;
  }
}

bool TcpChannel::finish() noexcept {
  // Closing with bytes unread resets the connection, and the peer loses what is still on its way. So each side ends its
  // stream, at the latest when it sees the other's end, and closes only after that.
  finishing_ = true;
  if (!outbound_.empty()) {
    port_.flush_soon(*this);
  } else if (!std::exchange(shut_, true)) {
    ::shutdown(socket_.get(), SHUT_WR);
  }
  return shut_ && ended_;
}

void TcpChannel::note_failure(int error) noexcept {
  if (error_ == 0) error_ = error;
  port_.report_soon(*this);
}

bool TcpChannel::report_failure() noexcept {
  if (error_ == 0 || !socket_) return false;
  drain();
  break_link(link_, Errc::peer_failed,
             fmt::format("has died or been cut off (tcp: {})",
                         error_ == EPIPE ? "the connection was closed" : std::system_category().message(error_)));
  close();
  return true;
}

bool TcpChannel::check(Time now) noexcept {
  if (!socket_) return handshake_.check(now);
  if (!unconfirmed_) return false;
  const Hearing hearing = hearing_of(socket_, port_.silence_limit());
  if (hearing == Hearing::silent) note_failure(ETIMEDOUT);
  unconfirmed_ = hearing == Hearing::awaited;
  return unconfirmed_;
}

void TcpChannel::set_hot(bool hot) noexcept {
  hot_ = hot;
  update_watch();
}

void TcpChannel::update_watch() noexcept {
  const std::uint32_t wanted = (hot_ || ended_ ? 0U : EPOLLIN) | (blocked_ ? EPOLLOUT : 0U);
  if (!socket_ || std::exchange(watched_, wanted) == wanted) return;
  try {
    wanted == 0 ? port_.unwatch(socket_) : port_.watch(socket_, wanted, *this);
  } catch (const std::system_error& error) {
    note_failure(error.code().value());
  }
}

bool TcpChannel::stop() noexcept {
  write_now();  // The last frame may be the answer that the peer needs to part in good order.
  close();
  return true;
}

void TcpChannel::close() noexcept {
  if (socket_ && watched_ != 0) port_.unwatch(socket_);
  socket_ = {};
  outbound_.clear();
  if (error_ == 0) error_ = ECONNABORTED;
}

}  // namespace weft::detail::net
