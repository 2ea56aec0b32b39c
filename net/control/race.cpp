#include "net/control/race.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "net/socket.hpp"

namespace weft::detail::net {
namespace {

/// The winner carries the data too. This is many round trips of a cluster's network, so a better address that works
/// wins, and yet one that is dead costs little.
constexpr Duration head_start = std::chrono::milliseconds{25};

/// A callee hangs up on a dialler that was stopped for a while, or that came amid a crowd of strangers.
constexpr int most_interruptions = 5;

}  // namespace

void watch_for_silence(const Fd& socket, std::chrono::seconds timeout) {
  if (timeout.count() == 0) return;
  keep_alive(socket, timeout);
  limit_unacknowledged(socket, timeout);
}

Race::Race(Reactor& reactor, const std::vector<Address>& addresses, const Key& key, std::chrono::seconds timeout,
           Done done)
    : reactor_{reactor}, timer_{reactor}, key_{key}, timeout_{timeout}, done_{std::move(done)} {
  attempts_.reserve(addresses.size());
  for (const Address& address : addresses) attempts_.push_back({.address = address});
  timer_.start({}, [this] { start_next(); });
}

void Race::start_next() {
  if (started_ < attempts_.size()) {
    timer_.start(head_start, [this] { start_next(); });
    return dial(attempts_[started_++]);
  }
  if (std::ranges::any_of(attempts_, [](const Attempt& attempt) { return attempt.challenge != nullptr; })) return;
  std::string why;
  for (const Attempt& attempt : attempts_)
    why += fmt::format("{}{}: {}", why.empty() ? "" : "; ", attempt.address.text(), attempt.failure);
  Done{std::move(done_)}({}, why.empty() ? "it has no usable address" : why);
}

void Race::dial(Attempt& attempt) {
  try {
    Fd socket = start_connecting(attempt.address);
    watch_for_silence(socket, timeout_);
    attempt.challenge =
        std::make_unique<Challenge>(reactor_, std::move(socket), Challenge::Side::dialler, key_,
                                    [this, &attempt](Challenge::Outcome outcome, Fd proved, const std::string& why) {
                                      on_outcome(attempt, outcome, std::move(proved), why);
                                    });
  } catch (const std::system_error& error) {
    give_up(attempt, error.code().message());
  }
}

void Race::on_outcome(Attempt& attempt, Challenge::Outcome outcome, Fd socket, const std::string& why) {
  if (outcome == Challenge::Outcome::proved) {
    timer_.stop();
    attempts_.clear();
    return Done{std::move(done_)}(std::move(socket), {});
  }
  if (outcome == Challenge::Outcome::interrupted && ++attempt.interruptions <= most_interruptions) return dial(attempt);
  give_up(attempt, why);
}

void Race::give_up(Attempt& attempt, const std::string& why) {
  attempt.failure = why;
  attempt.challenge.reset();
  timer_.start({}, [this] { start_next(); });
}

}  // namespace weft::detail::net
