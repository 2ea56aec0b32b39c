#include "shm/channel.hpp"

#include <cstring>

#include "core/base/copy.hpp"
#include "core/os/membarrier.hpp"
#include "core/worker/uplink.hpp"
#include "shm/port.hpp"

namespace weft::shm {
namespace {

/// A longer payload goes through the bulk pool, which costs a lone message a second crossing but keeps a burst from
/// filling the ring.
constexpr std::size_t longest_lone_inline_bytes = 1024;
constexpr std::size_t longest_burst_inline_bytes = 512;

constexpr std::size_t piece_size_bytes = 8 << 10;

/// Up to here two copies that overlap beat cross-memory attach, which pins every page.
constexpr std::size_t longest_eager_bytes = 256 << 10;

/// From here on, writing past the caches for a far reader pays for the fence that it needs.
constexpr std::size_t least_streamed_bytes = 4096;

/// How far ahead of a burst its lines are fetched: more than is written during one crossing.
constexpr std::size_t write_ahead_bytes = 4096;

// The two kinds of payload.

struct Run {
  const void* data;

  void write(std::byte* to, std::size_t size) const noexcept { detail::copy_bytes(to, data, size); }
  void write_past_caches(std::byte* to, std::size_t size) const noexcept { copy_past_caches(to, data, size); }
};

struct Pieces {
  const detail::Arrangement& arrangement;
  const void* base;
  std::size_t offset;

  void write(std::byte* to, std::size_t size) const noexcept { arrangement.pack(base, offset, {to, size}); }
  void write_past_caches(std::byte* to, std::size_t size) const noexcept {
    if (arrangement.pack_past_caches(base, offset, {to, size})) return;
    alignas(64) std::byte packed[frame_limit_bytes];
    write(packed, size);
    copy_past_caches(to, packed, size);
  }
};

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
    passed_baton_ = true;
    sent_parity_ ^= parity_flag;
    Baton& baton = *baton_;
    const std::uint32_t turn = awaited_turn_ - 1;
    baton.ring_offset = static_cast<std::uint16_t>(writer_.offset());
    baton.header = header;
    detail::copy_short(baton.payload.data(), payload, size);
    baton.turn.store(turn, std::memory_order_release);
  } else {
    const std::size_t bytes = record_bytes(size, true);
    if (size > detail::short_copy_bytes || !writer_.fits(bytes) || header.space() != sent_space_ ||
        header.tag >> 32 != 0) [[unlikely]]
      return send_long(header, Run{payload});
    std::byte* const record = writer_.next();
    detail::copy_short(record + header_bytes(true), payload, size);
    writer_.publish(record, static_cast<std::uint32_t>(header.word) | sent_parity_ | compact_flag | header.tag << 32,
                    bytes);
  }
  announce();
  return true;
}

bool ShmChannel::send_packed(FrameHeader header, const detail::Arrangement& arrangement, const void* base,
                             std::size_t offset) noexcept {
  const Pieces pieces{arrangement, base, offset};
  if (header.size() > detail::short_copy_bytes) return send_long(header, pieces);
  // The reader polls the line that this goes to, so it is better written at once than a run at a time.
  std::byte packed[detail::short_copy_bytes];
  pieces.write(packed, header.size());
  return send(header, packed);
}

/// Publishes a full record, whose payload is in place.
void ShmChannel::publish(FrameHeader header, std::size_t bytes) noexcept {
  sent_space_ = header.space();
  std::memcpy(writer_.next() + sizeof header.word, &header.tag, sizeof header.tag);
  writer_.publish(writer_.next(), header.word | sent_parity_, bytes);
  announce();
}

template <class Payload>
bool ShmChannel::send_long(FrameHeader header, Payload payload) noexcept {
  const std::size_t size = header.size();
  const auto has_room = [&](std::size_t bytes) {
    return writer_.fits(bytes) || writer_.make_room(bytes, sent_parity_);
  };
  const bool in_burst = writer_.position() != sent_until_;
  if (size > (in_burst ? longest_burst_inline_bytes : longest_lone_inline_bytes)) {
    constexpr std::size_t bytes = record_bytes(sizeof(std::uint64_t));
    if (bulk_.must_wait(size) || !has_room(bytes)) return refuse();
    if (const std::optional<std::uint64_t> offset = bulk_.take(size, writer_.position() + bytes)) {
      std::byte* const block = port_.layout().pool.data() + *offset;
      const bool stream = size >= least_streamed_bytes && writer_.far();
      stream ? payload.write_past_caches(block, size) : payload.write(block, size);
      std::memcpy(writer_.next() + sizeof header, &*offset, sizeof *offset);
      header.word |= bulk_flag;
      publish(header, bytes);
      if (in_burst && size < least_streamed_bytes) {
        for (std::size_t at = 0; at < size; at += 64) detail::prefetch_for_write(block + write_ahead_bytes + at);
      }
      return true;
    }
  }
  if (!has_room(record_bytes(size))) return refuse();
  payload.write(writer_.next() + sizeof header, size);
  publish(header, record_bytes(size));
  if (in_burst) writer_.prefetch(write_ahead_bytes, record_bytes(size));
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

std::size_t ShmChannel::eager_limit(const void* data) const noexcept {
  return copies_.same_process() || port_.host().arena.locate(data) ? frame_limit_bytes : longest_eager_bytes;
}

bool ShmChannel::expose(const void* data, std::size_t size, Exposure& exposure) noexcept {
  exposure = describe(port_.host().arena, data, size);
  return size > piece_bytes;
}

bool ShmChannel::pull(const detail::Pull& pull) {
  if (!copies_.pull(pull)) return false;
  port_.attend(*this);
  return true;
}

Exposure ShmChannel::grant(void* data, std::size_t size) noexcept { return describe(port_.host().arena, data, size); }

void ShmChannel::drain() noexcept {
  // A ring holds only so many frames. A peer that is still writing must not keep this loop going.
  for (std::size_t left = ring_bytes / record_bytes(0, true); left != 0 && has_frames() && receive() != 0;) --left;
}

bool ShmChannel::stop() noexcept {
  if (std::exchange(listed_, false)) port_.remove(*this);
  return copies_.stop();
}

}  // namespace weft::shm
