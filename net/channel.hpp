#pragma once

#include <cstdint>
#include <string_view>

#include "core/base/clock.hpp"
#include "core/base/list.hpp"
#include "core/transport/transport.hpp"
#include "core/worker/burst.hpp"
#include "net/handshake.hpp"
#include "net/inbound.hpp"
#include "net/outbound.hpp"

namespace weft::detail::net {

class TcpPort;

/// Frames over one TCP connection. The kernel has a user's buffer only for the length of a system call.
class TcpChannel final : public Channel, public Hook<> {
 public:
  TcpChannel(TcpPort& port, Link& link, const PeerFacts& peer);
  ~TcpChannel() override;

  bool send(FrameHeader header, const void* payload) noexcept override;
  bool send_in_place(FrameHeader header, const void* payload) noexcept override;
  void greet(Greeting* received) override { handshake_.greet(received); }
  void hurry() noexcept override { handshake_.advance(); }
  void drain() noexcept override;
  bool finish() noexcept override;
  bool stop() noexcept override;

  /// The end of the handshake.
  void open(Fd socket) noexcept;

  // The rest is for the port, which makes the transfers of several channels together.

  /// Takes what epoll said. Returns whether the socket should be read.
  [[nodiscard]] bool on_ready(std::uint32_t events) noexcept;

  /// These return false if there is no transfer to make.
  [[nodiscard]] bool start_read(Transfer& read) noexcept;
  [[nodiscard]] bool start_write(Transfer& write) noexcept;
  /// These return whether anything happened.
  bool end_read(const Transfer& read) noexcept;
  bool end_write(const Transfer& write) noexcept;

  /// Breaks the link, after what had arrived, if the connection has failed. Returns whether it had.
  bool report_failure() noexcept;

  /// A hot channel is read at every poll. It leaves the epoll set, which spares each packet a wake-up.
  void set_hot(bool hot) noexcept;

  /// A reader that has caught up with a long payload lets some of it collect. Each read contends with the arriving
  /// packets for the socket, and sends an acknowledgement that the sender must handle.
  [[nodiscard]] bool resting() noexcept {
    if (rest_until_ != Time{} && std::chrono::steady_clock::now() >= rest_until_) rest_until_ = {};
    return rest_until_ != Time{};
  }

  /// Looks for a peer's host that has fallen silent. Returns whether to look again.
  [[nodiscard]] bool check(Time now) noexcept;

  bool unflushed = false;  ///< It is in the port's list of such.

 private:
  /// A longer message gains little from sharing a write, or from being copied before one.
  static constexpr std::size_t gathered_bytes = 16 << 10;

  [[nodiscard]] bool make_room(std::size_t payload_bytes) noexcept;
  void write_now() noexcept;
  void write_lone_message() noexcept;
  void on_end_of_stream() noexcept;
  void note_failure(int error) noexcept;
  void update_watch() noexcept;
  void close() noexcept;

  TcpPort& port_;
  Link& link_;
  Fd socket_;
  Outbound outbound_;
  Inbound inbound_;

  Burst burst_;
  Time rest_until_{};

  bool lending_ = false;  // `send_in_place` has taken a frame and not yet returned true for it.
  bool blocked_ = false;  // The socket is full.
  bool hot_ = false;
  bool unconfirmed_ = false;  // The peer's kernel may not have acknowledged everything.
  bool finishing_ = false;
  bool shut_ = false;   // This side has ended its stream.
  bool ended_ = false;  // The peer has ended its.
  int error_ = 0;
  std::uint32_t watched_ = 0;

  Handshake handshake_;
};

}  // namespace weft::detail::net
