#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/service/peers.hpp"
#include "core/worker/attempts.hpp"

namespace weft::detail {

/// What users' threads see of a listener.
struct Lobby {
  std::string address;  ///< Constant once it is open.

  std::mutex mutex;  ///< Guards the rest.
  std::condition_variable changed;
  std::vector<std::weak_ptr<Attempts::Bell>> bells;  ///< Each is rung once, as `changed` is notified.
  std::size_t waiting = 0;                           ///< Clients that can be accepted.
  bool closed = false;
  std::map<PeerKey, int> departed;  ///< Clients that have gone unasked, and the workers that they were accepted for.
};

/// The server's side of connecting. Only the service thread uses this class.
class Reception {
 public:
  Reception(Reactor& reactor, ControlNetwork& network, Peers& peers);
  ~Reception();

  /// Throws if it cannot listen there.
  [[nodiscard]] std::shared_ptr<Lobby> open(std::string_view addresses, std::string_view secret);
  /// Hangs up on the clients that were not accepted.
  void close(Lobby& lobby) noexcept;

  /// Accepts the client that has waited longest, for that worker. Null if none waits.
  [[nodiscard]] std::shared_ptr<Guest> admit(Lobby& lobby, int worker);

 private:
  struct Hall;
  struct Visitor;
  using Visitors = std::list<Visitor>;

  void arrive(Hall& hall, std::unique_ptr<ControlLink> link);
  void listen_to(Visitors::iterator visitor);
  void on_message(Visitors::iterator visitor, const ControlMessage& message);
  void on_claim(std::unique_ptr<ControlLink> link, const Claim& claim);
  void seat(Visitors::iterator visitor);
  void dismiss(Visitors::iterator visitor) noexcept;

  Reactor& reactor_;
  ControlNetwork& network_;
  Peers& peers_;
  std::map<const Lobby*, std::unique_ptr<Hall>> halls_;
  std::map<decltype(Claim::number), Visitors::iterator> tickets_;  // Those that are yet to be claimed.
};

}  // namespace weft::detail
