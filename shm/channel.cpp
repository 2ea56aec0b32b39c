#include "shm/channel.hpp"

#include <cstring>

#include "core/base/copy.hpp"
#include "core/os/membarrier.hpp"
#include "core/worker/uplink.hpp"
#include "shm/port.hpp"

namespace weft::shm {
namespace {

using detail::Delivery;

/// A longer payload goes through the bulk pool, so that a window of them does not fill the ring.
constexpr std::size_t longest_inline_bytes = 1024;

constexpr std::size_t piece_size_bytes = 8 << 10;

/// Up to here two copies that overlap beat cross-memory attach, which pins every page.
constexpr std::size_t longest_eager_bytes = 256 << 10;

constexpr unsigned frames_per_poll = 256;
constexpr unsigned long_frames_per_poll = 32;

}  // namespace

ShmChannel::ShmChannel(ShmPort& port, detail::Link& link, const detail::PeerFacts& peer)
    : link_{link}, port_{port}, peer_{peer}, bulk_{port.pool(), writer_}, copies_{*this, port.host().arena} {
  frame_limit = frame_limit_bytes;
  piece_bytes = piece_size_bytes;
  standing.bit = port.next_bit();
}

ShmChannel::~ShmChannel() {
  if (listed_) port_.remove(*this);
  bulk_.leave(link_.peer_gone);
}

[[gnu::always_inline]] inline void ShmChannel::announce() noexcept {
  detail::light_fence();  // Partner: the heavy fence in ShmPort::start_epoch.
  if (out_->hot.load(std::memory_order_relaxed) == 0) [[unlikely]]
    ring_bell();
}

[[gnu::noinline]] void ShmChannel::ring_bell() noexcept {
  const std::uint64_t before = peer_port_->bell.fetch_or(peer_bit_, std::memory_order_acq_rel);
  if ((before & (PortLayout::asleep | peer_bit_)) == PortLayout::asleep) peer_event_->signal();
}

bool ShmChannel::send(FrameHeader header, const void* payload) noexcept {
  const std::size_t size = header.size();
  if (holds_baton_ && size <= sizeof baton_->payload) {
    holds_baton_ = false;
    sent_parity_ ^= parity_flag;
    Baton& baton = *baton_;
    const std::uint32_t turn = awaited_turn_ - 1;
    baton.ring_offset = writer_.offset();
    baton.header = header;
    detail::copy_short(baton.payload.data(), payload, size);
    baton.turn.store(turn, std::memory_order_release);
  } else {
    const std::size_t bytes = record_bytes(size);
    if (size > detail::short_copy_bytes || !writer_.fits(bytes)) [[unlikely]]
      return send_long(header, payload);
    header.word |= sent_parity_;
    detail::copy_short(writer_.payload(), payload, size);
    writer_.publish(header, bytes);
  }
  announce();
  return true;
}

[[gnu::noinline]] bool ShmChannel::send_long(FrameHeader header, const void* payload) noexcept {
  const std::size_t size = header.size();
  const auto has_room = [&](std::size_t bytes) {
    return writer_.fits(bytes) || writer_.make_room(bytes, sent_parity_);
  };
  header.word |= sent_parity_;
  if (size > longest_inline_bytes) {
    constexpr std::size_t bytes = record_bytes(sizeof(std::uint64_t));
    if (bulk_.must_wait(size) || !has_room(bytes)) return refuse();
    if (const std::optional<std::uint64_t> offset = bulk_.take(size, writer_.position() + bytes)) {
      std::memcpy(port_.layout().pool.data() + *offset, payload, size);
      std::memcpy(writer_.payload(), &*offset, sizeof *offset);
      header.word |= bulk_flag;
      writer_.publish(header, bytes);
      announce();
      return true;
    }
  }
  if (!has_room(record_bytes(size))) return refuse();
  detail::copy_bytes(writer_.payload(), payload, size);
  writer_.publish(header, record_bytes(size));
  announce();
  return true;
}

bool ShmChannel::refuse() noexcept {
  // Making room may have ended the lap, and the reader must pass that before there is any.
  if (std::exchange(announced_, writer_.position()) != writer_.position()) announce();
  port_.note_refusal(*this);
  return false;
}

void ShmChannel::invite(std::uint32_t send_id, const Invitation& invitation) noexcept {
  static_cast<void>(send(FrameHeader::make(invite_kind, 0, send_id, sizeof invitation), &invitation));
}

unsigned ShmChannel::receive() noexcept {
  detail::WorkerCore& worker = link_.worker;
  unsigned frames = 0;
  unsigned long_frames = 0;
  bool matched = false;
  for (; frames < frames_per_poll; ++frames) {
    const std::uint64_t word = reader_.peek();
    if ((word & 0xff) == (static_cast<std::uint64_t>(FrameKind::eager) | seen_parity_)) [[likely]] {
      const std::size_t bytes = record_bytes(FrameHeader{.word = word}.size());
      if (reader_.holds(bytes) && detail::deliver_at_once(worker, link_, {word, reader_.tag()}, reader_.payload()))
          [[likely]] {
        reader_.advance(bytes);
        matched = true;
        continue;
      }
    }
    Delivery delivery = Delivery::taken;
    if (word != 0 && (word & parity_flag) == seen_parity_) {
      delivery = receive_record(word, matched);
    } else if (baton_->turn.load(std::memory_order_acquire) == awaited_turn_ &&
               baton_->ring_offset == reader_.offset()) {
      delivery = receive_baton();
      // The baton mostly brings one half of an exchange. Whatever is behind it can wait for the next poll.
      if (delivery == Delivery::matched) {
        ++frames;
        break;
      }
    } else if (word == 0) {
      break;
    } else {
      delivery = corrupt();
    }
    if (delivery >= Delivery::deferred) break;
    matched |= delivery == Delivery::matched;
    if ((word & bulk_flag) && ++long_frames == long_frames_per_poll) {
      ++frames;
      break;
    }
  }
  if (reader_.release()) [[unlikely]]
    ring_bell();
  return frames;
}

[[gnu::always_inline]] inline Delivery ShmChannel::receive_baton() noexcept {
  // Copied out, because delivering it may send a reply, which may take the baton.
  const FrameHeader header = baton_->header;
  const auto payload = baton_->payload;
  if (header.size() > sizeof payload) [[unlikely]]
    return corrupt();
  awaited_turn_ += 2;
  holds_baton_ = true;
  seen_parity_ ^= parity_flag;
  if (header.kind() == FrameKind::eager && detail::deliver_at_once(link_.worker, link_, header, payload.data()))
      [[likely]]
    return Delivery::matched;
  return hand_over(header, payload.data(), false);
}

[[gnu::noinline]] Delivery ShmChannel::receive_record(std::uint64_t word, bool may_defer) noexcept {
  FrameHeader header{.word = word};
  if (header.kind() == skip_kind) {
    reader_.start_lap();
    return Delivery::taken;
  }
  const bool bulk = word & bulk_flag;
  const std::size_t bytes = record_bytes(bulk ? sizeof(std::uint64_t) : header.size());
  if (!reader_.holds(bytes) || header.size() > frame_limit_bytes) return corrupt();
  header.tag = reader_.tag();
  const std::byte* payload = reader_.payload();
  if (bulk) {
    std::uint64_t offset = 0;
    std::memcpy(&offset, payload, sizeof offset);
    if (offset > peer_port_->pool.size() - header.size()) return corrupt();
    payload = peer_port_->pool.data() + offset;
  }
  const Delivery delivery = hand_over(header, payload, may_defer);
  if (delivery == Delivery::deferred) return delivery;
  reader_.advance(bytes);
  if (bulk) reader_.count_bulk(header.size());
  // Long frames are handed back one by one, so that the sender can go on copying meanwhile.
  if (bulk && reader_.release()) ring_bell();
  return delivery;
}

[[gnu::noinline]] Delivery ShmChannel::hand_over(FrameHeader header, const std::byte* payload,
                                                 bool may_defer) noexcept {
  if (header.kind() != invite_kind) return detail::deliver(link_, header, payload, may_defer);
  Invitation invitation{};
  if (header.size() != sizeof invitation) return corrupt();
  std::memcpy(&invitation, payload, sizeof invitation);
  if (!copies_.accept(detail::exposed_buffer(link_, header.tag), invitation)) return corrupt();
  port_.attend(*this);
  return Delivery::taken;
}

[[gnu::cold]] Delivery ShmChannel::corrupt() noexcept {
  detail::break_link(link_, Errc::protocol, "wrote a malformed record to shared memory");
  return Delivery::broken;
}

std::size_t ShmChannel::eager_limit(const void* data) const noexcept {
  return copies_.same_process() || port_.host().arena.locate(data) ? frame_limit_bytes : longest_eager_bytes;
}

bool ShmChannel::expose(const void* data, std::size_t size, Exposure& exposure) noexcept {
  exposure = describe(port_.host().arena, data, size);
  return size > piece_size_bytes;
}

bool ShmChannel::pull(const detail::Pull& pull) {
  if (!copies_.pull(pull)) return false;
  port_.attend(*this);
  return true;
}

void ShmChannel::drain() noexcept {
  // A ring holds only so many frames. A peer that is still writing must not keep this loop going.
  for (std::size_t left = ring_bytes / sizeof(FrameHeader); left != 0 && has_frames() && receive() != 0;) --left;
}

bool ShmChannel::stop() noexcept {
  if (std::exchange(listed_, false)) port_.remove(*this);
  return copies_.stop();
}

}  // namespace weft::shm
