#include <fmt/core.h>

#include "core/base/delay.hpp"
#include "core/base/wire.hpp"
#include "core/worker/uplink.hpp"
#include "shm/channel.hpp"
#include "shm/port.hpp"

// A channel's handshake. The leader makes the channel's memory, complete and with its pages, and only then passes it on
// with an introduction. The other side maps it and introduces itself in return. No descriptor of a file stays open.

namespace weft::shm {
namespace {

struct Introduction {
  std::uint32_t version;
  std::uint16_t bell_bit;
  std::uint16_t fences_reach_it;
  Probe probe;
};

/// The order of the descriptors that come with it. Only the leader sends the last.
enum Descriptor : std::uint8_t { port_file, wake_event, arena_file, channel_file };

}  // namespace

void ShmChannel::greet(detail::Greeting* received) {
  if (listed_) detail::fail(Errc::protocol, "the peer greeted twice");
  const bool leads = !received || own_mapping_;
  if (!received) {
    Fd file = make_segment("weft-channel", sizeof(ChannelLayout));
    if (!reserve_pages(file, 0, sizeof(ChannelLayout))) detail::fail_errno("reserving shared memory");
    own_mapping_ = map_segment(file, sizeof(ChannelLayout));
    detail::Greeting greeting = introduce();
    greeting.descriptors.push_back(std::move(file));
    return detail::reply(link_, std::move(greeting));
  }
  meet(*received, leads);
  if (!leads) detail::reply(link_, introduce());
  detail::delay_point();
  port_.add(*this);
  listed_ = true;
  detail::opened(link_);
}

detail::Greeting ShmChannel::introduce() const {
  const Host& host = port_.host();
  detail::Greeting greeting;
  greeting.bytes = detail::pack(
      Introduction{detail::wire_version, static_cast<std::uint16_t>(standing.bit), host.fences, host.probe});
  greeting.descriptors.push_back(port_.file().duplicate());
  greeting.descriptors.push_back(port_.event().fd().duplicate());
  greeting.descriptors.push_back(host.arena.file().duplicate());
  return greeting;
}

void ShmChannel::meet(const detail::Greeting& received, bool leads) {
  std::string_view bytes = received.bytes;
  const auto peer = detail::take<Introduction>(bytes);
  if (!peer || peer->version != detail::wire_version || peer->bell_bit >= PortLayout::ready_bits)
    detail::fail(Errc::protocol, "the peer's introduction is malformed, or of another version");
  const auto& files = received.descriptors;
  if (files.size() < channel_file + (leads ? 0U : 1U))
    throw std::system_error{EMFILE, std::system_category(), "receiving the peer's shared memory (see ulimit -n)"};

  detail::delay_point();
  if (!leads) own_mapping_ = map_segment(files[channel_file], sizeof(ChannelLayout));
  peer_mapping_ = map_segment(files[port_file], sizeof(PortLayout));
  peer_port_ = reinterpret_cast<PortLayout*>(peer_mapping_->data());
  peer_event_.emplace(files[wake_event].duplicate());
  peer_bit_ = std::uint64_t{1} << peer->bell_bit;
  const Host& host = port_.host();
  may_go_hot_ = host.fences && peer->fences_reach_it;

  auto& layout = *reinterpret_cast<ChannelLayout*>(own_mapping_->data());
  baton_ = &layout.baton;
  holds_baton_ = leads;
  awaited_turn_ = leads ? 2 : 1;
  out_ = &layout.lanes[leads ? 0 : 1];
  in_ = &layout.lanes[leads ? 1 : 0];
  writer_ = RingWriter{*out_};
  reader_ = RingReader{*in_};
  copies_.connect(*in_, *out_, PeerMemory{peer_, files[arena_file], host.probe.address != 0 ? peer->probe : Probe{}});
}

}  // namespace weft::shm
