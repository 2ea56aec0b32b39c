#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/list.hpp"
#include "core/transport/transport.hpp"
#include "net/acceptor.hpp"
#include "net/byte_queue.hpp"
#include "net/carrier.hpp"
#include "net/channel.hpp"
#include "net/readiness.hpp"

namespace weft::detail::net {

struct PortOptions {
  bool io_uring;
  std::chrono::seconds silence_limit;  ///< 0 is none.
};

/// One worker's TCP connections. A poll reads all that are ready together, then writes all that have frames together.
class TcpPort final : public Port {
 public:
  TcpPort(PortOptions options, const Wakeup& wakeup);

  std::unique_ptr<Channel> make_channel(Link& link, const PeerFacts& peer) override;
  bool poll() noexcept override;
  void gather() noexcept override { gathering_ = true; }
  bool flush() noexcept override;
  bool arm() noexcept override;
  void disarm() noexcept override { readiness_.wake(); }
  void count(std::vector<Counter>& counters) const override;

  // The rest is for its channels.

  void add(TcpChannel& channel) noexcept { channels_.push_back(channel); }
  void remove(TcpChannel& channel) noexcept;

  /// Whether a flush is sure to come before the worker is left.
  [[nodiscard]] bool gathering() const noexcept { return gathering_; }
  /// Writes the channel's frames at the next flush.
  void flush_soon(TcpChannel& channel) noexcept {
    urgent_ = true;
    flush_at_leisure(channel);
  }
  /// Writes them at the next poll, or with anything more urgent.
  void flush_at_leisure(TcpChannel& channel) noexcept {
    if (!std::exchange(channel.unflushed, true)) unflushed_.push_back(&channel);
    stirred_ = true;
  }
  /// Has the channel report its failure at the next poll, where frames may be delivered.
  void report_soon(TcpChannel& channel) noexcept {
    failures_ = true;
    flush_soon(channel);
  }
  /// Calls every channel's `check` once a second, until none asks for more.
  void start_checking() noexcept;

  void watch(const Fd& socket, std::uint32_t events, TcpChannel& channel) const {
    readiness_.set().watch(socket.get(), events, &channel);
  }
  void unwatch(const Fd& socket) const noexcept { readiness_.set().forget(socket.get()); }

  [[nodiscard]] std::uint64_t polls() const noexcept { return polls_; }
  [[nodiscard]] std::chrono::seconds silence_limit() const noexcept { return silence_limit_; }
  [[nodiscard]] Blocks& blocks() noexcept { return blocks_; }
  [[nodiscard]] Carrier& carrier() noexcept { return carrier_; }
  [[nodiscard]] Acceptor& acceptor() noexcept { return acceptor_; }
  [[nodiscard]] Counters& counters() noexcept { return counters_; }

 private:
  bool work() noexcept;
  bool look() noexcept;
  bool read_all() noexcept;
  bool write_all() noexcept;
  template <auto start, auto end>
  bool transfer(std::span<TcpChannel* const> channels) noexcept;
  void make_hot(TcpChannel* channel) noexcept;
  void check_all() noexcept;

  std::uint64_t polls_ = 1;
  bool stirred_ = false;  // There is a hot channel, or may be an unflushed one.
  Counters counters_;
  Readiness readiness_;

  bool gathering_ = false;
  bool urgent_ = false;
  bool failures_ = false;
  bool checking_ = false;
  std::vector<TcpChannel*> readable_;
  std::vector<TcpChannel*> unflushed_;
  std::vector<TcpChannel*> flushing_;

  TcpChannel* hot_ = nullptr;
  unsigned hot_misses_ = 0;
  const TcpChannel* candidate_ = nullptr;
  unsigned candidate_reads_ = 0;

  std::chrono::seconds silence_limit_;
  Blocks blocks_;
  Carrier carrier_;
  Acceptor acceptor_;
  Fd timer_;
  List<TcpChannel> channels_;
};

}  // namespace weft::detail::net
