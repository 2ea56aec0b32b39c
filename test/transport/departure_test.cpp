#include <deque>
#include <stdexcept>

#include "test/transport/conformance.hpp"

namespace weft::test {
namespace {

TEST(Shutdown, DeliversWhatWasStillInFlight) {
  run_ranks({}, [](Rank& rank) {
    std::deque<Payload> data;
    const Party party{rank};
    for (std::size_t i = 0; i < 200; ++i) {
      const std::size_t size = path_sizes[i < path_sizes.size() ? i : i % 4];
      data.push_back(party.first ? Payload::filled(size, i) : Payload::blank(size));
      if (party.first) party.peer.send(data[i], Tag{1}).detach();
    }
    rank.meet();
    if (party.first) return;
    rank.await_sleep_of(0);
    for (std::size_t i = 0; i < data.size(); ++i) {
      party.worker.receive(data[i], Tag{1}, {.from = 0}).wait();
      EXPECT_TRUE(data[i].holds(i));
    }
  });
}

TEST(Shutdown, LosesNoLastMessage) {
  for (std::size_t round = 0; round < scaled(10); ++round) {
    run_strangers({.ranks = 3}, [&](Party& party) {
      int got = -1;
      party.worker.peer((party.rank.index + 1) % 3).send(one(party.rank.index), Tag{1}).wait();
      party.worker.receive(one(got), Tag{1}, {.from = round % 2 ? any_source : (party.rank.index + 2) % 3}).wait();
      EXPECT_EQ(got, (party.rank.index + 2) % 3);
    });
  }
}

TEST(Shutdown, DoesNotWaitForMessagesThatNobodyReceives) {
  const auto data = Payload::filled(large_bytes, 1);
  run_pair([&](Party& party) {
    for (const std::size_t size : path_sizes) party.peer.send({data.data(), size}, Tag{1}).detach();
  });
}

TEST(Shutdown, FailsWhatCanNoLongerMatch) {
  for (const auto run : {+[](const std::function<void(Party&)>& body) { run_strangers({}, body); }, run_pair}) {
    run([](Party& party) {
      if (!party.first) return;
      const auto data = Payload::filled(large_bytes, 1);
      EXPECT_EQ(outcome(party.worker.receive({}, Tag{1}, {.from = 1})), Errc::peer_closed);
      EXPECT_EQ(outcome(party.peer.send(data, Tag{1})), Errc::peer_closed);
      EXPECT_EQ(outcome(party.peer.send({}, Tag{1}, {.synchronous = true})), Errc::peer_closed);
    });
  }
}

void expect_death_of_rank_1(Request request) {
  ASSERT_FALSE(request.finish());
  const Failure failure = request.failure().value();
  EXPECT_EQ(failure.code, Errc::peer_failed) << failure.message;
  EXPECT_NE(failure.message.find("rank 1"), std::string::npos) << failure.message;
}

TEST(Death, FailsOnlyTheDeadPeersRequests) {
  run_connected({.ranks = 3, .killed = 1}, [](Party& party) {
    const auto data = Payload::filled(large_bytes, 1);
    const auto buffer = Payload::blank(large_bytes);
    if (party.rank.index == 1) await([] { return false; });
    if (party.rank.index == 2) {
      party.sync();
      party.peer.send(data, Tag{1}).wait();
      return;
    }
    Request from_anybody = party.worker.receive(buffer, Tag{1});
    std::array doomed{party.worker.receive({}, Tag{2}, {.from = 1}), party.peer.send(data, Tag{1}),
                      party.peer.send({}, Tag{1}, {.synchronous = true})};
    party.rank.kill(1);
    for (Request& request : doomed) expect_death_of_rank_1(std::move(request));
    expect_death_of_rank_1(party.peer.send({}, Tag{1}));
    expect_death_of_rank_1(party.worker.receive({}, Tag{2}, {.from = 1}));
    party.sync(2);
    EXPECT_EQ(from_anybody.wait().source, 2);
    EXPECT_TRUE(buffer.holds(1));
  });
}

TEST(Death, IsSeenByASideThatOnlyEverReceived) {
  run_strangers({.killed = 1}, [](Party& party) {
    Request receive = party.first ? party.worker.receive({}, Tag{1}, {.from = 1}) : Request{};
    if (party.first) await([&] { return !party.peer.transport().empty(); });
    party.rank.meet();
    if (party.first) return expect_death_of_rank_1(std::move(receive));
    party.rank.await_sleep_of(0);
    party.rank.kill(1);
  });
}

TEST(Death, IsReportedAfterWhatHadArrived) {
  run_connected({.killed = 1}, [](Party& party) {
    for (int i = 0; !party.first && i < 50; ++i) party.peer.send(one(i), Tag{1}).wait();
    party.sync();
    if (!party.first) await([] { return false; });
    party.rank.kill(1);
    expect_death_of_rank_1(party.worker.receive({}, Tag{2}, {.from = 1}));
    for (int i = 0, got = -1; i < 50; ++i) {
      party.worker.receive(one(got), Tag{1}, {.from = 1}).wait();
      EXPECT_EQ(got, i);
    }
  });
}

/// Keeps messages going both ways until something fails. Rank 1 dies after `rounds`, with the next in flight.
void exchange_until_death(Party& party, std::size_t size, Memory memory, std::size_t rounds) {
  const auto data = Payload::filled(size, 1, {memory});
  for (std::size_t round = 0;; ++round) {
    const auto buffer = Payload::blank(size, {memory});
    Request send = party.peer.send(data, Tag{1});
    Request receive = party.worker.receive(buffer, Tag{1}, {.from = party.other});
    if (!party.first && round == rounds) {
      for (std::size_t polls = 0; polls < rounds; ++polls) party.worker.progress();
      party.rank.kill(1);
    }
    if (!receive.finish()) return expect_death_of_rank_1(std::move(receive));
    EXPECT_TRUE(buffer.holds(1));
    if (!send.finish()) return expect_death_of_rank_1(std::move(send));
  }
}

TEST(Death, InMidTransferNeverPassesForSuccess) {
  for (std::size_t i = 0; i < scaled(12); ++i) {
    run_connected({.killed = 1}, [&](Party& party) {
      exchange_until_death(party, i % 3 == 2 ? 200'000 : 2 * large_bytes, i % 2 ? Memory::shared : Memory::heap, i / 3);
    });
  }
}

TEST(Death, IsWhatPeersSeeWhenAnExceptionUnwindsAContext) {
  run_ranks({}, [](Rank& rank) {
    try {
      const Party party{rank};
      party.connect(party.other);
      rank.meet();
      if (!party.first) throw std::domain_error{"the program's own"};
      expect_death_of_rank_1(party.worker.receive({}, Tag{1}, {.from = 1}));
    } catch (const std::domain_error&) {
      EXPECT_EQ(rank.index, 1);
    }
  });
}

}  // namespace
}  // namespace weft::test
