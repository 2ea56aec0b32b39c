#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "ib/channel.hpp"
#include "ib/host.hpp"

namespace weft::ib {

/// One worker's end of verbs: one completion queue and one shared receive queue for all its peers.
class IbPort final : public detail::Port {
 public:
  IbPort(Host& process, const Candidate& chosen, detail::Allocations& allocations, const detail::Wakeup& wakeup);
  ~IbPort() override;

  std::unique_ptr<detail::Channel> make_channel(detail::Link& link, const detail::PeerFacts& peer) override;
  bool poll() noexcept override;
  void gather() noexcept override { gathering_ = true; }
  bool flush() noexcept override;
  bool arm() noexcept override;
  void count(std::vector<Counter>& counters) const override;

  // For its channels.

  Host& host;
  const Device device;
  Packets packets;
  Registrations registrations;
  PathFinder paths;
  Allowance allowance;
  Statistics statistics;

  [[nodiscard]] ibv_cq& completion_queue() const noexcept { return *queue_; }

  /// Changes with every poll.
  [[nodiscard]] std::uint64_t epoch() const noexcept { return epoch_; }
  /// What is staged now will be posted before the worker is left.
  [[nodiscard]] bool gathering() const noexcept { return gathering_; }

  /// The halted pair of a channel that has gone. It may still hold a receive buffer, whose completion mlx5 would
  /// discard with the pair, so it is kept until the adapter says that it holds none.
  struct Remnant {
    Owned<ibv_qp> pair;
    std::uint32_t unretired;  ///< Its share of the allowance.
    bool empty;
  };

  void add(IbChannel& channel, const ibv_qp& pair);
  void remove(IbChannel& channel, Remnant remnant, bool destroy_now) noexcept;

  /// Has every poll tend the channel, for as long as it needs that.
  void attend(IbChannel& channel) noexcept {
    if (!std::exchange(channel.listed, true)) attended_.push_back(channel);
  }

  /// Handles every completion that there is.
  void drain() noexcept;

  /// `status` with the device's name, and what is known of its state.
  [[nodiscard]] std::string describe_failure(std::string_view status) const;

 private:
  bool fetch_batch() noexcept;
  void fetch_all() noexcept;
  void handle_fetched(bool may_defer) noexcept;
  [[nodiscard]] IbChannel* find(std::uint32_t pair_number) noexcept;
  void replenish() noexcept;
  void destroy(Remnant remnant) noexcept;

  // In events.cpp.
  bool read_device_events() noexcept;
  [[nodiscard]] std::deque<Remnant>::iterator find_remnant(const ibv_qp* pair) noexcept;
  void destroy_once_empty(const ibv_qp* pair) noexcept;
  void destroy_remnant(const ibv_qp* pair) noexcept;
  void on_pair_event(ibv_qp* pair, ibv_event_type type) noexcept;
  void fail_all(std::string_view status) noexcept;

  const detail::Wakeup& wakeup_;
  const Owned<ibv_comp_channel> notifications_;
  Owned<ibv_cq> queue_;

  std::uint64_t epoch_ = 1;
  detail::List<IbChannel> attended_;
  std::vector<ibv_wc> fetched_;
  std::size_t handled_ = 0;  // Of the first `fetched_count_`.
  std::size_t fetched_count_ = 0;
  std::span<const std::byte> rest_;  // What was put off of the first unhandled packet.
  bool gathering_ = false;
  bool stirred_ = false;    // Something moved outside a poll, which the next must report.
  bool notifying_ = false;  // The next completion makes an event, or has made one that is still unread.
  bool port_down_ = false;
  enum class Telling : std::uint8_t { unknown, yes, no } tells_of_empty_pairs_ = Telling::unknown;
  std::string fault_;  // Why the device can no longer be used.

  std::pair<std::uint32_t, IbChannel*> last_found_{};
  std::unordered_map<std::uint32_t, IbChannel*> channels_;  // By pair number.
  std::deque<Remnant> remnants_;
};

}  // namespace weft::ib
