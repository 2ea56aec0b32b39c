#include "ib/channel.hpp"

#include "core/worker/uplink.hpp"
#include "ib/port.hpp"

namespace weft::ib {
namespace {

using detail::Delivery;
using detail::FrameHeader;
using detail::FrameKind;

/// Up to here, two copies cost less than the round trips of an offer and a read.
constexpr std::size_t eager_bytes = 32 << 10;

/// Longer messages gain little from sharing a packet, so none is withheld for that.
constexpr std::size_t gathered_bytes = 2048;

/// A long burst is posted after this many packets, so that the adapter works while the next are filled.
constexpr std::uint32_t packets_per_post = 4;

/// Returns where the payload belongs.
[[gnu::always_inline]] inline std::byte* start_frame(std::byte* place, FrameHeader header) noexcept {
  // The last word first: it may be padding, which must not carry what was sent to another peer.
  std::memset(place + frame_bytes(header.size()) - sizeof(std::uint64_t), 0, sizeof(std::uint64_t));
  std::memcpy(place, &header, sizeof header);
  return place + sizeof header;
}

[[gnu::always_inline]] inline void write_frame(std::byte* place, FrameHeader header, const void* payload) noexcept {
  detail::copy_bytes(start_frame(place, header), payload, header.size());
}

}  // namespace

IbChannel::IbChannel(IbPort& port, detail::Link& link, const detail::PeerFacts& peer)
    : port_{port},
      link_{link},
      pair_{port.device, port.completion_queue(), port.packets.receive_queue()},
      queue_{pair_, port.packets, port.allowance, port.statistics},
      transfers_{pair_, queue_, port.registrations},
      own_address_{peer.own_address} {
  frame_limit = piece_bytes = longest_payload_bytes;
  least_one_sided_put_bytes = 0;
  port.add(*this, *pair_.get());
}

IbChannel::~IbChannel() {
  pair_.halt();
  // Only destroying a pair is sure to end a read or a write.
  port_.remove(*this, {.pair = pair_.release(), .unretired = queue_.unretired(), .empty = emptied},
               transfers_.in_flight());
}

bool IbChannel::send(FrameHeader header, const void* payload) noexcept {
  std::byte* place = queue_.extend(frame_bytes(header.size()));
  if (!place) return send_in_new_packet(header, payload);
  ++port_.statistics.frames;
  write_frame(place, header, payload);
  if (!port_.gathering()) post();
  return true;
}

[[gnu::noinline]] bool IbChannel::send_in_new_packet(FrameHeader header, const void* payload) noexcept {
  // A `begin` waits for the `more` that the core sends next.
  const bool lone = !port_.gathering() && header.kind() != FrameKind::begin;
  const bool lone_message = lone && header.kind() <= FrameKind::offer && header.size() <= gathered_bytes;
  if (lone_message && burst_.withholds(link_, port_.epoch())) return false;
  if (!has_room()) return false;

  const std::size_t bytes = frame_bytes(header.size());
  const bool fits_inline = bytes <= pair_.inline_bytes;
  if (!(lone && fits_inline) && queue_.open_packet()) {
    write_frame(queue_.extend(bytes), header, payload);
    lone ? post() : port_.attend(*this);
  } else if (fits_inline) {
    std::array<std::byte, QueuePair::most_inline_bytes> packet;
    write_frame(packet.data(), header, payload);
    queue_.stage_inline({packet.data(), bytes});
    post();
  } else {
    return false;
  }
  if (lone_message) burst_.sent_alone(port_.epoch());
  ++port_.statistics.frames;
  return true;
}

bool IbChannel::send_packed(FrameHeader header, const detail::Arrangement& arrangement, const void* base,
                            std::size_t offset) noexcept {
  if (header.size() <= gathered_bytes) return Channel::send_packed(header, arrangement, base, offset);
  const std::size_t bytes = frame_bytes(header.size());
  std::byte* place = queue_.extend(bytes);
  if (!place && has_room() && queue_.open_packet()) place = queue_.extend(bytes);
  if (!place) return false;
  ++port_.statistics.frames;
  arrangement.pack(base, offset, {start_frame(place, header), header.size()});
  port_.gathering() ? port_.attend(*this) : post();
  return true;
}

bool IbChannel::has_room() noexcept {
  if (queue_.staged() >= packets_per_post) post();
  return state_ == State::open && queue_.has_room();
}

void IbChannel::post() noexcept {
  if (const int error = queue_.post()) [[unlikely]]
    fail("posting failed: " + std::system_category().message(error));
}

void IbChannel::receive(std::span<const std::byte>& packet, bool& matched, bool may_defer) noexcept {
  if (state_ != State::open) [[unlikely]]
    advance_handshake();
  const std::byte* next = packet.data();
  const std::byte* const end = next + packet.size();
  packet = {};
  if (link_.state != detail::Link::State::open) return;
  while (next != end) {
    const auto left = static_cast<std::size_t>(end - next);
    FrameHeader header;
    if (left >= sizeof header) std::memcpy(&header, next, sizeof header);
    const std::size_t bytes = frame_bytes(header.size());
    if (bytes > left) [[unlikely]]
      return detail::break_link(link_, Errc::protocol, "sent a packet that ends inside a frame");
    const Delivery delivery = detail::deliver(link_, header, next + sizeof header, matched && may_defer);
    if (delivery == Delivery::matched) [[likely]] {
      matched = true;
    } else if (delivery != Delivery::taken) {
      if (delivery == Delivery::deferred) packet = {next, end};
      return;
    }
    next += bytes;
  }
}

void IbChannel::on_completion(std::uint64_t id) noexcept {
  if (state_ == State::failed) return;
  if (queue_.retire(id)) transfers_.complete_one();
  if (state_ == State::probing) advance_handshake();
}

bool IbChannel::tend() noexcept {
  if (state_ == State::failed || link_.state >= detail::Link::State::stopping) return false;
  bool moved = search_ && end_search();
  moved |= transfers_.settle();
  moved |= transfers_.start();
  if (owes_probe_ && queue_.has_room()) {
    owes_probe_ = false;
    queue_.stage_probe();
  }
  if (queue_.staged() == 0) return moved;
  post();
  return true;
}

bool IbChannel::needs_tending() const noexcept {
  return owes_probe_ || search_ || !transfers_.idle() || queue_.staged() != 0;
}

void IbChannel::probe() noexcept {
  if (state_ != State::open && state_ != State::probing) return;
  owes_probe_ = true;
  port_.attend(*this);
}

std::size_t IbChannel::eager_limit(const void*) const noexcept { return eager_bytes; }

bool IbChannel::expose(const void* data, std::size_t size, detail::Exposure& exposure) noexcept {
  // A short message is offered for want of credit or to be synchronous, and is still quicker to copy.
  if (size <= longest_payload_bytes) return false;
  const std::span buffer{static_cast<const std::byte*>(data), size};
  const ibv_mr* region = port_.registrations.find(buffer);
  if (!region) {
    auto own = size >= least_registered_bytes ? port_.registrations.offer(buffer) : nullptr;
    if (!own) return false;
    region = own.get();
    exposed_.emplace(region->rkey, std::move(own));
  }
  exposure = {.address = reinterpret_cast<std::uintptr_t>(data), .key = region->rkey};
  return true;
}

void IbChannel::conceal(const detail::Exposure& exposure) noexcept { exposed_.erase(exposure.key); }

bool IbChannel::pull(const detail::Pull& pull) {
  if (state_ != State::open || !transfers_.add(pull)) return false;
  start_transfers();
  return true;
}

detail::Exposure IbChannel::grant(void* data, std::size_t size) noexcept {
  const ibv_mr* region = port_.registrations.grant({static_cast<std::byte*>(data), size});
  return region ? detail::Exposure{.address = reinterpret_cast<std::uintptr_t>(data), .key = region->rkey}
                : detail::Exposure{};
}

void IbChannel::revoke(const detail::Exposure& region) noexcept { port_.registrations.revoke(region); }

bool IbChannel::access(const detail::OneSided& access) noexcept {
  if (state_ != State::open || access.region.address == 0 || !transfers_.add(access)) return false;
  start_transfers();
  return true;
}

void IbChannel::start_transfers() noexcept {
  port_.attend(*this);
  // The next poll may be far off.
  if (!port_.gathering() && transfers_.start()) post();
}

void IbChannel::hurry() noexcept { port_.drain(); }

void IbChannel::drain() noexcept { port_.drain(); }

bool IbChannel::finish() noexcept {
  tend();
  if (queue_.ends_unsignalled()) {
    probe();
    tend();
  }
  return queue_.unretired() == 0;
}

void IbChannel::fail(std::string_view status) noexcept {
  const State before = std::exchange(state_, State::failed);
  if (before == State::failed || link_.state >= detail::Link::State::stopping) return;
  const std::string why = port_.describe_failure(status);
  if (before == State::open) return detail::break_link(link_, Errc::peer_failed, "was lost over verbs on " + why);
  port_.host.explain_fallback(detail::peer_name(link_), why);
  detail::decline(link_, why);
}

}  // namespace weft::ib
