#include "net/inbound.hpp"

#include <algorithm>
#include <cstring>

#include "core/worker/uplink.hpp"

namespace weft::detail::net {
namespace {

constexpr std::size_t cautious_read_bytes = 2048;

}  // namespace

bool Inbound::describe(Transfer& read) noexcept {
  const std::size_t wanted = cautious_ ? cautious_read_bytes : queue_.room();
  if (!queue_.reserve(wanted)) return false;
  read.add(place_, missing_);
  read.add(queue_.back(), wanted);
  return true;
}

std::size_t Inbound::advance(std::size_t count) noexcept {
  const std::size_t placed = std::min(count, missing_);
  queue_.grow(count - placed);
  // Other frames are arriving in bulk, unless these turn out to start another `data` frame.
  if (count - placed >= cautious_read_bytes) cautious_ = false;
  if (placed != 0) {
    place_ += placed;
    missing_ -= placed;
    if (missing_ == 0) end_data();
  }
  while (link_.state == Link::State::open && queue_.size() >= sizeof(FrameHeader) && deliver_next()) {
  }
  queue_.shrink();
  return placed;
}

/// Returns false if the frame is not all there, or has broken the link.
bool Inbound::deliver_next() noexcept {
  FrameHeader header;
  std::memcpy(&header, queue_.front(), sizeof header);
  const std::size_t prefix_bytes = sizeof header + take_padding(header);
  if (header.kind() == FrameKind::data) {
    data_ = header;
    return queue_.size() >= prefix_bytes && start_data(prefix_bytes);
  }
  if (header.size() > copied_payload_bytes) {
    break_link(link_, Errc::protocol, "sent a frame that is too long");
    return false;
  }
  if (queue_.size() < prefix_bytes + header.size()) return false;
  // Next to a system call a second copy is cheap, so no frame is held back for a receive that may yet be posted.
  deliver(link_, header, queue_.front() + prefix_bytes, false);
  queue_.pop(prefix_bytes + header.size());
  return true;
}

bool Inbound::start_data(std::size_t prefix_bytes) noexcept {
  std::byte* const place = place_for_data(link_, data_.tag, data_.size());
  if (!place) return false;
  queue_.pop(prefix_bytes);
  const std::size_t arrived = std::min(queue_.size(), data_.size());
  std::memcpy(place, queue_.front(), arrived);
  queue_.pop(arrived);
  place_ = place + arrived;
  missing_ = data_.size() - arrived;
  cautious_ = true;
  if (missing_ == 0) end_data();
  return true;
}

void Inbound::end_data() noexcept { on_data_placed(link_, data_.tag, data_.size()); }

}  // namespace weft::detail::net
