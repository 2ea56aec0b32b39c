#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "ib/packets.hpp"
#include "ib/queue_pair.hpp"

namespace weft::ib {

/// What a worker has done over verbs, for its counters.
struct Statistics {
  std::uint64_t frames = 0;
  std::uint64_t packets = 0;
  std::uint64_t packet_bytes = 0;
  std::uint64_t reads = 0;
  std::uint64_t read_bytes = 0;
  std::uint64_t writes = 0;
  std::uint64_t write_bytes = 0;
  std::uint64_t posts = 0;
  std::uint64_t send_completions = 0;
  std::uint64_t receive_completions = 0;
};

/// The entries of the completion queue that receives cannot fill. Every work request takes one, signalled or not,
/// because an error completes them all. So the queue cannot overflow, however many peers there are. The last quarter
/// goes to pairs one at a time, so that peers which have stopped cannot hold it all.
struct Allowance {
  std::uint32_t total = 0;
  std::uint32_t taken = 0;
};

/// The work requests of one queue pair. They are staged, posted in batches, and retired by the completion of the next
/// signalled one. Whenever there is no room, such a completion is on its way to this worker, once all is posted.
class SendQueue {
 public:
  SendQueue(const QueuePair& pair, Packets& packets, Allowance& allowance, Statistics& statistics) noexcept
      : pair_{pair}, packets_{packets}, allowance_{allowance}, statistics_{statistics} {}
  SendQueue(const SendQueue&) = delete;
  /// The pair must have been halted. What `unretired` counts stays taken from the allowance.
  ~SendQueue();

  /// That many more bytes of the packet that is being gathered, or null.
  [[nodiscard]] std::byte* extend(std::size_t bytes) noexcept {
    if (bytes > static_cast<std::size_t>(limit_ - cursor_)) return nullptr;
    return std::exchange(cursor_, cursor_ + bytes);
  }

  [[nodiscard]] bool has_room() const noexcept {
    if (unretired() >= pair_.depth) return false;
    if (allowance_.taken < allowance_.total / 4 * 3) [[likely]]
      return true;
    const bool awaits_no_completion = unretired() == unsignalled_;
    return awaits_no_completion && allowance_.taken < allowance_.total;
  }

  /// A pair gets a send buffer only while more are free than it holds, and more are made for a pair that finds none, so
  /// peers that have stopped hold up no other.
  [[nodiscard]] std::optional<PacketBuffer> take_buffer() noexcept;
  void give_back(PacketBuffer buffer) noexcept;

  // These four need room.

  /// Starts a packet to gather in, unless there is no buffer.
  [[nodiscard]] bool open_packet() noexcept;
  /// `packet` fits inline, and must last until `post`.
  void stage_inline(std::span<const std::byte> packet) noexcept;
  /// An empty packet whose completion is reported.
  void stage_probe() noexcept;
  /// An RDMA read or write, whose completion is reported. A write that fits inline needs no key.
  void stage_transfer(bool writes, std::span<std::byte> local, std::uint32_t local_key,
                      detail::Exposure remote) noexcept;

  /// Hands what is staged to the adapter, in one call. Returns its error.
  [[nodiscard]] int post() noexcept;

  /// Retires all up to the request of that id. Returns whether that one was a read or a write.
  bool retire(std::uint64_t id) noexcept;

  [[nodiscard]] std::uint32_t staged() const noexcept { return next_ - posted_; }
  [[nodiscard]] std::uint32_t unretired() const noexcept { return next_ - retired_; }
  /// No completion will tell of the last requests that were posted.
  [[nodiscard]] bool ends_unsignalled() const noexcept { return unsignalled_ != 0; }

 private:
  struct Work {
    enum class Kind : std::uint8_t { buffered, inlined, probe, read, write };

    ibv_sge local;
    std::uint64_t remote_address;
    std::uint32_t remote_key;
    Kind kind;
  };

  [[nodiscard]] Work& at(std::uint32_t id) noexcept { return works_[id % works_.size()]; }
  Work& stage(Work::Kind kind, std::span<const std::byte> memory, std::uint32_t key) noexcept;
  void close_packet() noexcept;
  void describe(std::uint32_t id, ibv_send_wr& request) noexcept;
  void release_buffer(Work& work) noexcept;

  std::byte* cursor_ = nullptr;  // In the open packet, which is the last one staged.
  std::byte* limit_ = nullptr;
  const QueuePair& pair_;
  Packets& packets_;
  Allowance& allowance_;
  Statistics& statistics_;
  std::uint32_t retired_ = 0;  // Ids, which wrap.
  std::uint32_t posted_ = 0;
  std::uint32_t next_ = 0;
  std::uint32_t unsignalled_ = 0;
  std::uint32_t buffers_held_ = 0;
  std::array<Work, QueuePair::most_depth> works_;
};

}  // namespace weft::ib
