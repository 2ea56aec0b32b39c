#include "core/base/delay.hpp"
#include "core/base/wire.hpp"
#include "core/worker/uplink.hpp"
#include "ib/channel.hpp"
#include "ib/port.hpp"

// A channel's handshake. The two sides trade addresses over the control link, and the second is ready before it
// answers. That two ports are active does not mean that they reach each other, so the leader then sends an empty
// packet. Its acknowledgement opens the leader's end, and the leader's next packet the other. Until then either can
// still decline.

namespace weft::ib {

void IbChannel::greet(detail::Greeting* received) try {
  if (state_ != State::failed) shake_hands(received);
} catch (const std::exception& error) {
  const std::string why = port_.describe_failure(error.what());
  port_.host.explain_fallback(detail::peer_name(link_), why);
  throw std::runtime_error{why};
}

void IbChannel::shake_hands(detail::Greeting* received) {
  if (state_ != State::unconnected) throw std::runtime_error{"the peer greeted twice"};
  if (!received) {
    leads_ = true;
    pair_.introduce(nullptr, own_address_);
    return say_address();
  }
  std::string_view bytes = received->bytes;
  const auto peer = detail::take<Address>(bytes);
  if (!peer || peer->version != detail::wire_version || peer->mtu < IBV_MTU_256 || peer->mtu > IBV_MTU_4096 ||
      peer->longest_message_bytes < packet_bytes)
    throw std::runtime_error{"the peer's address is malformed, or of another version"};

  peer_ = *peer;
  if (!leads_) pair_.introduce(&peer_, own_address_);
  if (port_.device.infiniband) return connect();
  const Settings& settings = port_.host.settings;
  search_ = port_.paths.find(pair_.path_to(peer_, settings), std::chrono::milliseconds{settings.ib_timeout_ms});
  state_ = State::searching;
  port_.attend(*this);
}

bool IbChannel::end_search() noexcept try {
  const int error = search_->error.load(std::memory_order_relaxed);
  if (error == PathFinder::Search::pending) return false;
  search_.reset();
  check_verb(error, "finding a path to the peer's port");
  connect();
  return true;
} catch (const std::exception& error) {
  fail(error.what());
  return true;
}

void IbChannel::connect() {
  emptied = false;
  pair_.connect(peer_, port_.host.settings);
  detail::delay_point();
  state_ = leads_ ? State::probing : State::awaiting_probe;
  leads_ ? probe() : say_address();
}

void IbChannel::say_address() { detail::reply(link_, {.bytes = detail::pack(pair_.address()), .descriptors = {}}); }

void IbChannel::advance_handshake() noexcept {
  if (state_ == State::awaiting_probe) {
    state_ = State::probed;
  } else if (state_ == State::probing || state_ == State::probed) {
    state_ = State::open;
    if (leads_) probe();
    detail::opened(link_);
  }
}

}  // namespace weft::ib
