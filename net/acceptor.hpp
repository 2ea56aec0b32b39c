#pragma once

#include <list>
#include <string_view>
#include <vector>

#include "core/base/clock.hpp"
#include "core/os/signalling.hpp"
#include "net/address.hpp"
#include "net/cookie.hpp"
#include "net/counters.hpp"

namespace weft::detail::net {

/// Listens for the data connections that one worker expects, and only while it expects any. A caller that does not
/// bring the cookie of one is a stranger, and is dropped.
class Acceptor {
 public:
  /// Whoever expects a call. It is told once, and is no longer expecting by then.
  class Host {
   public:
    virtual void on_call(Fd socket) noexcept = 0;
    virtual void on_no_call(std::string_view why) noexcept = 0;

   protected:
    ~Host() = default;
  };

  /// Callers who have yet to bring a whole cookie are dropped after this long, or when there are this many more of them
  /// than are expected. A peer that was only slow calls again.
  static constexpr Duration patience = std::chrono::seconds{2};
  static constexpr std::size_t spare_places = 32;

  /// Its descriptors go into `set`, with its own address as their cookie.
  Acceptor(const PollSet& set, Counters& counters) noexcept : set_{set}, counters_{counters} {}

  /// Returns where to call. Throws if it cannot listen at `own`, whose port is 0.
  [[nodiscard]] Address expect(Host& host, const Address& own, const Cookie& cookie);
  void forget(const Host& host) noexcept;

  /// Call it when one of its descriptors is ready.
  void serve() noexcept;

  void drop_late_callers(Time now) noexcept;
  [[nodiscard]] bool has_callers() const noexcept { return !callers_.empty(); }

 private:
  struct Listener {
    Address address;
    Fd socket;
  };
  struct Expectation {
    Host* host;
    Cookie cookie;
    const Listener* listener;
  };
  struct Caller {
    Fd socket;
    Time deadline;
    CookieReader reader;
  };

  void accept_some(const Listener& listener) noexcept;
  void give_up(const Listener& listener, std::string_view why) noexcept;
  bool hear(Caller& caller) noexcept;
  void drop_oldest() noexcept;
  void close_unneeded() noexcept;

  const PollSet& set_;
  Counters& counters_;
  std::list<Listener> listeners_;
  std::vector<Expectation> expected_;
  std::list<Caller> callers_;  // The oldest first.
};

}  // namespace weft::detail::net
