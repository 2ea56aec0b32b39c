#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/bootstrap/launcher.hpp"
#include "core/control/control_network.hpp"
#include "core/service/control_message.hpp"
#include "core/worker/guest.hpp"

namespace weft::detail {

/// Closes a link, if there is one, and has it destroyed later, as one of its handlers may be running.
void drop_link(Reactor& reactor, std::unique_ptr<ControlLink> link);

/// Keeps one control link to each process that has been contacted, and carries workers' letters over it. If two dial
/// each other at once, the link that the lower id dialled wins. The loser closes its own, so a link that closes under
/// its dialler always means that the callee is gone. Only the service thread uses this class.
class Peers {
 public:
  /// Takes a letter for a worker. One that says `gone`, `part` or `forget` is for all of them.
  using Post = std::function<void(Letter letter)>;

  Peers(Reactor& reactor, Launcher& launcher, ControlNetwork& network, GuestBook& guests, Job job,
        Duration late_warning, Post post);
  ~Peers();

  /// What to publish.
  [[nodiscard]] const std::string& record() const noexcept { return record_; }
  /// What others on this host can dial.
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }

  /// Makes the process at the other end of a link a guest. Exactly one of the two sides `leads` its handshakes.
  std::shared_ptr<Guest> admit(std::unique_ptr<ControlLink> link, std::string name, int remote_worker, bool leads);
  /// Disconnects from a guest in good order, in the background.
  void part(PeerKey key);
  /// The same, and then frees all that is kept for it.
  void forget(PeerKey key);
  void part_from_all();
  [[nodiscard]] bool has_guests() const noexcept { return connected_guests_ != 0; }
  /// Raises the limit on descriptors for the ranks, the guests, and so many that wait to become guests.
  void make_room(std::size_t waiting = 0) const noexcept;

  /// Takes a link whose first message is a claim.
  std::function<void(std::unique_ptr<ControlLink> link, const Claim& claim)> on_claim;
  std::function<void(std::unique_ptr<ControlLink> link, const Summons& summons)> on_summons;

  /// Takes a link from this host whose first message is an inquiry.
  std::function<void(std::unique_ptr<ControlLink> link)> on_inquiry;

  /// Sends a worker's letter on, contacting its process first if need be.
  void forward(Letter letter);

  /// Tells every peer that this process is leaving, and takes no new link.
  void say_goodbye();
  [[nodiscard]] bool all_closed() const noexcept;

 private:
  struct Peer;

  Peer& peer(PeerKey key);
  /// Null if there is no such guest any more.
  Peer* find(PeerKey key);
  Peer& enrol(std::shared_ptr<Guest> guest);
  Peer* identify(const Hello& hello);
  void contact(Peer& peer);
  void await_answer(Peer& peer);
  void note_question(Peer& peer, const Letter& letter);
  void note_answer(Peer& peer, const Letter& letter);
  void on_record(Peer& peer, const std::optional<std::string>& text);
  void dial(Peer& peer, const std::string& address, std::uint64_t circle, std::uint64_t own_place);
  void dismiss(std::unique_ptr<ControlLink> link);
  void accept(std::unique_ptr<ControlLink> link);
  void on_hello(std::unique_ptr<ControlLink> link, const ControlMessage& message);
  void welcome(Peer& peer, std::unique_ptr<ControlLink> link);
  void adopt(Peer& peer, std::unique_ptr<ControlLink> link);
  void come_up(Peer& peer);
  void send(Peer& peer, Letter letter);
  void on_message(Peer& peer, ControlMessage message);
  void on_closed(Peer& peer, const std::string& why);
  void lose(Peer& peer, Errc error, std::string_view what);
  void tell_gone(const Peer& peer);
  void see_off(Peer& peer);
  void drop(std::unique_ptr<ControlLink> link) { drop_link(reactor_, std::move(link)); }

  Reactor& reactor_;
  Launcher& launcher_;
  ControlNetwork& network_;
  GuestBook& guests_;
  const Job job_;
  const Duration late_warning_;
  const Post post_;
  const std::uint64_t id_;
  std::string record_;
  bool leaving_ = false;
  std::size_t connected_guests_ = 0;
  std::unordered_map<PeerKey, std::unique_ptr<Peer>> peers_;
  std::unordered_map<ControlLink*, std::unique_ptr<ControlLink>> callers_;  // Accepted, and yet to say hello.
};

}  // namespace weft::detail
