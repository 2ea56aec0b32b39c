#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <weft/result.hpp>

#include "core/service/peers.hpp"

namespace weft::detail {

/// A client's wish to connect.
struct CallOrder {
  std::string written;    ///< The address as the user gave it.
  std::string addresses;  ///< The same in numbers.
  std::string secret;
  int worker = 0;
  Duration timeout{};
  /// Called once, by the service thread.
  std::function<void(Result<std::shared_ptr<Guest>>)> on_end;
};

/// The client's side of connecting. Only the service thread uses this class.
class Calls {
 public:
  Calls(Reactor& reactor, ControlNetwork& network, Peers& peers) noexcept;
  /// Fails the calls that are under way.
  ~Calls();

  void start(CallOrder order);

 private:
  struct Call;
  using Place = std::list<Call>::iterator;

  void on_message(Place call, std::unique_ptr<ControlLink>& link, const ControlMessage& message);
  void try_locally(Place call, const Ticket& ticket);
  void on_closed(Place call, std::unique_ptr<ControlLink>& link, const std::string& why);
  void listen_to(Place call, std::unique_ptr<ControlLink>& link);
  void give_up(Place call, Errc error, const std::string& what);
  void end(Place call);

  Reactor& reactor_;
  ControlNetwork& network_;
  Peers& peers_;
  std::list<Call> calls_;
};

}  // namespace weft::detail
