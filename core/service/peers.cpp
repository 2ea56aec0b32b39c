#include "core/service/peers.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/base/delay.hpp"
#include "core/base/wire.hpp"
#include "core/os/log.hpp"
#include "core/os/random.hpp"

namespace weft::detail {
namespace {

/// A control link, a wake-up descriptor for each channel, and those of a handshake in flight.
constexpr std::size_t descriptors_per_peer = 8;
constexpr std::size_t descriptors_for_the_user = 1024;

}  // namespace

void drop_link(Reactor& reactor, std::unique_ptr<ControlLink> link) {
  if (!link) return;
  link->close();
  reactor.dispose(std::move(link));
}

struct Peers::Peer {
  enum class State : std::uint8_t { unknown, looking_up, dialling, up, parted, gone };

  Peer(PeerKey number, Reactor& reactor) : key{number}, lateness{reactor} {}

  [[nodiscard]] std::string name() const { return guest ? guest->name : fmt::format("rank {}", key); }

  const PeerKey key;
  State state = State::unknown;
  std::uint64_t id = 0;
  bool leads = false;  // This side starts the handshakes of channels.
  std::shared_ptr<Guest> guest;
  bool parting = false;
  bool forgotten = false;
  std::unique_ptr<ControlLink> link;
  std::unique_ptr<ControlLink> rival;  // Its own dial, which loses to this side's unless that fails.
  std::vector<Letter> waiting;
  // The channels, by this side's worker and the peer's, in whose handshake it has yet to take a step, and has taken
  // one.
  std::set<std::pair<int, int>> unanswered;
  std::set<std::pair<int, int>> answered;
  Reactor::Timer lateness;
  Errc error{};
  std::string reason;
};

Peers::Peers(Reactor& reactor, Launcher& launcher, ControlNetwork& network, GuestBook& guests, Job job,
             Duration late_warning, Post post)
    : reactor_{reactor},
      launcher_{launcher},
      network_{network},
      guests_{guests},
      job_{std::move(job)},
      late_warning_{late_warning},
      post_{std::move(post)},
      id_{random_id()} {
  make_room();
  auto address =
      network.listen(reactor, job_, id_, [this](std::unique_ptr<ControlLink> link) { accept(std::move(link)); });
  record_ = to_text({.version = wire_version, .id = id_, .address = std::move(address)});
}

Peers::~Peers() = default;

void Peers::make_room(std::size_t waiting) const noexcept {
  const std::size_t peers = static_cast<std::size_t>(job_.size) + connected_guests_ + waiting;
  if (peers > 32) allow_descriptors(descriptors_for_the_user + (descriptors_per_peer * peers));
}

Peers::Peer& Peers::peer(PeerKey key) {
  auto& found = peers_[key];
  if (!found) found = std::make_unique<Peer>(key, reactor_);
  return *found;
}

Peers::Peer* Peers::find(PeerKey key) {
  if (!is_guest(key) || peers_.contains(key)) return &peer(key);
  auto guest = guests_.find(key);
  return guest ? &enrol(std::move(guest)) : nullptr;
}

Peers::Peer& Peers::enrol(std::shared_ptr<Guest> guest) {
  Peer& added = peer(guest->key);
  if (guest->company) added.id = guest->company->member(guest->key).id;
  added.guest = std::move(guest);
  ++connected_guests_;
  make_room();
  return added;
}

void Peers::forward(Letter letter) {
  if (letter.peer == static_cast<PeerKey>(job_.rank)) {
    const bool leads = letter.worker < letter.remote_worker;
    if (letter.kind != Letter::Kind::want || !leads) std::swap(letter.worker, letter.remote_worker);
    letter.facts = {.same_process = true, .same_host = true, .pid = ::getpid()};
    return post_(std::move(letter));
  }
  Peer* const found = leaving_ ? nullptr : find(letter.peer);
  if (!found) return;
  Peer& to = *found;
  if (letter.kind == Letter::Kind::parted) return see_off(to);
  if (to.state == Peer::State::parted) return;
  if (to.state == Peer::State::gone) return tell_gone(to);
  if (to.state == Peer::State::up) return send(to, std::move(letter));
  to.waiting.push_back(std::move(letter));
  if (to.state == Peer::State::unknown) contact(to);
}

void Peers::await_answer(Peer& peer) {
  if (late_warning_ == Duration{0} || peer.parting) return;
  peer.lateness.start(late_warning_, [this, &peer] {
    warn(fmt::format("rank {} has waited {} s for {} to answer, and goes on waiting: is it stopped?", job_.rank,
                     std::chrono::duration_cast<std::chrono::seconds>(late_warning_).count(), peer.name()));
  });
}

void Peers::note_question(Peer& peer, const Letter& letter) {
  const std::pair channel{letter.worker, letter.remote_worker};
  if (letter.kind == Letter::Kind::broken) return note_answer(peer, letter);  // None is needed any more.
  if (peer.answered.contains(channel)) return;
  if (peer.unanswered.empty()) await_answer(peer);
  peer.unanswered.insert(channel);
}

void Peers::note_answer(Peer& peer, const Letter& letter) {
  if (letter.kind == Letter::Kind::want) return;
  const std::pair channel{letter.worker, letter.remote_worker};
  peer.answered.insert(channel);
  if (peer.unanswered.erase(channel) == 0 || peer.parting) return;
  peer.unanswered.empty() ? peer.lateness.stop() : await_answer(peer);
}

void Peers::contact(Peer& peer) {
  peer.state = Peer::State::looking_up;
  await_answer(peer);
  if (const Company* company = peer.guest ? peer.guest->company.get() : nullptr)
    return dial(peer, company->member(peer.key).address, company->id, company->own_place);
  launcher_.look_up(static_cast<int>(peer.key), [this, &peer](const std::optional<std::string>& text) {
    if (peer.state == Peer::State::looking_up) on_record(peer, text);
  });
}

void Peers::on_record(Peer& peer, const std::optional<std::string>& text) {
  const auto record = text ? parse_record(*text) : std::nullopt;
  if (!record) return lose(peer, Errc::unreachable, "has published no address: is it a Weft program?");
  if (record->version != wire_version) return lose(peer, Errc::protocol, version_mismatch(record->version));
  peer.id = record->id;
  dial(peer, record->address, job_.id, static_cast<std::uint64_t>(job_.rank));
}

void Peers::dial(Peer& peer, const std::string& address, std::uint64_t circle, std::uint64_t own_place) {
  delay_point();
  peer.state = Peer::State::dialling;
  adopt(peer, network_.dial(peer.id, address));
  peer.link->send(encode(Hello{.id = id_, .callee = peer.id, .job = circle, .rank = own_place}));
}

void Peers::accept(std::unique_ptr<ControlLink> link) {
  delay_point();
  ControlLink* caller = link.get();
  const auto take_caller = [this, caller] { return std::move(callers_.extract(caller).mapped()); };
  caller->on_message = [this, take_caller](Greeting message) { on_hello(take_caller(), decode(std::move(message))); };
  caller->on_closed = [this, take_caller](const std::string&) { drop(take_caller()); };
  callers_.emplace(caller, std::move(link));
}

/// The caller may have been quicker to look at a bridge than this process was to end it.
void Peers::dismiss(std::unique_ptr<ControlLink> link) {
  ControlLink* caller = link.get();
  caller->on_message = [](const Greeting&) {};
  caller->on_closed = [this, caller](const std::string&) { drop(std::move(callers_.extract(caller).mapped())); };
  callers_.emplace(caller, std::move(link));
  caller->send(encode(Goodbye{}));
  caller->finish();
}

Peers::Peer* Peers::identify(const Hello& hello) {
  if (hello.job != job_.id) {
    const PeerKey key = guests_.key_of(hello.job, hello.rank, hello.id);
    return is_guest(key) ? find(key) : nullptr;
  }
  const bool is_mate = hello.rank < static_cast<std::uint64_t>(job_.size) && std::cmp_not_equal(hello.rank, job_.rank);
  return is_mate ? &peer(static_cast<PeerKey>(hello.rank)) : nullptr;
}

void Peers::on_hello(std::unique_ptr<ControlLink> link, const ControlMessage& message) {
  delay_point();
  if (const auto* other = std::get_if<OtherVersion>(&message))
    warn("turned away a process that " + version_mismatch(other->version));
  if (const auto* claim = std::get_if<Claim>(&message); claim && on_claim) return on_claim(std::move(link), *claim);
  if (const auto* summons = std::get_if<Summons>(&message); summons && on_summons)
    return on_summons(std::move(link), *summons);
  if (std::holds_alternative<Inquiry>(message) && link->facts().same_host && on_inquiry)
    return on_inquiry(std::move(link));
  const auto* hello = std::get_if<Hello>(&message);
  if (!hello || hello->callee != id_) return drop(std::move(link));
  Peer* const found = leaving_ ? nullptr : identify(*hello);
  if (hello->job != job_.id && (!found || found->state > Peer::State::up)) return dismiss(std::move(link));
  if (!found) return drop(std::move(link));

  Peer& from = *found;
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
  peer.leads = id_ < peer.id;
  peer.lateness.stop();
  drop(std::move(peer.rival));
  for (Letter& letter : std::exchange(peer.waiting, {})) send(peer, std::move(letter));
}

void Peers::send(Peer& peer, Letter letter) {
  delay_point();
  if (letter.kind != Letter::Kind::want || !peer.leads) {
    note_question(peer, letter);
    return peer.link->send(encode(std::move(letter)));
  }
  letter.facts = peer.link->facts();
  post_(std::move(letter));
}

void Peers::on_message(Peer& peer, ControlMessage message) {
  delay_point();
  if (peer.state == Peer::State::parted) return;
  const bool up = peer.state == Peer::State::up;
  if (!up && std::holds_alternative<Welcome>(message)) return come_up(peer);
  if ((up || peer.guest) && std::holds_alternative<Goodbye>(message))
    return lose(peer, Errc::peer_closed, peer.guest ? "has disconnected" : "has shut down");
  if (const auto* other = std::get_if<OtherVersion>(&message))
    return lose(peer, Errc::protocol, version_mismatch(other->version));
  auto* letter = std::get_if<Letter>(&message);
  if (!up || !letter) return lose(peer, Errc::protocol, "sent a malformed control message");
  note_answer(peer, *letter);
  letter->peer = peer.key;
  letter->facts = peer.link->facts();
  post_(std::move(*letter));
}

void Peers::on_closed(Peer& peer, const std::string& why) {
  if (peer.rival) return welcome(peer, std::move(peer.rival));
  if (peer.state == Peer::State::parted) return lose(peer, Errc::peer_closed, "is disconnected");
  if (peer.state != Peer::State::up) return lose(peer, Errc::unreachable, fmt::format("cannot be reached ({})", why));
  lose(peer, Errc::peer_failed,
       fmt::format("has died{} ({})", peer.link->facts().same_host ? "" : " or is cut off", why));
}

void Peers::lose(Peer& peer, Errc error, std::string_view what) {
  peer.state = Peer::State::gone;
  peer.error = error;
  peer.reason = fmt::format("{} {}", peer.name(), what);
  peer.waiting.clear();
  peer.lateness.stop();
  drop(std::move(peer.link));
  drop(std::move(peer.rival));
  if (!leaving_) tell_gone(peer);
  if (!peer.guest) return;
  --connected_guests_;
  peer.guest->error = error;
  peer.guest->reason = peer.reason;
  peer.guest->ended.store(true, std::memory_order_release);
  if (const auto on_end = std::exchange(peer.guest->on_end, nullptr)) on_end();
  if (peer.forgotten) forget(peer.key);
}

std::shared_ptr<Guest> Peers::admit(std::unique_ptr<ControlLink> link, std::string name, int remote_worker,
                                    bool leads) {
  auto guest = std::make_shared<Guest>();
  guest->name = std::move(name);
  guest->remote_worker = remote_worker;
  guests_.add(guest);
  Peer& added = enrol(guest);
  added.state = Peer::State::up;
  added.leads = leads;
  adopt(added, std::move(link));
  return guest;
}

void Peers::part(PeerKey key) {
  Peer& from = *find(key);
  if (std::exchange(from.parting, true)) return;
  from.guest->closing.store(true, std::memory_order_relaxed);
  if (from.state == Peer::State::up && late_warning_ != Duration{0}) {
    from.lateness.start(late_warning_, [&from] {
      warn(fmt::format("still waiting to disconnect from {}: is it stopped, or has it yet to receive a long message?",
                       from.guest->name));
    });
  }
  post_({.kind = Letter::Kind::part, .peer = key});
}

void Peers::part_from_all() {
  for (const PeerKey key : guests_.close_all()) part(key);
}

void Peers::see_off(Peer& peer) {
  if (peer.state < Peer::State::up) return lose(peer, Errc::peer_closed, "is disconnected");
  if (peer.state != Peer::State::up) return;
  peer.state = Peer::State::parted;
  peer.link->send(encode(Goodbye{}));
  peer.link->finish();
}

void Peers::forget(PeerKey key) {
  Peer& dropped = *find(key);
  dropped.forgotten = true;
  if (dropped.state != Peer::State::gone) return part(key);
  guests_.erase(key);
  peers_.erase(key);
  post_({.kind = Letter::Kind::forget, .peer = key});
}

void Peers::tell_gone(const Peer& peer) {
  post_({.kind = Letter::Kind::gone,
         .peer = peer.key,
         .error = peer.error,
         .greeting = {.bytes = peer.reason, .descriptors = {}}});
}

void Peers::say_goodbye() {
  leaving_ = true;
  for (auto& [key, peer] : peers_) {
    if (peer->state == Peer::State::gone) continue;
    if (peer->state == Peer::State::dialling) {
      // The callee may have welcomed this side, and would take a bare hang-up for a death.
      drop(std::move(peer->rival));
      peer->waiting.clear();
      peer->lateness.stop();
      peer->state = Peer::State::parted;
    } else if (peer->state != Peer::State::up) {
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
