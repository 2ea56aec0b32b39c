#include "core/service/peers.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <boost/crc.hpp>

#include "core/base/delay.hpp"
#include "core/base/wire.hpp"
#include "core/os/log.hpp"
#include "core/os/random.hpp"

namespace weft::detail {
namespace {

/// The same under every compiler, which std::hash need not be.
std::uint64_t hash_name(const std::string& name) {
  boost::crc_32_type hash;
  hash.process_bytes(name.data(), name.size());
  return hash.checksum();
}

std::string version_mismatch(std::uint32_t theirs) {
  return fmt::format("speaks version {} of the wire protocol, and this process version {}", theirs, wire_version);
}

}  // namespace

struct Peers::Peer {
  enum class State : std::uint8_t { unknown, looking_up, dialling, up, gone };

  Peer(PeerKey name, Reactor& reactor) : key{name}, lateness{reactor} {}

  const PeerKey key;
  State state = State::unknown;
  std::uint64_t id = 0;
  std::unique_ptr<ControlLink> link;
  std::unique_ptr<ControlLink> rival;  // Its own dial, which loses to this side's unless that fails.
  std::vector<Letter> waiting;
  Reactor::Timer lateness;
  Errc error{};
  std::string reason;
};

Peers::Peers(Reactor& reactor, Launcher& launcher, ControlNetwork& network, Job job, Duration late_warning, Post post)
    : reactor_{reactor},
      launcher_{launcher},
      network_{network},
      job_{std::move(job)},
      late_warning_{late_warning},
      post_{std::move(post)},
      id_{random_id()},
      job_hash_{hash_name(job_.name)} {
  auto address =
      network.listen(reactor, job_, id_, [this](std::unique_ptr<ControlLink> link) { accept(std::move(link)); });
  record_ = to_text({.version = wire_version, .id = id_, .address = std::move(address)});
}

Peers::~Peers() = default;

Peers::Peer& Peers::peer(PeerKey key) {
  auto& found = peers_[key];
  if (!found) found = std::make_unique<Peer>(key, reactor_);
  return *found;
}

void Peers::forward(Letter letter) {
  if (letter.peer == static_cast<PeerKey>(job_.rank)) {
    const bool leads = letter.worker < letter.remote_worker;
    if (letter.kind != Letter::Kind::want || !leads) std::swap(letter.worker, letter.remote_worker);
    letter.facts = {.same_process = true, .same_host = true, .pid = ::getpid()};
    return post_(std::move(letter));
  }
  if (leaving_) return;
  Peer& to = peer(letter.peer);
  if (to.state == Peer::State::gone) return tell_gone(to);
  if (to.state == Peer::State::up) return send(to, std::move(letter));
  to.waiting.push_back(std::move(letter));
  if (to.state == Peer::State::unknown) contact(to);
}

void Peers::contact(Peer& peer) {
  peer.state = Peer::State::looking_up;
  if (late_warning_ != Duration{0}) {
    peer.lateness.start(late_warning_, [this, &peer] {
      warn(fmt::format("rank {} has waited {} s for rank {} to answer, and goes on waiting: is it stopped?", job_.rank,
                       std::chrono::duration_cast<std::chrono::seconds>(late_warning_).count(), peer.key));
    });
  }
  launcher_.look_up(static_cast<int>(peer.key), [this, &peer](const std::optional<std::string>& text) {
    if (peer.state == Peer::State::looking_up) dial(peer, text);
  });
}

void Peers::dial(Peer& peer, const std::optional<std::string>& text) {
  const auto record = text ? parse_record(*text) : std::nullopt;
  if (!record) return lose(peer, Errc::unreachable, "has published no address: is it a Weft program?");
  if (record->version != wire_version) return lose(peer, Errc::protocol, version_mismatch(record->version));
  delay_point();
  peer.id = record->id;
  peer.state = Peer::State::dialling;
  adopt(peer, network_.dial(record->id, record->address));
  peer.link->send(
      encode(Hello{.id = id_, .callee = peer.id, .job = job_hash_, .rank = static_cast<std::uint64_t>(job_.rank)}));
}

void Peers::accept(std::unique_ptr<ControlLink> link) {
  delay_point();
  ControlLink* caller = link.get();
  const auto take_caller = [this, caller] { return std::move(callers_.extract(caller).mapped()); };
  caller->on_message = [this, take_caller](Greeting message) { on_hello(take_caller(), decode(std::move(message))); };
  caller->on_closed = [this, take_caller](const std::string&) { drop(take_caller()); };
  callers_.emplace(caller, std::move(link));
}

void Peers::on_hello(std::unique_ptr<ControlLink> link, const ControlMessage& message) {
  delay_point();
  if (const auto* other = std::get_if<OtherVersion>(&message))
    warn("turned away a process that " + version_mismatch(other->version));
  const auto* hello = std::get_if<Hello>(&message);
  if (!hello || leaving_ || hello->callee != id_ || hello->job != job_hash_ ||
      hello->rank >= static_cast<std::uint64_t>(job_.size) || hello->rank == static_cast<std::uint64_t>(job_.rank))
    return drop(std::move(link));

  Peer& from = peer(static_cast<PeerKey>(hello->rank));
  if (from.state >= Peer::State::up || (from.state == Peer::State::dialling && from.id != hello->id))
    return drop(std::move(link));
  from.id = hello->id;
  if (from.state != Peer::State::dialling || from.id < id_) return welcome(from, std::move(link));
  const auto drop_rival = [this, &from](const auto&) { drop(std::move(from.rival)); };
  link->on_message = drop_rival;
  link->on_closed = drop_rival;
  drop(std::exchange(from.rival, std::move(link)));
}

void Peers::welcome(Peer& peer, std::unique_ptr<ControlLink> link) {
  adopt(peer, std::move(link));
  peer.link->send(encode(Welcome{}));
  come_up(peer);
}

void Peers::adopt(Peer& peer, std::unique_ptr<ControlLink> link) {
  link->on_message = [this, &peer](Greeting message) { on_message(peer, decode(std::move(message))); };
  link->on_closed = [this, &peer](const std::string& why) { on_closed(peer, why); };
  drop(std::exchange(peer.link, std::move(link)));
}

void Peers::come_up(Peer& peer) {
  peer.state = Peer::State::up;
  peer.lateness.stop();
  drop(std::move(peer.rival));
  for (Letter& letter : std::exchange(peer.waiting, {})) send(peer, std::move(letter));
}

void Peers::send(Peer& peer, Letter letter) {
  delay_point();
  if (letter.kind != Letter::Kind::want || peer.id < id_) return peer.link->send(encode(std::move(letter)));
  letter.facts = peer.link->facts();
  post_(std::move(letter));
}

void Peers::on_message(Peer& peer, ControlMessage message) {
  delay_point();
  const bool up = peer.state == Peer::State::up;
  if (!up && std::holds_alternative<Welcome>(message)) return come_up(peer);
  if (up && std::holds_alternative<Goodbye>(message)) return lose(peer, Errc::peer_closed, "has shut down");
  if (const auto* other = std::get_if<OtherVersion>(&message))
    return lose(peer, Errc::protocol, version_mismatch(other->version));
  auto* letter = std::get_if<Letter>(&message);
  if (!up || !letter) return lose(peer, Errc::protocol, "sent a malformed control message");
  letter->peer = peer.key;
  letter->facts = peer.link->facts();
  post_(std::move(*letter));
}

void Peers::on_closed(Peer& peer, const std::string& why) {
  if (peer.rival) return welcome(peer, std::move(peer.rival));
  if (peer.state != Peer::State::up) return lose(peer, Errc::unreachable, fmt::format("cannot be reached ({})", why));
  lose(peer, Errc::peer_failed, fmt::format("has died ({})", why));
}

void Peers::lose(Peer& peer, Errc error, std::string_view what) {
  peer.state = Peer::State::gone;
  peer.error = error;
  peer.reason = fmt::format("rank {} {}", peer.key, what);
  peer.waiting.clear();
  peer.lateness.stop();
  drop(std::move(peer.link));
  drop(std::move(peer.rival));
  if (!leaving_) tell_gone(peer);
}

void Peers::tell_gone(const Peer& peer) {
  post_({.kind = Letter::Kind::gone,
         .peer = peer.key,
         .error = peer.error,
         .greeting = {.bytes = peer.reason, .descriptors = {}}});
}

void Peers::drop(std::unique_ptr<ControlLink> link) {
  if (!link) return;
  link->close();
  reactor_.dispose(std::move(link));
}

void Peers::say_goodbye() {
  leaving_ = true;
  for (auto& [key, peer] : peers_) {
    if (peer->state != Peer::State::up) {
      lose(*peer, Errc::closed, "");
      continue;
    }
    delay_point();
    peer->link->send(encode(Goodbye{}));
    peer->link->finish();
  }
}

bool Peers::all_closed() const noexcept {
  return std::ranges::none_of(peers_, [](const auto& entry) { return entry.second->link != nullptr; });
}

}  // namespace weft::detail
