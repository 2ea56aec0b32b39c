// What many TCP connections cost one worker, when they are busy and when they are quiet. See docs/tcp.md.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <stdexcept>
#include <string_view>
#include <vector>
#include <weft/weft.hpp>

#include "bench/harness/payload.h"

namespace {

using namespace weft;
using Message = std::array<char, 8>;

constexpr Tag tag{1};
constexpr Tag turn_tag{2};

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void check(const Message& message, std::uint64_t number) {
  if (!payload_holds(message.data(), message.size(), number, false)) throw std::runtime_error{"a message is wrong"};
}

void expect_transport(const Endpoint& endpoint, std::string_view name) {
  if (endpoint.transport() != name) throw std::runtime_error{fmt::format("a peer is not on {}", name)};
}

std::uint64_t counter(const Worker& worker, std::string_view name) {
  const auto all = worker.counters();
  const auto found = std::ranges::find(all, name, &Counter::name);
  return found == all.end() ? 0 : found->value;
}

std::vector<Worker> make_workers(const Context& context, int count) {
  std::vector<Worker> workers;
  while (std::ssize(workers) < count) workers.emplace_back(context);
  return workers;
}

/// One worker of rank 0 sends a window to each of the workers of rank 1, which then send it back.
class Star {
 public:
  static constexpr std::size_t window = 64;

  Star(const Context& context, int connections)
      : hub_{context.rank() == 0},
        workers_{make_workers(context, hub_ ? 1 : connections)},
        out_(window * static_cast<std::size_t>(connections)),
        in_(out_.size()) {}

  void exchange() {
    for (std::size_t first = 0; first < in_.size(); first += window) hub_ ? post(first) : echo(first);
    wait_all(requests_);
    requests_.clear();
    for (const Message& message : in_) check(message, number_++);
  }

  [[nodiscard]] const Worker& worker() const { return workers_.front(); }
  [[nodiscard]] std::size_t messages() const { return 2 * in_.size(); }

 private:
  void post(std::size_t first) {
    const Endpoint spoke = worker().peer(1, static_cast<int>(first / window));
    for (std::size_t i = first; i < first + window; ++i) {
      requests_.push_back(worker().receive(in_[i], tag, {.from = spoke}));
      payload_write(out_[i].data(), out_[i].size(), number_ + i, false);
      requests_.push_back(spoke.send(out_[i], tag));
    }
  }

  void echo(std::size_t first) {
    const Worker& spoke = workers_[first / window];
    const Endpoint hub = spoke.peer(0, 0);
    for (std::size_t i = first; i < first + window; ++i) spoke.receive(in_[i], tag).wait();
    for (std::size_t i = first; i < first + window; ++i) requests_.push_back(hub.send(in_[i], tag));
    wait_all(requests_);
    requests_.clear();
  }

  bool hub_;
  std::vector<Worker> workers_;
  std::vector<Message> out_;
  std::vector<Message> in_;
  std::vector<Request> requests_;
  std::uint64_t number_ = 0;
};

void busy(const Context& context, int connections) {
  Star star{context, connections};
  const int exchanges = std::max(256 / connections, 1);
  std::vector<double> rates;
  for (int sample = 0; sample < 21; ++sample) {
    const double seconds = seconds_of([&] {
      for (int i = 0; i < exchanges; ++i) star.exchange();
    });
    rates.push_back(static_cast<double>(star.messages()) * exchanges / seconds * 1e-6);
  }
  if (context.rank() != 0) return;
  expect_transport(star.worker().peer(1), "tcp");
  fmt::print("connections={} io_uring={} rate_M_per_s={:.3f}", connections, context.settings().io_uring, median(rates));
  for (const Counter& count : star.worker().counters()) fmt::print(" {}={}", count.name, count.value);
  fmt::print("\n");
}

double latency_ns(const Worker& worker) {
  constexpr std::uint64_t turns = 20'000;
  const int other = 1 - worker.rank();
  Message message{};
  const double seconds = seconds_of([&] {
    for (std::uint64_t turn = 0; turn < turns; ++turn) {
      if (turn % 2 == static_cast<std::uint64_t>(worker.rank())) {
        payload_write(message.data(), message.size(), turn, false);
        worker.peer(other).send(message, tag).wait();
      } else {
        worker.receive(message, tag, {.from = other}).wait();
        check(message, turn);
      }
    }
  });
  expect_transport(worker.peer(other), "shm");
  return seconds / turns * 1e9;
}

/// The workers of rank 2 are the quiet peers of every other worker of ranks 0 and 1. There are several of each kind, as
/// where a ring lies in memory moves its latency by some percent, and they take turns, as the cores drift.
void quiet(const Context& context, int peers) {
  constexpr int pairs = 4;
  const auto workers = make_workers(context, context.rank() == 2 ? peers : 2 * pairs);
  if (context.rank() == 2) {
    workers.front().receive({}, turn_tag).wait();
    return;
  }
  for (int connected = 1; connected < 2 * pairs; connected += 2) {
    for (int peer = 0; peer < peers; ++peer) {
      const Endpoint endpoint = workers[static_cast<std::size_t>(connected)].peer(2, peer);
      endpoint.send({}, tag).wait();
      expect_transport(endpoint, "tcp");
    }
  }
  std::array<std::vector<double>, 2> samples;
  std::vector<double> ratios;
  const auto calls = [&] {
    return counter(workers[1], "tcp.readiness_calls") + counter(workers[1], "tcp.direct_calls");
  };
  const auto calls_before = calls();
  for (std::size_t turn = 0; turn < 160; ++turn) {
    const Worker& worker = workers[turn % workers.size()];
    samples[turn % 2].push_back(latency_ns(worker));
    if (turn % 2 == 1) ratios.push_back(samples[1].back() / samples[0].back());
  }
  if (context.rank() != 0) return;
  fmt::print("quiet_peers={} io_uring={} alone_ns={:.1f} with_peers_ns={:.1f} ratio={:.3f} system_calls={}\n", peers,
             context.settings().io_uring, median(samples[0]), median(samples[1]), median(ratios),
             calls() - calls_before);
  workers.front().peer(2).send({}, turn_tag).wait();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view mode = argc == 3 ? argv[1] : "";
  const auto count = argc == 3 ? std::strtol(argv[2], nullptr, 10) : 0;
  const Context context;
  if (count < 1 || count > max_workers || context.size() != (mode == "busy" ? 2 : mode == "quiet" ? 3 : 0)) {
    throw std::invalid_argument{
        "usage: WEFT_TRANSPORTS=tcp mpiexec -n 2 weft-tcp-bench busy CONNECTIONS\n"
        "   or: mpiexec -n 2 weft-tcp-bench quiet PEERS : -n 1 env WEFT_TRANSPORTS=tcp weft-tcp-bench quiet PEERS"};
  }
  (mode == "busy" ? busy : quiet)(context, static_cast<int>(count));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
