#include "net/acceptor.hpp"

#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>

#include "net/socket.hpp"

namespace weft::detail::net {
namespace {

/// So that a flood of callers leaves the worker time for its peers.
constexpr int accepts_per_turn = 16;

bool readable(const Fd& socket) noexcept {
  pollfd watched{.fd = socket.get(), .events = POLLIN, .revents = 0};
  return ::poll(&watched, 1, 0) > 0;
}

}  // namespace

Address Acceptor::expect(Host& host, const Address& own, const Cookie& cookie) {
  auto listener = std::ranges::find(listeners_, own, [](const Listener& open) { return open.address.with_port(0); });
  if (listener == listeners_.end()) {
    Fd socket = listen_on(own);
    const Address address = own.with_port(local_address(socket).port());
    set_.watch(socket.get(), EPOLLIN, this);
    listener = listeners_.insert(listeners_.end(), {.address = address, .socket = std::move(socket)});
  }
  expected_.push_back({.host = &host, .cookie = cookie, .listener = &*listener});
  return listener->address;
}

void Acceptor::forget(const Host& host) noexcept {
  if (std::erase_if(expected_, [&](const Expectation& one) { return one.host == &host; }) != 0) close_unneeded();
}

void Acceptor::serve() noexcept {
  callers_.remove_if([this](Caller& caller) { return !hear(caller); });
  for (const Listener& listener : listeners_) accept_some(listener);
  close_unneeded();
}

void Acceptor::accept_some(const Listener& listener) noexcept {
  // With no descriptor to spare, accept fails even when nobody calls.
  for (int turn = 0; turn < accepts_per_turn && readable(listener.socket); ++turn) {
    try {
      Caller caller{.socket = accept_from(listener.socket),
                    .deadline = std::chrono::steady_clock::now() + patience,
                    .reader = {}};
      if (!caller.socket || !hear(caller)) continue;
      if (callers_.size() >= expected_.size() + spare_places) drop_oldest();
      set_.watch(caller.socket.get(), EPOLLIN, this);
      callers_.push_back(std::move(caller));
    } catch (const std::exception& error) {
      if (callers_.empty()) return give_up(listener, error.what());
      drop_oldest();
    }
  }
}

void Acceptor::give_up(const Listener& listener, std::string_view why) noexcept {
  const auto lost = std::ranges::partition(expected_, [&](const auto& one) { return one.listener != &listener; });
  for (const Expectation& one : lost) one.host->on_no_call(why);
  expected_.erase(lost.begin(), lost.end());
}

/// Returns whether the caller has more to say.
bool Acceptor::hear(Caller& caller) noexcept {
  const auto progress = caller.reader.read(caller.socket);
  if (progress == CookieReader::Progress::waiting) return true;
  set_.forget(caller.socket.get());
  const auto found =
      std::ranges::find_if(expected_, [&](const auto& one) { return one.cookie.matches(caller.reader.cookie()); });
  if (progress == CookieReader::Progress::hung_up || found == expected_.end()) {
    ++counters_.strangers;
    return false;
  }
  Host& host = *found->host;
  expected_.erase(found);
  host.on_call(std::move(caller.socket));
  return false;
}

void Acceptor::drop_late_callers(Time now) noexcept {
  while (has_callers() && callers_.front().deadline <= now) drop_oldest();
}

void Acceptor::drop_oldest() noexcept {
  ++counters_.strangers;
  set_.forget(callers_.front().socket.get());
  callers_.pop_front();
}

void Acceptor::close_unneeded() noexcept {
  listeners_.remove_if([this](const Listener& listener) {
    if (std::ranges::find(expected_, &listener, &Expectation::listener) != expected_.end()) return false;
    set_.forget(listener.socket.get());
    return true;
  });
  while (expected_.empty() && has_callers()) drop_oldest();
}

}  // namespace weft::detail::net
