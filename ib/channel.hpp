#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "core/base/list.hpp"
#include "core/transport/transport.hpp"
#include "core/worker/burst.hpp"
#include "ib/paths.hpp"
#include "ib/transfers.hpp"

namespace weft::ib {

class IbPort;

/// Frames to one peer, over one queue pair. A lone frame leaves at once, and those behind it are gathered.
class IbChannel final : public detail::Channel, public detail::Hook<> {
 public:
  IbChannel(IbPort& port, detail::Link& link, const detail::PeerFacts& peer);
  /// On return the adapter touches no user's buffer for it, whatever the peer does.
  ~IbChannel() override;

  bool send(detail::FrameHeader header, const void* payload) noexcept override;
  bool send_packed(detail::FrameHeader header, const detail::Arrangement& arrangement, const void* base,
                   std::size_t offset) noexcept override;
  void greet(detail::Greeting* received) override;
  std::size_t eager_limit(const void* data) const noexcept override;
  bool expose(const void* data, std::size_t size, detail::Exposure& exposure) noexcept override;
  void conceal(const detail::Exposure& exposure) noexcept override;
  bool pull(const detail::Pull& pull) override;
  detail::Exposure grant(void* data, std::size_t size) noexcept override;
  void revoke(const detail::Exposure& region) noexcept override;
  bool access(const detail::OneSided& access) noexcept override;
  void hurry() noexcept override;
  void drain() noexcept override;
  bool finish() noexcept override;

  // For its port.

  /// Delivers the frames at the front of `packet`, and leaves in it those that must wait for the next poll.
  /// Once this poll has `matched` a message, it may defer one that no receive wants.
  void receive(std::span<const std::byte>& packet, bool& matched, bool may_defer) noexcept;

  void on_completion(std::uint64_t id) noexcept;

  /// Posts what is gathered or owed, and moves the transfers on. Returns whether anything moved.
  bool tend() noexcept;
  [[nodiscard]] bool needs_tending() const noexcept;

  /// Has the peer acknowledge an empty packet, so that a dead link shows.
  void probe() noexcept;

  /// Fails the link, or if no frame has been entrusted to this channel yet, has the next transport tried.
  void fail(std::string_view status) noexcept;

  bool listed = false;  ///< It is in the port's list of channels to tend.
  bool emptied = true;  ///< Its pair holds no buffer of the shared receive queue, and can take none.

 private:
  enum class State : std::uint8_t {
    unconnected,
    searching,       ///< For the path to the peer.
    probing,         ///< The leader has sent its probe.
    awaiting_probe,  ///< The other side is ready,
    probed,          ///< and has seen the probe, but cannot know that the leader saw its acknowledgement.
    open,
    failed,
  };

  bool send_in_new_packet(detail::FrameHeader header, const void* payload) noexcept;
  /// For another packet. It posts a batch that is complete.
  [[nodiscard]] bool has_room() noexcept;
  void shake_hands(detail::Greeting* received);
  bool end_search() noexcept;
  void connect();
  void say_address();
  void advance_handshake() noexcept;
  void start_transfers() noexcept;
  void post() noexcept;

  IbPort& port_;
  detail::Link& link_;
  QueuePair pair_;
  SendQueue queue_;
  Transfers transfers_;
  detail::Burst burst_;
  State state_ = State::unconnected;
  bool leads_ = false;
  bool owes_probe_ = false;
  const std::string own_address_;
  Address peer_{};
  std::shared_ptr<const PathFinder::Search> search_;
  std::unordered_map<std::uint64_t, Rationed> exposed_;  // The registrations of single sends, by remote key.
};

}  // namespace weft::ib
