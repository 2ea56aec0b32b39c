#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/transport/transport.hpp"
#include "core/worker/receiving.hpp"
#include "shm/baton_timing.hpp"
#include "shm/bulk_pool.hpp"
#include "shm/bursts.hpp"
#include "shm/direct_copies.hpp"
#include "shm/layout.hpp"
#include "shm/ring.hpp"

namespace weft::shm {

class ShmPort;

/// Two workers of one host: a ring each way, the baton, and the direct copies between them.
class ShmChannel final : public detail::Channel, DirectCopies::Wire {
 public:
  ShmChannel(ShmPort& port, detail::Link& link, const detail::PeerFacts& peer);
  ~ShmChannel() override;

  bool send(FrameHeader header, const void* payload) noexcept override;
  bool send_packed(FrameHeader header, const detail::Arrangement& arrangement, const void* base,
                   std::size_t offset) noexcept override;
  void greet(detail::Greeting* received) override;
  [[nodiscard]] std::size_t eager_limit(const void* data) const noexcept override;
  [[nodiscard]] bool prefers_to_answer(std::size_t size) const noexcept override {
    return !holds_baton_ && size <= sizeof baton_->payload &&
           (writer_.far() || in_->far.load(std::memory_order_relaxed) != 0);
  }
  bool expose(const void* data, std::size_t size, Exposure& exposure) noexcept override;
  bool pull(const detail::Pull& pull) override;
  Exposure grant(void* data, std::size_t size) noexcept override;
  detail::Projection map(const Exposure& region, std::size_t size) noexcept override {
    return copies_.peer().project(region, size);
  }
  void drain() noexcept override;
  bool stop() noexcept override;

  // For the port.

  [[nodiscard]] bool has_frames() const noexcept {
    return reader_.peek() != 0 || baton_->turn.load(std::memory_order_relaxed) == awaited_turn_;
  }

  /// Call before `has_frames` in a polling loop.
  void choose_moment() noexcept {
    if (passed_baton_) await_answer();
  }

  /// Delivers a bounded number of frames, and returns how many.
  unsigned receive() noexcept;

  [[nodiscard]] DirectCopies& copies() noexcept { return copies_; }
  [[nodiscard]] RingWriter& writer() noexcept { return writer_; }
  void set_hot(bool hot) noexcept { in_->hot.store(hot ? 1 : 0, std::memory_order_relaxed); }
  /// Whether each side's heavy fences reach the other, so that light ones will do.
  [[nodiscard]] bool may_go_hot() const noexcept { return may_go_hot_; }

  /// The port's notes on this channel.
  struct Standing {
    unsigned bit = 0;  ///< In the port's bell.
    bool hot = false;
    bool refused = false;
    std::uint32_t epoch = 0;
    unsigned frames = 0;  ///< Received in that epoch.
  } standing;

 private:
  void invite(std::uint32_t send_id, const Invitation& invitation) noexcept override;
  void ring_bell() noexcept override;

  void announce() noexcept;
  template <class Payload>
  [[gnu::noinline]] bool send_long(FrameHeader header, Payload payload) noexcept;
  void publish(FrameHeader header, std::size_t bytes) noexcept;
  bool refuse() noexcept;

  unsigned receive_ring() noexcept;
  void await_answer() noexcept;
  template <bool compact>
  unsigned receive_run(std::uint64_t word, unsigned most) noexcept;
  void turn_around() noexcept;
  void let_writer_get_ahead() const noexcept;
  void release() noexcept;
  [[nodiscard]] bool baton_is_next() const noexcept;
  [[nodiscard]] bool baton_is_astray() const noexcept;
  detail::Delivery receive_record(std::uint64_t word, bool may_defer) noexcept;
  detail::Delivery receive_baton() noexcept;
  detail::Delivery hand_over(FrameHeader header, const std::byte* payload, bool may_defer) noexcept;
  detail::Delivery corrupt() noexcept;

  [[nodiscard]] detail::Greeting introduce() const;
  void meet(const detail::Greeting& received, bool leads);

  RingWriter writer_;
  RingReader reader_;
  Baton* baton_ = nullptr;
  Lane* in_ = nullptr;
  Lane* out_ = nullptr;
  std::uint64_t sent_parity_ = 0;  // parity_flag or 0, as are the records that this side writes,
  std::uint64_t seen_parity_ = 0;  // and those that it may read next.
  std::uint32_t awaited_turn_ = 0;
  bool holds_baton_ = false;
  bool may_go_hot_ = false;
  bool listed_ = false;  // The port polls it.
  detail::Link& link_;

  std::uint64_t sent_until_ = 0;  // Where this side's ring stood after the last batch that it received,
  bool passed_baton_ = false;     // and whether it has passed the baton since that batch or the last poll.
  std::uint32_t sent_space_ = 0;  // Of the last full record that this side wrote,
  std::uint32_t seen_space_ = 0;  // and that it read.
  BatonTiming timing_;
  Bursts bursts_;
  LastBurst sent_burst_;

  ShmPort& port_;
  const detail::PeerFacts peer_;
  std::uint64_t announced_ = 0;  // Where the ring stood at the last refusal.
  std::uint64_t peer_bit_ = 0;
  PortLayout* peer_port_ = nullptr;
  std::optional<detail::Event> peer_event_;
  std::shared_ptr<Mapping> own_mapping_;
  std::shared_ptr<Mapping> peer_mapping_;
  BulkPool::Share bulk_;
  DirectCopies copies_;
};

}  // namespace weft::shm
