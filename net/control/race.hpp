#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/address.hpp"
#include "net/control/challenge.hpp"

namespace weft::detail::net {

/// Has the kernel end a connection, or the attempt at one, whose other host is silent for `timeout`. A stopped process
/// does not count as silent, as its kernel answers for it.
void watch_for_silence(const Fd& socket, std::chrono::seconds timeout);

/// Dials a peer's addresses, each shortly after the one before, until one proves to lead to the peer.
class Race {
 public:
  /// It is called once, in a later turn, and may destroy the race. Without a socket, `why` has each address's fate.
  using Done = std::function<void(Fd socket, const std::string& why)>;

  Race(Reactor& reactor, const std::vector<Address>& addresses, const Key& key, std::chrono::seconds timeout,
       Done done);

 private:
  struct Attempt {
    Address address;
    std::unique_ptr<Challenge> challenge{};
    int interruptions = 0;
    std::string failure{};
  };

  void start_next();
  void dial(Attempt& attempt);
  void on_outcome(Attempt& attempt, Challenge::Outcome outcome, Fd socket, const std::string& why);
  void give_up(Attempt& attempt, const std::string& why);

  Reactor& reactor_;
  Reactor::Timer timer_;
  const Key key_;
  const std::chrono::seconds timeout_;
  Done done_;
  std::vector<Attempt> attempts_;
  std::size_t started_ = 0;
};

}  // namespace weft::detail::net
