#include "shm/port.hpp"

#include <algorithm>
#include <bit>

#include "core/os/membarrier.hpp"
#include "shm/channel.hpp"

namespace weft::shm {
namespace {

/// A channel goes hot after this many frames in one epoch. They save about what parking it again will cost.
constexpr unsigned dense_frames = 48;

/// An epoch ends with a sleep, or after this many polls.
constexpr std::uint32_t polls_per_epoch = 1 << 16;

/// Polling this many idle rings costs less than parking them.
constexpr std::size_t tolerated_hot_channels = 2;

}  // namespace

ShmPort::ShmPort(Host host, const detail::Event& event)
    : polls_left_{polls_per_epoch},
      host_{host},
      event_{event},
      file_{make_segment("weft-port", sizeof(PortLayout))},
      mapping_{map_segment(file_, sizeof(PortLayout))},
      pool_{file_, *mapping_} {
  if (!reserve_pages(file_, offsetof(PortLayout, bell), sizeof layout_->bell))
    detail::fail_errno("reserving shared memory");
  layout_ = reinterpret_cast<PortLayout*>(mapping_->data());
  // A channel may first go hot long after its worker is otherwise warm.
  hot_.reserve(tolerated_hot_channels + 1);
}

std::unique_ptr<detail::Channel> ShmPort::make_channel(detail::Link& link, const detail::PeerFacts& peer) {
  return std::make_unique<ShmChannel>(*this, link, peer);
}

void ShmPort::add(ShmChannel& channel) {
  by_bit_[channel.standing.bit].push_back(&channel);
  // The peer may have sent, and rung, before this side knew the channel.
  attend(channel);
}

void ShmPort::remove(ShmChannel& channel) noexcept {
  std::erase(by_bit_[channel.standing.bit], &channel);
  std::erase(hot_, &channel);
  std::erase(refused_, &channel);
}

void ShmPort::attend(const ShmChannel& channel) noexcept { pending_ |= std::uint64_t{1} << channel.standing.bit; }

void ShmPort::note_refusal(ShmChannel& channel) noexcept {
  if (!std::exchange(channel.standing.refused, true)) refused_.push_back(&channel);
}

bool ShmPort::poll() noexcept {
  bool moved = false;
  for (ShmChannel* channel : hot_) {
    channel->choose_moment();
    if (!channel->has_frames()) continue;
    channel->standing.frames += channel->receive();
    moved = true;
  }
  if (((layout_->bell.load(std::memory_order_relaxed) & ~PortLayout::asleep) | pending_) != 0) [[unlikely]]
    moved |= answer_bell();
  if (--polls_left_ == 0) [[unlikely]]
    start_epoch(false);
  return moved;
}

bool ShmPort::answer_bell() noexcept {
  std::uint64_t bits = std::exchange(pending_, 0);
  if (layout_->bell.load(std::memory_order_relaxed) & ~PortLayout::asleep)
    bits |= layout_->bell.fetch_and(PortLayout::asleep, std::memory_order_acq_rel) & ~PortLayout::asleep;
  bool moved = false;
  for (; bits != 0; bits &= bits - 1) {
    for (ShmChannel* channel : by_bit_[static_cast<std::size_t>(std::countr_zero(bits))]) moved |= serve(*channel);
  }
  return moved;
}

bool ShmPort::serve(ShmChannel& channel) noexcept {
  ShmChannel::Standing& standing = channel.standing;
  bool moved = false;
  if (!standing.hot && channel.has_frames()) {
    moved = true;
    if (std::exchange(standing.epoch, epoch_) != epoch_) standing.frames = 0;
    standing.frames += channel.receive();
    if (standing.frames >= dense_frames && channel.may_go_hot()) {
      standing.hot = true;
      channel.set_hot(true);
      hot_.push_back(&channel);
    } else if (channel.has_frames()) {
      attend(channel);
    }
  }
  if (!channel.copies().idle() && channel.copies().work()) {
    moved = true;
    attend(channel);
  }
  return moved;
}

/// Parks the hot channels that were quiet in the epoch just ended, or all.
void ShmPort::start_epoch(bool park_all) noexcept {
  ++epoch_;
  polls_left_ = polls_per_epoch;
  const bool park_quiet = hot_.size() > tolerated_hot_channels;
  const auto parked = std::ranges::partition(hot_, [&](ShmChannel* channel) {
    return !park_all && (std::exchange(channel->standing.frames, 0) != 0 || !park_quiet);
  });
  if (parked.empty()) return;
  for (ShmChannel* channel : parked) {
    channel->standing.hot = false;
    channel->set_hot(false);
  }
  detail::fence_host();  // Partner: the light fence in ShmChannel::announce.
  for (ShmChannel* channel : parked) {
    if (channel->has_frames()) attend(*channel);
  }
  hot_.erase(parked.begin(), parked.end());
}

/// Has the readers of full rings ring the bell when they make room. Returns false if one already has.
bool ShmPort::await_room() noexcept {
  if (refused_.empty()) return true;
  for (ShmChannel* channel : refused_) {
    channel->standing.refused = false;
    channel->writer().want_room();
  }
  // Partner: the fence in RingReader::release, which is a light one on a channel that may go hot.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (std::ranges::any_of(refused_, &ShmChannel::may_go_hot)) detail::fence_host();
  const bool moved =
      std::ranges::any_of(refused_, [](ShmChannel* channel) { return channel->writer().reader_moved(); });
  refused_.clear();
  return !moved;
}

bool ShmPort::arm() noexcept {
  if (!await_room() || pending_ != 0 || std::ranges::any_of(hot_, &ShmChannel::has_frames)) return false;
  start_epoch(true);
  asleep_ = true;
  return ((layout_->bell.fetch_or(PortLayout::asleep, std::memory_order_acq_rel) & ~PortLayout::asleep) | pending_) ==
         0;
}

void ShmPort::disarm() noexcept {
  if (std::exchange(asleep_, false)) layout_->bell.fetch_and(~PortLayout::asleep, std::memory_order_relaxed);
}

}  // namespace weft::shm
