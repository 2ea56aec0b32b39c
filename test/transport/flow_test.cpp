#include <deque>
#include <random>
#include <thread>

#include "test/transport/conformance.hpp"

namespace weft::test {
namespace {

const std::string small_pool = "WEFT_CREDIT_POOL_BYTES=256K";

TEST(Flow, BlockingSendsOfSixteenKibibytesNeedNoReceive) {
  run_pair([](Party& party) {
    const auto data = Payload::filled(16 << 10, 1);
    for (int i = 0; i < 100; ++i) party.peer.send(data, Tag{1}).wait();
    for (int i = 0; i < 100; ++i) {
      const auto buffer = Payload::blank(data.size());
      party.worker.receive(buffer, Tag{1}).wait();
      EXPECT_TRUE(buffer.holds(1));
    }
  });
}

TEST(Flow, TheLastMessageCanBeReceivedFirstWithNoCreditLeft) {
  for (const char* pool : {"WEFT_CREDIT_POOL_BYTES=0", "WEFT_CREDIT_POOL_BYTES=256K"}) {
    run_connected({.environment = {pool}}, [](Party& party) {
      constexpr std::size_t count = 400;
      std::deque<Payload> data;
      std::vector<Request> sends;
      for (std::size_t i = 0; i < count; ++i)
        sends.push_back(party.peer.send(data.emplace_back(Payload::filled(path_sizes[i % 4], i)), Tag{i}));
      for (std::size_t i = count; i-- != 0;) {
        const auto buffer = Payload::blank(path_sizes[i % 4]);
        party.worker.receive(buffer, Tag{i}).wait();
        EXPECT_TRUE(buffer.holds(i));
      }
      wait_all(sends);
    });
  }
}

TEST(Flow, AFloodedReceiverHoldsOnlyWhatItLent) {
  run_connected({.ranks = 3, .environment = {small_pool}}, [](Party& party) {
    const std::size_t count = std::max<std::size_t>(scaled(3000), 100);
    const auto data = party.first ? Payload::blank(16 << 10) : Payload::filled(16 << 10, 1);
    if (!party.first) {
      std::vector<Request> sends(count);
      for (Request& send : sends) send = party.peer.send(data, Tag{1});
      party.sync();
      EXPECT_LE(std::ranges::count_if(sends, &Request::done), (256 + 64) / 16);
      party.rank.meet();
      return wait_all(sends);
    }
    const std::size_t before = resident_bytes();
    party.sync(1);
    party.sync(2);
    // The rest is for the envelopes, and for the transport's buffers that are now first touched.
    EXPECT_TRUE(sanitized || resident_bytes() < before + (16 << 20)) << resident_bytes() - before;
    party.rank.meet();
    for (std::size_t i = 0; i < 2 * count; ++i) party.worker.receive(data, Tag{1}).wait();
    EXPECT_TRUE(data.holds(1));
  });
}

TEST(Flow, CreditComesBackAfterAFlood) {
  run_connected({.environment = {"WEFT_CREDIT_POOL_BYTES=0"}}, [](Party& party) {
    const auto data = Payload::filled(4000, 1);
    const auto buffer = Payload::blank(4000);
    std::vector<Request> sends(100);
    for (Request& send : sends) send = party.peer.send(data, Tag{1});
    party.sync();
    for (std::size_t i = 0; i < sends.size(); ++i) party.worker.receive(buffer, Tag{1}).wait();
    wait_all(sends);
    // Both send before they receive, which hangs without credit.
    for (int i = 0; i < 100; ++i) {
      party.sync();
      party.peer.send(data, Tag{2}).wait();
      party.worker.receive(buffer, Tag{2}).wait();
    }
  });
}

/// Sends and receives a seeded stream of mostly short messages, a window at a time.
void flood(const Worker& worker, const Endpoint& peer, std::size_t windows) {
  constexpr std::size_t window = 64;
  std::minstd_rand random{5};
  for (std::size_t round = 0; round < windows; ++round) {
    std::deque<Payload> buffers;
    std::vector<Request> requests;
    for (std::size_t i = round * window; i < (round + 1) * window; ++i) {
      const std::size_t size = random() % (std::size_t{1} << (random() % 16 == 0 ? 19 : random() % 14));
      requests.push_back(peer.send(buffers.emplace_back(Payload::filled(size, i)), Tag{1}));
      requests.push_back(worker.receive(buffers.emplace_back(Payload::blank(size)), Tag{1}, {.from = peer}));
    }
    wait_all(requests);
    for (std::size_t i = 0; i < buffers.size(); ++i) ASSERT_TRUE(buffers[i].holds((round * window) + (i / 2)));
  }
  check_transport(peer);
}

TEST(Flow, BothDirectionsFloodAtOnce) {
  run_pair([](Party& party) { flood(party.worker, party.peer, scaled(60)); });
}

TEST(Flow, BothDirectionsFloodOnLittleCredit) {
  run_connected({.environment = {"WEFT_CREDIT_POOL_BYTES=0"}},
                [](Party& party) { flood(party.worker, party.peer, scaled(40)); });
}

TEST(Flow, AStoppedReceiverHoldsUpNobodyElse) {
  run_connected({.ranks = 3}, [](Party& party) {
    const auto data = party.first ? Payload::filled(12'000, 1) : Payload::blank(12'000);
    std::vector<Request> requests(party.rank.index == 2 ? 0 : 1000);
    if (party.first) party.rank.stop(1);
    for (Request& request : requests)
      request = party.first ? party.peer.send(data, Tag{2}) : party.worker.receive(data, Tag{2});
    if (party.rank.index != 1) flood(party.worker, party.worker.peer(2 - party.rank.index), scaled(8));
    if (party.first) party.rank.resume(1);
    wait_all(requests);
    EXPECT_TRUE(requests.empty() || data.holds(1));
  });
}

TEST(Workers, EachPairCarriesItsOwnStream) {
  run_strangers({}, [](Party& party) {
    std::vector<std::jthread> threads;
    for (int index = 1; index <= 3; ++index) {
      threads.emplace_back([&, index] {
        const Worker worker{party.context, {.index = index}};
        flood(worker, worker.peer(party.other), scaled(8));
      });
    }
  });
}

TEST(Workers, AnyWorkerReachesAnyOtherAndIsAnswered) {
  run_strangers({}, [](Party& party) {
    const std::array workers{party.worker, Worker{party.context}, Worker{party.context}};
    for (int pair = 0; pair < 9; ++pair) {
      const Worker& mine = workers.at(party.first ? pair / 3 : pair % 3);
      int got = -1;
      if (party.first) mine.peer(1, pair % 3).send(one(pair), Tag{1}).wait();
      const Envelope envelope = mine.receive(one(got), Tag{1}).wait();
      EXPECT_EQ(got, pair);
      EXPECT_EQ(envelope.worker, party.first ? pair % 3 : pair / 3);
      check_transport(mine.peer(envelope));
      if (!party.first) mine.peer(envelope).send(one(got), Tag{1}).wait();
    }
  });
}

TEST(Workers, AMessageWaitsForAWorkerThatDoesNotExistYet) {
  run_strangers({}, [](Party& party) {
    const auto data = party.first ? Payload::filled(3000, 1) : Payload::blank(3000);
    if (party.first) party.worker.peer(1, 7).send(data, Tag{1}).wait();
    party.rank.meet();
    if (!party.first) Worker{party.context, {.index = 7}}.receive(data, Tag{1}).wait();
    EXPECT_TRUE(data.holds(1));
  });
}

TEST(Workers, ThreadsThatShareOneAndOnlyTestAllFinish) {
  run_pair([](Party& party) {
    std::vector<std::jthread> threads;
    for (std::uint64_t tag = 0; tag < 3; ++tag) {
      threads.emplace_back([&, tag] {
        std::deque<Payload> buffers;
        std::vector<Request> requests;
        for (std::size_t i = 0; i < 32; ++i) {
          auto& data = buffers.emplace_back(party.first ? Payload::filled(128 << 10, i) : Payload::blank(128 << 10));
          requests.push_back(party.first ? party.peer.send(data, Tag{tag}) : party.worker.receive(data, Tag{tag}));
        }
        while (!test_all(requests)) {
        }
        wait_all(requests);
        for (std::size_t i = 0; i < buffers.size(); ++i) EXPECT_TRUE(buffers[i].holds(i));
      });
    }
  });
}

}  // namespace
}  // namespace weft::test
