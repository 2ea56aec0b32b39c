#include "ib/packets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace weft::ib {
namespace {

// At first there are half as many buffers for sending.
constexpr std::size_t fewest_receive_buffers = 16;
constexpr std::size_t first_receive_buffers = 256;
constexpr int receive_buffers_at_most = 1023;  // mlx5 adds one entry and rounds up to a power of two.
constexpr std::size_t added_send_buffers = 16;
constexpr std::size_t longest_batch = 16;

/// Room for the smallest set of buffers and for an adapter's queues.
constexpr std::size_t least_lockable_bytes = 1 << 20;

}  // namespace

Packets::Packets(const Device& device)
    : device_{device},
      most_receive_buffers_{static_cast<std::uint32_t>(std::min(receive_buffers_at_most, device.limits.max_srq_wr))} {
  if (device.link.max_msg_sz < packet_bytes) throw std::runtime_error{"its longest message is too short"};
  // Nobody knows how many workers will follow. With ever smaller shares, `least_lockable_bytes` for each is enough.
  most_buffers_ = lockable_bytes() / (turn_.number == 1 ? 2 : 4 * turn_.number) / packet_bytes;
  std::size_t count = std::min<std::size_t>(first_receive_buffers, most_receive_buffers_);
  while (count + (count / 2) > most_buffers_ && count / 2 >= fewest_receive_buffers) count /= 2;
  for (; slabs_.empty(); count /= 2) {
    try {
      add_slab(count, count / 2);
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::not_enough_memory && error.code() != std::errc::operation_not_permitted) throw;
      if (count / 2 >= fewest_receive_buffers) continue;
      throw std::runtime_error{fmt::format(
          "no more memory can be locked: RLIMIT_MEMLOCK (ulimit -l) is {} KiB, and verbs needs {} KiB for each worker",
          lockable_bytes() >> 10, least_lockable_bytes >> 10)};
    }
  }

  ibv_srq_init_attr shape{};
  shape.attr.max_wr = most_receive_buffers_;
  shape.attr.max_sge = 1;
  queue_ = own(verbs().create_srq(device.domain.get(), &shape), "making a shared receive queue");
  repost_batch_ = std::clamp<std::size_t>(receiving_.size() / 8, 1, longest_batch);
  check_verb(repost(), "posting receive buffers");
}

void Packets::add_slab(std::size_t for_receiving, std::size_t for_sending) {
  const std::size_t count = for_receiving + for_sending;
  receiving_.reserve(receiving_.size() + for_receiving);
  spent_.reserve(receiving_.capacity());
  free_.reserve(buffers_ - receiving_.size() + for_sending);
  detail::Mapping memory{count * packet_bytes};
  auto region = own(device_.try_register({memory.data(), memory.size()}, IBV_ACCESS_LOCAL_WRITE).release(),
                    "registering buffers");
  const Slab& slab = slabs_.emplace_back(Slab{std::move(memory), std::move(region)});
  buffers_ += count;
  for (std::size_t i = 0; i < count; ++i) {
    const PacketBuffer buffer{slab.memory.data() + (i * packet_bytes), slab.region->lkey};
    if (i < for_receiving) recycle(receiving_.size() | receive_mark);
    (i < for_receiving ? receiving_ : free_).push_back(buffer);
  }
  warning_due_ |= for_receiving != 0;
}

bool Packets::try_add_slab(std::size_t for_receiving, std::size_t for_sending) noexcept try {
  if (buffers_ + for_receiving + for_sending > most_buffers_) return false;
  add_slab(for_receiving, for_sending);
  return true;
} catch (const std::exception&) {
  most_buffers_ = 0;  // Or else every poll would ask the kernel again.
  return false;
}

void Packets::add_receive_buffers() noexcept {
  try_add_slab(std::min(receiving_.size(), most_receive_buffers_ - receiving_.size()), 0);
}

bool Packets::add_send_buffers() noexcept { return try_add_slab(0, added_send_buffers); }

void Packets::ask_for_warning() noexcept {
  if (receiving_.size() == most_receive_buffers_) return;
  ibv_srq_attr wanted{};
  wanted.srq_limit = static_cast<std::uint32_t>(receiving_.size() / 8);
  // A device that cannot warn keeps the buffers that it has.
  verbs().modify_srq(queue_.get(), &wanted, IBV_SRQ_LIMIT);
}

int Packets::repost() noexcept {
  std::array<ibv_recv_wr, longest_batch> requests;
  std::array<ibv_sge, longest_batch> pieces;
  while (!spent_.empty()) {
    const std::size_t count = std::min(spent_.size(), longest_batch);
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t id = spent_[spent_.size() - count + i];
      const PacketBuffer& buffer = receiving_[id & ~receive_mark];
      pieces[i] = {.addr = reinterpret_cast<std::uintptr_t>(buffer.bytes), .length = packet_bytes, .lkey = buffer.key};
      requests[i] = {
          .wr_id = id, .next = i + 1 < count ? &requests[i + 1] : nullptr, .sg_list = &pieces[i], .num_sge = 1};
    }
    spent_.resize(spent_.size() - count);
    ibv_recv_wr* refused = nullptr;
    if (const int error = ibv_post_srq_recv(queue_.get(), requests.data(), &refused)) return error;
  }
  // Only now: the adapter warns at once if the queue is low.
  if (std::exchange(warning_due_, false)) ask_for_warning();
  return 0;
}

}  // namespace weft::ib
