#include "ib/send_queue.hpp"

namespace weft::ib {

SendQueue::~SendQueue() {
  for (std::uint32_t id = retired_; id != next_; ++id) release_buffer(at(id));
}

SendQueue::Work& SendQueue::stage(Work::Kind kind, std::span<const std::byte> memory, std::uint32_t key) noexcept {
  close_packet();
  ++allowance_.taken;
  Work& work = at(next_++);
  work.kind = kind;
  work.local = {.addr = reinterpret_cast<std::uintptr_t>(memory.data()),
                .length = static_cast<std::uint32_t>(memory.size()),
                .lkey = key};
  return work;
}

std::optional<PacketBuffer> SendQueue::take_buffer() noexcept {
  if (packets_.free_send_buffers() <= buffers_held_ && (buffers_held_ != 0 || !packets_.add_send_buffers()))
    return std::nullopt;
  ++buffers_held_;
  return packets_.take_send_buffer();
}

void SendQueue::give_back(PacketBuffer buffer) noexcept {
  packets_.give_back(buffer);
  --buffers_held_;
}

bool SendQueue::open_packet() noexcept {
  const auto taken = take_buffer();
  if (!taken) return false;
  const auto [buffer, key] = *taken;
  stage(Work::Kind::buffered, {buffer, packet_bytes}, key);
  cursor_ = buffer;
  limit_ = buffer + packet_bytes;
  return true;
}

void SendQueue::close_packet() noexcept {
  if (!cursor_) return;
  at(next_ - 1).local.length -= static_cast<std::uint32_t>(limit_ - cursor_);
  cursor_ = limit_ = nullptr;
}

void SendQueue::stage_inline(std::span<const std::byte> packet) noexcept { stage(Work::Kind::inlined, packet, 0); }

void SendQueue::stage_probe() noexcept { stage(Work::Kind::probe, {}, 0); }

void SendQueue::stage_transfer(bool writes, std::span<std::byte> local, std::uint32_t local_key,
                               detail::Exposure remote) noexcept {
  Work& work = stage(writes ? Work::Kind::write : Work::Kind::read, local, local_key);
  work.remote_address = remote.address;
  work.remote_key = static_cast<std::uint32_t>(remote.key);
}

void SendQueue::describe(std::uint32_t id, ibv_send_wr& request) noexcept {
  Work& work = at(id);
  request.wr_id = id;
  request.sg_list = &work.local;
  // To an mlx5 adapter, an entry of length 0 means 2 GiB.
  request.num_sge = work.kind == Work::Kind::probe ? 0 : 1;
  request.imm_data = 0;
  if (work.kind >= Work::Kind::read) {
    const bool writes = work.kind == Work::Kind::write;
    request.opcode = writes ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ;
    request.send_flags = writes && work.local.length <= pair_.inline_bytes ? IBV_SEND_INLINE : 0;
    request.wr.rdma = {.remote_addr = work.remote_address, .rkey = work.remote_key};
    ++(writes ? statistics_.writes : statistics_.reads);
    (writes ? statistics_.write_bytes : statistics_.read_bytes) += work.local.length;
  } else {
    request.opcode = IBV_WR_SEND;
    request.send_flags = request.num_sge != 0 && work.local.length <= pair_.inline_bytes ? IBV_SEND_INLINE : 0;
    // The provider copies it during the post, and nothing takes the buffer before then.
    if (request.send_flags == IBV_SEND_INLINE) release_buffer(work);
    ++statistics_.packets;
    statistics_.packet_bytes += work.local.length;
  }
  if (work.kind >= Work::Kind::probe || ++unsignalled_ >= pair_.depth / 4) {
    request.send_flags |= IBV_SEND_SIGNALED;
    unsignalled_ = 0;
  }
}

int SendQueue::post() noexcept {
  close_packet();
  std::array<ibv_send_wr, QueuePair::most_depth> requests;
  ibv_send_wr* last = nullptr;
  bool buffers_await_signal = false;
  for (ibv_send_wr* request = requests.data(); posted_ != next_; ++posted_, ++request) {
    describe(posted_, *request);
    buffers_await_signal = unsignalled_ != 0 && (buffers_await_signal || at(posted_).kind == Work::Kind::buffered);
    request->next = request + 1;
    last = request;
  }
  if (!last) return 0;
  last->next = nullptr;
  // A pair that falls idle must keep no buffer, and idle pairs together at most half of the allowance.
  if (buffers_await_signal || allowance_.taken > allowance_.total / 2) {
    last->send_flags |= IBV_SEND_SIGNALED;
    unsignalled_ = 0;
  }
  ++statistics_.posts;
  ibv_send_wr* refused = nullptr;
  return ibv_post_send(pair_.get(), requests.data(), &refused);
}

bool SendQueue::retire(std::uint64_t id) noexcept {
  const auto last = static_cast<std::uint32_t>(id);
  for (; retired_ != last + 1; ++retired_) {
    release_buffer(at(retired_));
    --allowance_.taken;
  }
  return at(last).kind >= Work::Kind::read;
}

void SendQueue::release_buffer(Work& work) noexcept {
  if (work.kind != Work::Kind::buffered) return;
  work.kind = Work::Kind::inlined;
  give_back({reinterpret_cast<std::byte*>(work.local.addr), work.local.lkey});
}

}  // namespace weft::ib
