#include <unistd.h>

#include <csignal>
#include <numeric>
#include <random>

#include "test/net/sockets.hpp"

namespace weft::test {
namespace {

constexpr int burst = 300;

std::vector<Request> post_burst(const Side& side, std::vector<int>& numbers) {
  numbers.resize(burst);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<Request> sent;
  sent.reserve(burst);
  for (const int& number : numbers) sent.push_back(side.peer.send({&number, sizeof number}, tag));
  return sent;
}

void receive_burst(const Side& side) {
  for (int expected = 0; expected < burst; ++expected) {
    int number = -1;
    side.worker.receive({&number, sizeof number}, tag).wait();
    ASSERT_EQ(number, expected);
  }
}

TEST(Gathering, ALoneMessageIsWrittenByItsSend) {
  run_connected([](Side& side) {
    for (int round = 0; round < 100; ++round) {
      side.worker.progress();
      const auto writes = counter(side.worker, "tcp.writes");
      EXPECT_TRUE(side.peer.send({}, tag).done());
      EXPECT_GT(counter(side.worker, "tcp.writes"), writes);
      side.worker.receive({}, tag).wait();
    }
  });
}

TEST(Gathering, ABurstSharesItsWrites) {
  run_connected([](Side& side) {
    if (!side.first) return receive_burst(side);
    std::vector<int> numbers;
    auto sent = post_burst(side, numbers);
    wait_all(sent);
    EXPECT_LT(counter(side.worker, "tcp.writes"), burst / 4);
  });
}

TEST(Gathering, ABurstArrivesThoughItsSenderMakesNoMoreCalls) {
  run_connected([](Side& side) {
    std::vector<int> numbers;
    std::vector<Request> sent;
    side.first ? void(sent = post_burst(side, numbers)) : receive_burst(side);
    side.rank.meet();
  });
}

TEST(Gathering, BlockingSendsLeaveNothingBehind) {
  run_connected([](Side& side) {
    pid_t sender = ::getpid();
    (side.first ? side.peer.send({&sender, sizeof sender}, tag) : side.worker.receive({&sender, sizeof sender}, tag))
        .wait();
    for (int count = 1; count <= 4; ++count) {
      if (side.first) {
        for (int i = 0; i < count; ++i) side.peer.send({}, tag).wait();
        ::raise(SIGSTOP);  // And the service thread with it.
      } else {
        for (int i = 0; i < count; ++i) side.worker.receive({}, tag).wait();
        await([&] { return thread_state(sender, sender) == 'T'; });
        side.rank.resume(0);
      }
      side.rank.meet();
    }
  });
}

TEST(Streaming, ALargePayloadIsNotCopied) {
  run_connected([](Side& side) {
    constexpr std::size_t size = 8 << 20;
    const Payload payload = side.first ? Payload::filled(size, 1) : Payload::blank(size);
    (side.first ? side.peer.send(payload, tag) : side.worker.receive(payload, tag)).wait();
    EXPECT_TRUE(payload.holds(1));
    EXPECT_GT(counter(side.worker, "tcp.in_place_bytes"), size * 99 / 100);
  });
}

TEST(Streaming, FramesSurviveBeingCutAnywhere) {
  run_over_tcp([](Rank& rank) {
    interference.cut_up = true;
    const Side side{rank};
    std::mt19937 random{1};
    for (int round = 0; round < 20; ++round) {
      std::vector<Payload> out;
      std::vector<Payload> in;
      for (std::uint64_t seed = 0; seed < 24; ++seed) {
        const std::size_t size = random() % (1UL << random() % 22);
        out.push_back(Payload::filled(size, seed));
        in.push_back(Payload::blank(size));
      }
      std::vector<Request> requests;
      requests.reserve(2 * out.size());
      for (const Payload& payload : out) requests.push_back(side.peer.send(payload, tag));
      for (const Payload& payload : in) requests.push_back(side.worker.receive(payload, tag));
      wait_all(requests);
      for (std::uint64_t seed = 0; seed < in.size(); ++seed) ASSERT_TRUE(in[seed].holds(seed));
    }
  });
}

}  // namespace
}  // namespace weft::test
