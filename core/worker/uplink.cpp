#include "core/worker/uplink.hpp"

#include <optional>
#include <string_view>

#include "core/base/wire.hpp"
#include "core/worker/closing.hpp"
#include "core/worker/parting.hpp"
#include "core/worker/regions.hpp"
#include "core/worker/replies.hpp"
#include "core/worker/sending.hpp"

namespace weft::detail {
namespace {

/// No transport sends a longer message unasked, and the block pool has a class for it.
constexpr std::size_t longest_eager_bytes = BlockPool::largest_bytes / 2;

std::optional<Announcement> read_begin(std::string_view& payload) noexcept {
  const auto size = take<std::uint64_t>(payload);
  if (!size || *size > longest_eager_bytes || !payload.empty()) return std::nullopt;
  return Announcement{.size = *size};
}

/// Leaves in `payload` the bytes of the message that came along.
std::optional<Announcement> read_offer(std::string_view& payload) noexcept {
  const auto offer = take<Offer>(payload);
  if (!offer || offer->form > Offer::Form::whole) return std::nullopt;
  Announcement message{.size = offer->size, .form = Announcement::Form::bare, .send_id = offer->send_id};
  if (offer->form == Offer::Form::whole) {
    message.form = Announcement::Form::whole;
    return payload.size() == message.size && message.size <= longest_eager_bytes ? std::optional{message}
                                                                                 : std::nullopt;
  }
  if (offer->form == Offer::Form::exposed) {
    const auto exposure = take<Exposure>(payload);
    if (!exposure) return std::nullopt;
    message.form = Announcement::Form::exposed;
    message.exposure = *exposure;
  }
  message.preamble = static_cast<std::uint16_t>(payload.size());
  return payload.size() <= max_header_bytes ? std::optional{message} : std::nullopt;
}

std::optional<Delivery> dispatch(Link& link, FrameHeader header, const std::byte* payload, bool may_defer) noexcept {
  switch (header.kind()) {
    case FrameKind::eager:
      if (header.size() > longest_eager_bytes) return std::nullopt;
      return on_message(link, header, {.size = header.size()}, payload, header.size(), may_defer);
    case FrameKind::begin:
    case FrameKind::offer: {
      std::string_view rest{reinterpret_cast<const char*>(payload), header.size()};
      const auto message = header.kind() == FrameKind::begin ? read_begin(rest) : read_offer(rest);
      if (!message) return std::nullopt;
      return on_message(link, header, *message, reinterpret_cast<const std::byte*>(rest.data()), rest.size(),
                        may_defer);
    }
    case FrameKind::more: return on_more(link, payload, header.size());
    case FrameKind::data: return on_data(link, header.tag, payload, header.size());
    case FrameKind::clear:
    case FrameKind::done:
    case FrameKind::reject:
    case FrameKind::credit:
    case FrameKind::last_credit:
      return on_answer(link, header, payload) ? std::optional{Delivery::taken} : std::nullopt;
    case FrameKind::cancel: on_cancel(link, header.space(), header.tag); return Delivery::taken;
    case FrameKind::need_credit: lend_credit(link); return Delivery::taken;
    case FrameKind::fin: on_fin(link); return Delivery::taken;
    case FrameKind::part: on_part(link); return Delivery::taken;
    case FrameKind::parted: return on_parted(link) ? std::optional{Delivery::taken} : std::nullopt;
    case FrameKind::remote: return on_remote(link, header, payload) ? std::optional{Delivery::taken} : std::nullopt;
    case FrameKind::outcome: return on_outcome(link, header, payload) ? std::optional{Delivery::taken} : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace

Operation* EagerRun::take_indexed(PostedQueue& posted, Pattern label, std::size_t size) noexcept {
  auto* receive = static_cast<Operation*>(posted.find(label));
  if (!receive || !receive->takes_whole(size)) return nullptr;
  posted.remove(*receive);
  return receive;
}

Delivery deliver_any(Link& link, FrameHeader header, const std::byte* payload, bool may_defer) noexcept {
  if (link.state != Link::State::open) return Delivery::broken;
  if (const auto delivery = dispatch(link, header, payload, may_defer)) return *delivery;
  break_link(link, Errc::protocol, "sent a malformed frame");
  return Delivery::broken;
}

std::span<const std::byte> exposed_buffer(Link& link, std::uint64_t send_id) noexcept {
  const Operation* send = find_offered(link, send_id);
  return send && send->exposed ? std::span<const std::byte>{send->data, send->size} : std::span<const std::byte>{};
}

}  // namespace weft::detail
