#include "core/worker/loopback.hpp"

#include <cstring>
#include <vector>

#include "core/worker/uplink.hpp"

namespace weft::detail {
namespace {

/// An eager frame is delivered inside `send`. The others would re-enter the sender, so they wait for the next poll.
class LoopbackChannel final : public Channel {
 public:
  LoopbackChannel(Link& link, LoopbackChannel*& slot) noexcept : link_{link}, slot_{slot} {
    frame_limit = piece_bytes = 16 << 10;
    slot_ = this;
  }
  ~LoopbackChannel() override { slot_ = nullptr; }

  bool send(FrameHeader header, const void* payload) noexcept override {
    const auto* bytes = static_cast<const std::byte*>(payload);
    if (header.kind() == FrameKind::eager && !queued_start_) [[likely]] {
      deliver(link_, header, bytes, false);
    } else {
      enqueue(header, bytes);
    }
    return true;
  }

  void greet(Greeting*) override {}

  bool expose(const void* data, std::size_t, Exposure& exposure) noexcept override {
    exposure.address = reinterpret_cast<std::uintptr_t>(data);
    return true;
  }

  bool pull(const Pull& pull) override {
    pulls_.push_back(pull);
    return true;
  }

  Exposure grant(void* data, std::size_t) noexcept override {
    return {.address = reinterpret_cast<std::uintptr_t>(data)};
  }
  Projection map(const Exposure& region, std::size_t) noexcept override { return Projection::of_own(region); }

  void drain() noexcept override {}

  [[nodiscard]] bool idle() const noexcept { return frames_.empty() && pulls_.empty(); }

  void work() noexcept {
    frames_.swap(delivering_);
    for (std::size_t at = 0; at < delivering_.size();) {
      FrameHeader header;
      std::memcpy(&header, &delivering_[at], sizeof header);
      at += sizeof header;
      deliver_any(link_, header, delivering_.data() + at, false);
      at += header.size();
    }
    delivering_.clear();
    queued_start_ = queued_start_ && !frames_.empty();
    // By index, as finishing one may start another.
    for (std::size_t i = 0; i < pulls_.size(); ++i) {  // NOLINT(modernize-loop-convert)
      const Pull pull = pulls_[i];
      std::memmove(pull.destination, reinterpret_cast<const void*>(pull.source.address), pull.size);
      pull_finished(*pull.receive);
    }
    pulls_.clear();
  }

 private:
  [[gnu::noinline]] void enqueue(FrameHeader header, const std::byte* payload) noexcept {
    const auto* start = reinterpret_cast<const std::byte*>(&header);
    frames_.insert(frames_.end(), start, start + sizeof header);
    frames_.insert(frames_.end(), payload, payload + header.size());
    queued_start_ |= header.kind() <= FrameKind::offer;
  }

  Link& link_;
  LoopbackChannel*& slot_;
  bool queued_start_ = false;  // The start of a message is waiting, which an eager frame must not overtake.
  std::vector<std::byte> frames_;
  std::vector<std::byte> delivering_;
  std::vector<Pull> pulls_;
};

class LoopbackPort final : public Port {
 public:
  std::unique_ptr<Channel> make_channel(Link& link, const PeerFacts&) override {
    return std::make_unique<LoopbackChannel>(link, channel_);
  }

  bool poll() noexcept override {
    if (arm()) return false;
    channel_->work();
    return true;
  }

  bool arm() noexcept override { return !channel_ || channel_->idle(); }

 private:
  LoopbackChannel* channel_ = nullptr;
};

}  // namespace

std::unique_ptr<Port> make_loopback() { return std::make_unique<LoopbackPort>(); }

}  // namespace weft::detail
