#include "ib/packets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace weft::ib {
namespace {

constexpr std::uint32_t fewest_receive_buffers = 16;
constexpr std::size_t longest_batch = 16;

/// There are half as many buffers for sending.
constexpr std::size_t memory_bytes(std::size_t receive_buffers) noexcept {
  return (receive_buffers + (receive_buffers / 2)) * packet_bytes;
}

/// Room for the smallest set of buffers and for an adapter's queues.
constexpr std::size_t least_lockable_bytes = 1 << 20;

}  // namespace

Packets::Packets(const Device& device)
    : receive_buffers_{std::min(most_receive_buffers, static_cast<std::uint32_t>(device.limits.max_srq_wr))} {
  if (device.link.max_msg_sz < packet_bytes) throw std::runtime_error{"its longest message is too short"};
  // Nobody knows how many workers will follow. With ever smaller shares, `least_lockable_bytes` for each is enough.
  const std::size_t share_bytes = lockable_bytes() / (turn_.number == 1 ? 2 : 4 * turn_.number);
  while (memory_bytes(receive_buffers_) > share_bytes && receive_buffers_ / 2 >= fewest_receive_buffers)
    receive_buffers_ /= 2;
  for (;; receive_buffers_ /= 2) {
    memory_ = detail::Mapping{memory_bytes(receive_buffers_)};
    region_ = device.try_register({memory_.data(), memory_.size()}, IBV_ACCESS_LOCAL_WRITE);
    if (region_) break;
    const int error = errno;
    if (error != ENOMEM && error != EPERM) fail_verb(error, "registering buffers");
    if (receive_buffers_ / 2 >= fewest_receive_buffers) continue;
    throw std::runtime_error{fmt::format(
        "no more memory can be locked: RLIMIT_MEMLOCK (ulimit -l) is {} KiB, and verbs needs {} KiB for each worker",
        lockable_bytes() >> 10, least_lockable_bytes >> 10)};
  }

  ibv_srq_init_attr shape{};
  shape.attr.max_wr = receive_buffers_;
  shape.attr.max_sge = 1;
  queue_ = own(verbs().create_srq(device.domain.get(), &shape), "making a shared receive queue");
  repost_batch_ = std::clamp<std::size_t>(receive_buffers_ / 8, 1, longest_batch);
  for (std::uint64_t number = 0; number < receive_buffers_; ++number) recycle(number | receive_mark);
  check_verb(repost(), "posting receive buffers");
  for (std::size_t number = memory_.size() / packet_bytes; number-- > receive_buffers_;) give_back(buffer(number));
}

int Packets::repost() noexcept {
  std::array<ibv_recv_wr, longest_batch> requests;
  std::array<ibv_sge, longest_batch> pieces;
  while (!spent_.empty()) {
    const std::size_t count = std::min(spent_.size(), longest_batch);
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t id = spent_[spent_.size() - count + i];
      pieces[i] = {.addr = reinterpret_cast<std::uintptr_t>(received(id)), .length = packet_bytes, .lkey = key()};
      requests[i] = {
          .wr_id = id, .next = i + 1 < count ? &requests[i + 1] : nullptr, .sg_list = &pieces[i], .num_sge = 1};
    }
    spent_.resize(spent_.size() - count);
    ibv_recv_wr* refused = nullptr;
    if (const int error = ibv_post_srq_recv(queue_.get(), requests.data(), &refused)) return error;
  }
  return 0;
}

}  // namespace weft::ib
