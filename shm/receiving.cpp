#include <algorithm>
#include <chrono>
#include <cstring>
#include <type_traits>

#include "core/worker/uplink.hpp"
#include "shm/channel.hpp"
#include "shm/port.hpp"

// The receiving half of a channel.

namespace weft::shm {
namespace {

using detail::Delivery;

constexpr unsigned frames_per_poll = 256;
constexpr unsigned long_frames_per_poll = 32;

/// A shorter burst is over before any preparing for it pays.
constexpr std::size_t least_burst_bytes = 256;
constexpr std::size_t most_prefetched_write_bytes = 4096;
/// Reading further ahead takes lines from a writer that has started late.
constexpr std::size_t most_prefetched_read_bytes = 256;

/// The lead that a far writer gets: about the time that it takes to write each line, and never so long that a user
/// would miss it.
constexpr std::chrono::nanoseconds lead_per_line{16};
constexpr std::chrono::nanoseconds longest_lead{1500};

}  // namespace

[[gnu::always_inline]] inline bool ShmChannel::baton_is_next() const noexcept {
  return baton_->turn.load(std::memory_order_acquire) == awaited_turn_ && baton_->ring_offset == reader_.offset();
}

/// Whether the baton waits for records that are not there. The acquire would show all that were written before it.
[[gnu::noinline]] bool ShmChannel::baton_is_astray() const noexcept {
  return baton_->turn.load(std::memory_order_acquire) == awaited_turn_ && baton_->ring_offset != reader_.offset() &&
         reader_.peek() == 0;
}

[[gnu::always_inline]] inline Delivery ShmChannel::receive_baton() noexcept {
  const FrameHeader header = baton_->header;
  if (header.size() > sizeof baton_->payload) [[unlikely]]
    return corrupt();
  awaited_turn_ += 2;
  seen_parity_ ^= parity_flag;
  if (header.kind() == FrameKind::eager && detail::deliver_at_once(link_, header, baton_->payload.data())) [[likely]] {
    holds_baton_ = true;
    return Delivery::matched;
  }
  // Copied out, because delivering it may send a reply, which should take the baton.
  const auto payload = baton_->payload;
  holds_baton_ = true;
  return hand_over(header, payload.data(), false);
}

void ShmChannel::await_answer() noexcept {
  passed_baton_ = false;
  // Beside a burst, asking for the baton's line only gets in the peer's way.
  const bool lone = writer_.position() == sent_until_ && !bursts_.under_way();
  bursts_.turn(reader_.position());
  if (lone && link_.worker.commons.core_share >= 1)
    timing_.await(*baton_, awaited_turn_, [this] { return reader_.peek() != 0; });
}

unsigned ShmChannel::receive() noexcept {
  if (writer_.position() != sent_until_ || sent_burst_.bytes() != 0) turn_around();
  unsigned frames = 0;
  if (baton_is_next()) {
    frames = 1;
    // The baton mostly brings one half of an exchange. Whatever is behind it can wait for the next poll.
    if (const Delivery delivery = receive_baton(); delivery == Delivery::taken) frames += receive_ring();
  } else {
    frames = receive_ring();
  }
  // What the engine has sent in answer to these frames is no turn of the user's.
  sent_until_ = writer_.position();
  passed_baton_ = false;
  return frames;
}

/// The peer answers what this side has sent, so this side will soon send as much again.
[[gnu::noinline]] void ShmChannel::turn_around() noexcept {
  const std::uint64_t sent = writer_.position() - sent_until_;
  if (sent != 0) bursts_.turn(reader_.position());
  sent_burst_.note(sent >= least_burst_bytes ? sent : 0);
  if (sent_burst_.bytes() != 0)
    writer_.prefetch(0, std::min<std::size_t>(sent_burst_.bytes() + 64, most_prefetched_write_bytes));
}

/// A reader that is on a far writer's heels takes each line from under it, and both then crawl.
void ShmChannel::let_writer_get_ahead() const noexcept {
  const std::size_t bytes = bursts_.being_written(reader_.position());
  // With more ranks than cores, the writer has most likely stopped long ago.
  if (bytes < least_burst_bytes || link_.worker.commons.core_share < 1) return;
  const auto until =
      std::chrono::steady_clock::now() + std::min(lead_per_line * static_cast<std::int64_t>(bytes / 64), longest_lead);
  while (std::chrono::steady_clock::now() < until) detail::cpu_relax();
  for (std::size_t at = 0; at < std::min(bytes, most_prefetched_read_bytes); at += 64)
    __builtin_prefetch(reader_.next() + at);
}

void ShmChannel::release() noexcept {
  if (reader_.release(may_go_hot_)) [[unlikely]]
    ring_bell();
}

[[gnu::noinline]] unsigned ShmChannel::receive_ring() noexcept {
  unsigned frames = 0;
  unsigned long_frames = 0;
  bool matched = false;
  bool caught_up = false;
  if (in_->far.load(std::memory_order_relaxed) != 0) let_writer_get_ahead();
  while (frames < frames_per_poll && long_frames < long_frames_per_poll) {
    const std::uint64_t word = reader_.peek();
    if ((word & 0xff & ~compact_flag) == (static_cast<std::uint64_t>(FrameKind::eager) | seen_parity_)) [[likely]] {
      const unsigned most = frames_per_poll - frames;
      if (const unsigned run = word & compact_flag ? receive_run<true>(word, most) : receive_run<false>(word, most))
          [[likely]] {
        frames += run;
        matched = true;
        continue;
      }
    }
    if (caught_up = word == 0; caught_up) break;
    const Delivery delivery = (word & parity_flag) == seen_parity_ ? receive_record(word, matched)
                              : baton_is_next()                    ? receive_baton()
                                                                   : corrupt();
    if (delivery >= Delivery::deferred) break;
    matched |= delivery == Delivery::matched;
    ++frames;
    if (word & bulk_flag) ++long_frames;
  }
  if (frames == 0 && baton_is_astray()) [[unlikely]]
    corrupt();
  bursts_.note_batch(frames, caught_up);
  if (reader_.owes_room()) release();
  return frames;
}

/// Delivers the eager records that differ from this one only in tag and payload, as long as each finds its receive.
/// Returns how many did.
template <bool compact>
[[gnu::noinline]] unsigned ShmChannel::receive_run(std::uint64_t word, unsigned most) noexcept {
  using Shape = std::conditional_t<compact, std::uint32_t, std::uint64_t>;
  const auto shape = static_cast<Shape>(word);
  if (!compact) seen_space_ = FrameHeader{.word = word}.space();
  detail::EagerRun run{link_, shape | std::uint64_t{seen_space_} << 32};
  const std::size_t bytes = record_bytes(run.size(), compact);
  std::byte* const first = reader_.next();
  const std::byte* const end =
      std::min<const std::byte*>(reader_.end() - std::min(bytes, ring_bytes), first + (most * bytes));
  std::byte* record = first;
  unsigned count = 0;
  const auto deliver_all = [&]() __attribute__((always_inline)) {
    while (record < end && run.deliver(compact ? word >> 32 : word_of(record, 1), record + header_bytes(compact))) {
      ++count;
      record += bytes;
      word = first_word(record).load(std::memory_order_acquire);
      if (static_cast<Shape>(word) != shape) break;
    }
  };
  // Twice, so that the loop for the commonest size has no choice of copy in it.
  if (compact && run.size() == 8) {  // NOLINT(bugprone-branch-clone)
    deliver_all();
  } else {
    deliver_all();
  }
  reader_.advance_to(record);
  run.end(count);
  return count;
}

[[gnu::noinline]] Delivery ShmChannel::receive_record(std::uint64_t word, bool may_defer) noexcept {
  FrameHeader header{.word = word};
  if (header.kind() == skip_kind) {
    if (reader_.offset() == 0) return corrupt();  // It would lead back to itself.
    reader_.start_lap();
    return Delivery::taken;
  }
  const bool compact = word & compact_flag;
  const bool bulk = !compact && (word & bulk_flag);
  std::byte* const record = reader_.next();
  const std::size_t bytes = record_bytes(bulk ? sizeof(std::uint64_t) : header.size(), compact);
  if (header.size() > frame_limit_bytes || record + bytes >= reader_.end()) return corrupt();
  if (!compact) seen_space_ = header.space();
  header = {.word = static_cast<std::uint32_t>(word) | std::uint64_t{seen_space_} << 32,
            .tag = compact ? word >> 32 : word_of(record, 1)};
  const std::byte* payload = record + header_bytes(compact);
  if (bulk) {
    const std::uint64_t offset = word_of(record, 2);
    if (offset > peer_port_->pool.size() - header.size()) return corrupt();
    payload = peer_port_->pool.data() + offset;
  }
  const Delivery delivery = hand_over(header, payload, may_defer);
  if (delivery == Delivery::deferred) return delivery;
  reader_.advance_to(record + bytes);
  // Blocks go back at once: the sender may need them for other peers.
  if (bulk) release();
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

}  // namespace weft::shm
