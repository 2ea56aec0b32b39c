#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/transport/transport.hpp"
#include "shm/arena.hpp"
#include "shm/bulk_pool.hpp"
#include "shm/peer_memory.hpp"

namespace weft::shm {

class ShmChannel;

/// What is the same for all the ports of a process.
struct Host {
  const Arena& arena;
  Probe probe;
  bool fences;  ///< It can issue, and is reached by, the heavy fence that parks a ring.
};

/// One worker's end of shared memory. A channel is parked, and then its sender rings this port's bell, or it is hot,
/// and then it is polled and its sender needs no fence. Only channels with dense traffic are hot, so a poll costs as
/// much as there are active peers, however many are connected.
class ShmPort final : public detail::Port {
 public:
  ShmPort(Host host, const detail::Event& event);

  std::unique_ptr<detail::Channel> make_channel(detail::Link& link, const detail::PeerFacts& peer) override;
  bool poll() noexcept override;
  bool arm() noexcept override;
  void disarm() noexcept override;

  // For its channels.

  [[nodiscard]] const Host& host() const noexcept { return host_; }
  [[nodiscard]] const detail::Event& event() const noexcept { return event_; }
  [[nodiscard]] const Fd& file() const noexcept { return file_; }
  [[nodiscard]] PortLayout& layout() const noexcept { return *layout_; }
  [[nodiscard]] BulkPool& pool() noexcept { return pool_; }

  /// Channels share the bell's bits in turn.
  [[nodiscard]] unsigned next_bit() noexcept { return channels_made_++ % PortLayout::ready_bits; }

  void add(ShmChannel& channel);
  void remove(ShmChannel& channel) noexcept;

  /// Has the next poll look at the channel, as if its bell had rung.
  void attend(const ShmChannel& channel) noexcept;

  /// The channel had no room for a frame.
  void note_refusal(ShmChannel& channel) noexcept;

 private:
  bool answer_bell() noexcept;
  bool serve(ShmChannel& channel) noexcept;
  bool await_room() noexcept;
  void start_epoch(bool park_all) noexcept;

  std::vector<ShmChannel*> hot_;
  PortLayout* layout_;
  std::uint64_t pending_ = 0;  // Bits of the bell that were taken and still need a look.
  std::uint32_t polls_left_;   // In this epoch.
  std::uint32_t epoch_ = 0;
  bool asleep_ = false;

  const Host host_;
  const detail::Event& event_;
  Fd file_;
  std::shared_ptr<Mapping> mapping_;
  BulkPool pool_;
  unsigned channels_made_ = 0;
  std::array<std::vector<ShmChannel*>, PortLayout::ready_bits> by_bit_;
  std::vector<ShmChannel*> refused_;
};

}  // namespace weft::shm
