#include "core/worker/sending.hpp"

#include <algorithm>
#include <cstring>

#include "core/base/copy.hpp"
#include "core/worker/active_tag.hpp"
#include "core/worker/connecting.hpp"
#include "core/worker/parting.hpp"
#include "core/worker/sleeping.hpp"
#include "core/worker/timeline.hpp"

namespace weft::detail {
namespace {

/// A synchronous send up to this long travels inside its offer, which saves a round trip.
constexpr std::size_t whole_offer_bytes = 2048;

/// One poll streams about this much on a link, so that other links and threads get their turn.
constexpr std::size_t stream_budget_bytes = 256 << 10;

bool push_control(Link& link) noexcept {
  const auto unsent = std::ranges::find_if_not(
      link.control, [&](const ControlFrame& frame) { return link.channel->send(frame.header, &frame.payload); });
  const bool moved = unsent != link.control.begin();
  link.control.erase(link.control.begin(), unsent);
  return moved;
}

/// Sends the next bytes of a message, as many as the header says.
bool send_bytes(Channel& channel, FrameHeader header, const Operation& send) noexcept {
  return send.arrangement ? channel.send_packed(header, *send.arrangement, send.data, send.moved)
                          : channel.send(header, send.data + send.moved);
}

std::size_t within_reach(const Operation& send, std::size_t frame_bytes) noexcept {
  return send.arrangement ? std::min(frame_bytes, packed_frame_bytes) : frame_bytes;
}

/// Sends pieces until `moved` reaches `until` or the channel is full.
bool push_pieces(Link& link, Operation& send, FrameKind kind, std::size_t until) noexcept {
  Channel& channel = *link.channel;
  const bool in_place = kind == FrameKind::data && channel.in_place_bytes != 0 && !send.arrangement;
  const std::size_t piece =
      in_place ? channel.in_place_bytes
               : within_reach(send, std::clamp(send.length / 4, channel.piece_bytes, channel.frame_limit));
  const std::size_t before = send.moved;
  while (send.moved < until) {
    const std::size_t size = std::min(piece, send.length - send.moved);
    const auto header = FrameHeader::make(kind, 0, send.remote_id, size);
    if (!(in_place ? channel.send_in_place(header, send.data + send.moved) : send_bytes(channel, header, send))) break;
    send.moved += size;
  }
  return send.moved != before;
}

bool start_eager(Link& link, Operation& send) noexcept {
  const std::uint64_t size = send.size;
  const bool whole = size <= within_reach(send, link.channel->piece_bytes);
  const auto header = whole ? FrameHeader::make(FrameKind::eager, send.remote_space, send.pattern.tag, size)
                            : FrameHeader::make(FrameKind::begin, send.remote_space, send.pattern.tag, sizeof size);
  if (!(whole ? send_bytes(*link.channel, header, send) : link.channel->send(header, &size))) return false;
  send.moved = whole ? size : 0;
  send.enter(Stage::leaving);
  return true;
}

bool start_offer(Link& link, Operation& send, bool whole) noexcept {
  if (!whole && !send.exposed && !send.arrangement)
    send.exposed = link.channel->expose(send.data, send.size, send.exposure);
  struct {
    Offer offer;
    std::byte rest[std::max(whole_offer_bytes, sizeof(Exposure) + max_header_bytes)];
  } payload;
  payload.offer = {.size = send.size, .send_id = send.id, .form = Offer::Form::bare};
  std::size_t rest_bytes = 0;
  if (whole) {
    payload.offer.form = Offer::Form::whole;
    rest_bytes = send.size;
    send.arrangement ? send.arrangement->pack(send.data, 0, {payload.rest, rest_bytes})
                     : copy_bytes(payload.rest, send.data, rest_bytes);
  } else if (send.exposed) {
    payload.offer.form = Offer::Form::exposed;
    std::memcpy(payload.rest, &send.exposure, rest_bytes = sizeof(Exposure));
  }
  if (send.staged && send.staged != send.data) {
    copy_bytes(payload.rest + rest_bytes, send.staged, send.capacity);
    rest_bytes += send.capacity;
  }
  const auto header =
      FrameHeader::make(FrameKind::offer, send.remote_space, send.pattern.tag, sizeof(Offer) + rest_bytes);
  if (!link.channel->send(header, &payload)) return false;
  ++link.traffic.sent_rendezvous;
  send.enter(Stage::offered);
  return true;
}

/// Sends the frame that starts a message. Returns false if it must wait for room or for an answer about credit.
bool start(Link& link, Operation& send) noexcept {
  const bool synchronous = send.role == Role::synchronous_send;
  bool on_credit = send.size <= (synchronous ? whole_offer_bytes
                                             : link.channel->eager_limit(send.arrangement ? nullptr : send.data));
  if (on_credit && link.credit < credit_cost(send.size)) {
    if (link.credit_state == Link::Credit::may_ask) {
      link.credit_state = Link::Credit::asked;
      ++link.traffic.credit_stalls;
      send_control(link, {FrameHeader::make(FrameKind::need_credit, 0, 0, 0)});
    }
    if (link.credit_state == Link::Credit::asked) return false;
    on_credit = false;
  }
  const Time began = link.worker.timeline ? link.worker.commons.clock->now() : never;
  if (!(on_credit && !synchronous ? start_eager(link, send) : start_offer(link, send, on_credit))) return false;
  if (on_credit) link.credit -= credit_cost(send.size);
  ++link.traffic.sent_messages;
  link.traffic.sent_bytes += send.size;
  if (link.worker.timeline)
    link.worker.timeline->note_sent(link, send.pattern.tag - send.space->tag_offset, send.size, began);
  return true;
}

bool push_backlog(Link& link) noexcept {
  bool moved = false;
  while (!link.backlog.empty()) {
    Operation& send = link.backlog.front();
    if (send.at() == Stage::queued) {
      if (!start(link, send)) break;
      moved = true;
    }
    if (send.at() == Stage::leaving) {
      moved |= push_pieces(link, send, FrameKind::more, send.length);
      if (send.moved < send.length) break;
    }
    link.backlog.pop_front();
    if (send.at() == Stage::leaving) finish(send);
  }
  if (link.owes_fin && link.backlog.empty() &&
      link.channel->send(FrameHeader::make(FrameKind::fin, 0, 0, 0), nullptr)) {
    link.owes_fin = false;
    moved = true;
  }
  return moved;
}

bool push_streams(Link& link) noexcept {
  if (link.streams.empty()) return false;
  Operation& send = link.streams.front();
  const bool moved = push_pieces(link, send, FrameKind::data, std::min(send.length, send.moved + stream_budget_bytes));
  if (send.moved == send.length) {
    link.streams.pop_front();
    finish(send);
  }
  return moved;
}

bool on_clear(Link& link, Operation& send, FrameHeader header, const std::byte* payload) noexcept {
  Clearance clearance{};
  if (header.size() != sizeof clearance) return false;
  std::memcpy(&clearance, payload, sizeof clearance);
  if (clearance.size == 0 || clearance.size > send.size) return false;
  send.remote_id = static_cast<std::uint32_t>(clearance.receive_id);
  send.length = clearance.size;
  send.enter(Stage::streaming);
  link.streams.push_back(send);
  reconsider(link);
  return true;
}

/// Keeps a rejected send pending, though it is no transfer any more, so that it can still be cancelled.
void strand(Link& link, Operation& send) noexcept {
  --link.worker.transfers;
  --link.transfers;
  send.enter(Stage::posted);
  link.worker.wake_sleepers();
}

void note_handler(Link& link, const Operation& send) noexcept {
  const auto index = static_cast<std::size_t>(ActiveTag::of(send.pattern.tag).handler);
  if (index >= link.known_handlers.size()) link.known_handlers.resize(index + 1);
  link.known_handlers[index] = 1;
}

}  // namespace

void check_can_send(const Route& route) {
  if (!route.worker->running()) fail(Errc::closed, "cannot send");
  if (route.link->state == Link::State::idle) request_channel(*route.link);
  route.worker->operations.reserve(*route.worker);
}

Operation& make_send(const Route& route, Role role, const void* data, std::size_t size, std::uint64_t tag) {
  check_can_send(route);
  Operation& send = route.worker->operations.take_free();
  send.role = role;
  send.space = route.space;
  send.pattern = {.source = route.link, .tag = tag};
  send.data = static_cast<std::byte*>(const_cast<void*>(data));
  send.size = send.length = size;
  send.moved = 0;
  send.remote_space = FrameHeader{.word = route.eager_word}.space();
  return send;
}

void queue_send(Operation& send) noexcept {
  Link& link = *send.pattern.source;
  if (link.state >= Link::State::stopping || link.parting != Link::Parting::no) return finish(send, link.error);
  start_transfer(send, Stage::queued);
  link.backlog.push_back(send);
  reconsider(link);
}

Operation* start_send(Operation& send) noexcept {
  queue_send(send);
  if (send.at() == Stage::finished) return &send;
  push(*send.pattern.source);
  if (send.at() != Stage::finished) return &send;
  recycle(send);
  return nullptr;
}

void cancel_send(Operation& send) noexcept {
  Link& link = *send.pattern.source;
  if (send.at() == Stage::queued) {
    unlink<void>(send);
    reconsider(link);
    finish(send, Errc::cancelled);
  } else if (send.at() == Stage::offered && !std::exchange(send.cancelling, true)) {
    send_control(link, {FrameHeader::make(FrameKind::cancel, send.remote_space, send.id, 0)});
  }
}

void send_control(Link& link, const ControlFrame& frame) noexcept {
  if (link.state > Link::State::open) return;
  if (link.state == Link::State::open && link.control.empty() && link.channel->send(frame.header, &frame.payload))
    return;
  link.control.push_back(frame);
  reconsider(link);
}

bool push(Link& link) noexcept {
  bool moved = false;
  if (link.state == Link::State::open) {
    if (!link.control.empty()) moved = push_control(link);
    if (link.control.empty()) {
      moved |= push_backlog(link);
      moved |= push_streams(link);
      if (link.parting != Link::Parting::no) moved |= push_parting(link);
    }
  }
  reconsider(link);
  return moved;
}

bool has_work(const Link& link) noexcept {
  if (link.state != Link::State::open) return link.state == Link::State::stopping;
  return !link.backlog.empty() || !link.streams.empty() || !link.control.empty() || link.owes_fin ||
         link.parting == Link::Parting::flushing || link.parting == Link::Parting::answered;
}

void reconsider(Link& link) noexcept {
  const bool direct = link.state == Link::State::open && link.backlog.empty() && link.worker.running() &&
                      link.parting == Link::Parting::no && !link.worker.timeline;
  link.direct_below = direct ? link.channel->piece_bytes + 1 : 0;
  if (!link.busy && has_work(link)) {
    link.busy = true;
    link.worker.busy_links.push_back(link);
  }
}

bool on_answer(Link& link, FrameHeader header, const std::byte* payload) noexcept {
  const FrameKind kind = header.kind();
  if (kind == FrameKind::credit || kind == FrameKind::last_credit) {
    constexpr std::int64_t most_credit = std::int64_t{1} << 48;
    if (header.tag > static_cast<std::uint64_t>(most_credit - link.credit)) return false;
    link.credit += static_cast<std::int64_t>(header.tag);
    link.credit_state = kind == FrameKind::credit ? Link::Credit::may_ask : Link::Credit::denied;
    return true;
  }
  Operation* send = find_offered(link, header.tag);
  const auto refusal = refusal_in(header);
  if (!send || !refusal) return false;
  if (kind != FrameKind::reject && send->remote_space == MatchIds::active) note_handler(link, *send);
  if (kind == FrameKind::clear) return on_clear(link, *send, header, payload);
  if (kind == FrameKind::reject && send->space->patient && !send->cancelling && !is_detached(*send)) {
    strand(link, *send);
  } else {
    const Errc why = send->cancelling ? Errc::cancelled : *refusal != no_error ? *refusal : Errc::peer_closed;
    finish(*send, kind == FrameKind::done ? no_error : why);
  }
  return true;
}

std::optional<Errc> refusal_in(FrameHeader header) noexcept {
  for (const Errc error : {no_error, Errc::no_handler, Errc::declined, Errc::bad_key, Errc::peer_closed}) {
    if (header.space() == static_cast<std::uint32_t>(error)) return error;
  }
  return std::nullopt;
}

Operation* find_offered(Link& link, std::uint64_t send_id) noexcept {
  Operation* send = link.worker.operations.find(send_id);
  return send && send->at() == Stage::offered && send->pattern.source == &link ? send : nullptr;
}

}  // namespace weft::detail
