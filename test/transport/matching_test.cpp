#include <random>

#include "test/transport/conformance.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

/// Sends that take different paths, interleaved, must still match in their order.
void check_order(bool receives_first) {
  run_pair([&](Party& party) {
    std::minstd_rand random{3};
    std::vector<Payload> buffers;
    std::vector<Request> requests;
    if (party.first == receives_first) party.sync();
    for (std::size_t i = 0; i < 120; ++i) {
      const std::size_t size = path_sizes[random() % (path_sizes.size() - 1)];
      const bool synchronous = random() % 4 == 0;
      const Source from = random() % 2 ? any_source : 0;
      const Tag tag = random() % 2 && !receives_first ? any_tag : Tag{5};
      buffers.push_back(party.first ? Payload::filled(size, i) : Payload::blank(size));
      requests.push_back(party.first ? party.peer.send(buffers[i], Tag{5}, {.synchronous = synchronous})
                                     : party.worker.receive(buffers[i], tag, {.from = from}));
    }
    if (party.first != receives_first) party.sync();
    wait_all(requests);
    for (std::size_t i = 0; i < buffers.size(); ++i) EXPECT_TRUE(buffers[i].holds(i)) << "message " << i;
  });
}

TEST(Matching, ExpectedMessagesKeepTheirOrderAcrossProtocols) { check_order(true); }

TEST(Matching, UnexpectedMessagesKeepTheirOrderAcrossProtocols) { check_order(false); }

TEST(Matching, RequestsAndRepliesKeepTheirOrderInBursts) {
  run_pair([](Party& party) {
    std::minstd_rand random{11};
    std::array<std::byte, 96> bytes{};
    for (std::uint64_t next = 0; next < scaled(20'000);) {
      const bool sends = (random() % 2 == 0) == party.first;
      for (auto burst = 1 + (random() % 4); burst != 0; --burst, ++next) {
        const std::size_t size = random() % bytes.size();
        if (sends) party.peer.send({bytes.data(), size}, Tag{next}).wait();
        if (sends) continue;
        const Envelope envelope = party.worker.receive(bytes, any_tag).wait();
        ASSERT_EQ(envelope.tag.value, next);
        ASSERT_EQ(envelope.size, size);
      }
    }
  });
}

TEST(Matching, WildcardsTakeEachSendersMessagesOnceAndInOrder) {
  run_connected({.ranks = 4}, [](Party& party) {
    const std::size_t count = scaled(60);
    const auto size_of = [](std::size_t i) { return path_sizes[i % (path_sizes.size() - 1)]; };
    for (std::size_t i = 0; !party.first && i < count; ++i) {
      const auto data = Payload::filled(size_of(i), (i * 4) + party.rank.index);
      party.peer.send(data, Tag{i}).wait();
    }
    std::array<std::size_t, 4> next{};
    for (std::size_t i = 0; party.first && i < 3 * count; ++i) {
      const auto buffer = Payload::blank(400'000);
      const Envelope envelope = party.worker.receive(buffer, any_tag).wait();
      const std::size_t number = next.at(envelope.source)++;
      ASSERT_EQ(envelope.tag.value, number);
      EXPECT_TRUE(buffer.holds((number * 4) + envelope.source, size_of(number)));
    }
  });
}

TEST(Matching, AllBitsOfATagCount) {
  run_pair([](Party& party) {
    for (int bit = 0; party.first && bit < 64; ++bit) party.peer.send(one(bit), Tag{~(1ULL << bit)}).wait();
    for (int bit = 63, got = -1; !party.first && bit >= 0; --bit) {
      party.worker.receive(one(got), Tag{~(1ULL << bit)}).wait();
      EXPECT_EQ(got, bit);
    }
  });
}

TEST(Matching, ASynchronousSendWaitsForItsReceive) {
  run_pair([](Party& party) {
    for (const std::size_t size : path_sizes) {
      const auto data = party.first ? Payload::filled(size, 1) : Payload::blank(size);
      Request request = party.first ? party.peer.send(data, Tag{1}, {.synchronous = true}) : Request{};
      if (!party.first) party.worker.probe(Tag{1});
      party.sync();
      EXPECT_EQ(request.wait_for(1ms).has_value(), !party.first);
      party.sync();
      if (!party.first) request = party.worker.receive(data, Tag{1});
      request.wait();
      EXPECT_TRUE(data.holds(1));
    }
  });
}

TEST(Matching, AProbeLeavesAMessageAndAClaimTakesIt) {
  run_pair([](Party& party) {
    for (const std::size_t size : path_sizes) {
      const auto older = party.first ? Payload::filled(size, 1) : Payload::blank(size);
      const auto newer = party.first ? Payload::filled(size + 1, 2) : Payload::blank(size + 1);
      EXPECT_FALSE(party.worker.try_probe(Tag{1}));
      EXPECT_FALSE(party.worker.try_claim(Tag{1}));
      party.sync();
      if (party.first) {
        std::array sends{party.peer.send(older, Tag{1}), party.peer.send(newer, Tag{1})};
        wait_all(sends);
        continue;
      }
      EXPECT_EQ(party.worker.probe(any_tag).size, size);
      EXPECT_EQ(party.worker.try_probe(Tag{1}, {.from = 0}).value().size, size);
      Message claimed = party.worker.claim(Tag{1});
      EXPECT_EQ(claimed.envelope().size, size);
      EXPECT_EQ(party.worker.receive(newer, Tag{1}).wait().size, size + 1);
      std::move(claimed).receive(older).wait();
      EXPECT_TRUE(older.holds(1));
      EXPECT_TRUE(newer.holds(2));
    }
  });
}

TEST(Matching, DroppingAClaimedMessageEndsItsSend) {
  run_pair([](Party& party) {
    for (const std::size_t size : path_sizes) {
      const auto data = Payload::filled(size, 1);
      if (party.first) static_cast<void>(outcome(party.peer.send(data, Tag{1})));
      if (!party.first) static_cast<void>(party.worker.claim(Tag{1}));
      party.sync();
      EXPECT_FALSE(party.worker.try_probe(Tag{1}));
      party.sync();
    }
  });
}

TEST(Cancel, ACancelledReceiveLeavesTheMessageToTheNext) {
  run_pair([](Party& party) {
    const auto untouched = Payload::blank(8);
    const auto buffer = Payload::blank(8);
    const auto data = Payload::filled(8, 1);
    Request cancelled = party.worker.receive(untouched, Tag{1}, {.from = party.other});
    Request kept = party.worker.receive(buffer, Tag{1});
    cancelled.cancel();
    EXPECT_EQ(outcome(cancelled), Errc::cancelled);
    party.sync();
    party.peer.send(data, Tag{1}).wait();
    kept.wait();
    EXPECT_TRUE(untouched.is_blank());
    EXPECT_TRUE(buffer.holds(1));
  });
}

TEST(Cancel, AnUnmatchedSendIsWithdrawnWhileTheReceiverMakesNoCalls) {
  run_pair([](Party& party) {
    for (const std::size_t size : path_sizes) {
      const auto data = Payload::filled(size, 1);
      if (party.first) {
        Request send = party.peer.send(data, Tag{1}, {.synchronous = true});
        send.cancel();
        EXPECT_EQ(outcome(send), Errc::cancelled);
      }
      party.rank.meet();
      EXPECT_FALSE(party.worker.try_probe(Tag{1}));
      party.rank.meet();
    }
  });
}

TEST(Cancel, BothSidesAgreeOnWhoWonARace) {
  run_pair([](Party& party) {
    for (std::size_t i = 0; i < scaled(300); ++i) {
      const std::size_t size = path_sizes[i % (path_sizes.size() - 1)];
      const auto data = party.first ? Payload::filled(size, i) : Payload::blank(size);
      party.sync();
      Request request =
          party.first ? party.peer.send(data, Tag{i}, {.synchronous = i % 5 != 0}) : party.worker.receive(data, Tag{i});
      for (std::size_t polls = i % 7; polls != 0; --polls) party.worker.progress();
      if (party.first) request.cancel();
      bool sent = party.first && !outcome(request);
      (party.first ? party.peer.send(one(sent), Tag{~1ULL}) : party.worker.receive(one(sent), Tag{~1ULL})).wait();
      if (party.first) continue;
      request.cancel();
      EXPECT_EQ(outcome(request), sent ? std::error_code{} : Errc::cancelled) << "round " << i;
      EXPECT_TRUE(data.holds(i, sent ? size : 0));
    }
  });
}

TEST(Cancel, ADroppedReceiveNeverWritesAgain) {
  run_pair([](Party& party) {
    for (const Memory memory : {Memory::heap, Memory::shared}) {
      auto data = party.first ? Payload::filled(large_bytes, 1, {memory}) : Payload::blank(large_bytes, {memory});
      if (party.first) {
        party.peer.send(data, Tag{1}).wait();
      } else {
        party.worker.probe(Tag{1});
        static_cast<void>(party.worker.receive(data, Tag{1}));
      }
      data.clear();
      party.sync();
      EXPECT_TRUE(data.is_blank());
    }
  });
}

TEST(Detach, ADetachedSendArrives) {
  run_pair([](Party& party) {
    for (const std::size_t size : path_sizes) {
      const auto data = party.first ? Payload::filled(size, 1) : Payload::blank(size);
      if (party.first) party.peer.send(data, Tag{1}).detach();
      if (!party.first) party.worker.receive(data, Tag{1}).wait();
      party.sync();
      EXPECT_TRUE(data.holds(1));
    }
  });
}

TEST(Detach, ADetachedReceiveTakesItsMessage) {
  const auto data = Payload::filled(large_bytes, 1);
  const auto buffer = Payload::blank(large_bytes);
  run_ranks({}, [&](Rank& rank) {
    {
      const Party party{rank};
      party.worker.receive(buffer, Tag{1}).detach();
      party.peer.send(data, Tag{1}).wait();
    }
    EXPECT_TRUE(buffer.holds(1));
  });
}

}  // namespace
}  // namespace weft::test
