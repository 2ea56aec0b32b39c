// Remote memory, on the heap and from the shared allocator.

#include <atomic>
#include <cstring>

#include "test/transport/conformance.hpp"

namespace weft::test {
namespace {

/// Rank 1 exposes `memory`, and rank 0 gets its key.
struct Shared {
  Shared(Party& p, std::size_t size, Memory kind) : memory{Payload::blank(size, {.memory = kind})} {
    if (p.first) {
      p.worker.receive(one(key), Tag{9}).wait();
      return;
    }
    std::memset(memory.data(), 0, size);
    region = p.worker.expose(memory);
    key = region.key();
    for (int rank = 0; rank < p.rank.size; rank += 2) p.worker.peer(rank).send(one(key), Tag{9}).wait();
  }

  Payload memory;
  Region region;
  RemoteSpan key;
};

class Remote : public testing::TestWithParam<Memory> {};
INSTANTIATE_TEST_SUITE_P(, Remote, testing::Values(Memory::heap, Memory::shared),
                         [](auto chosen) { return chosen.param == Memory::heap ? "heap" : "shared"; });

TEST_P(Remote, PutAndGetWorkAtEverySizeWhileTheOwnerMakesNoCall) {
  run_pair([](Party& p) {
    const Shared shared{p, large_bytes + 3, GetParam()};
    for (const std::size_t size : path_sizes) {
      const Payload expected = Payload::filled(size, size);
      if (p.first) {
        const Payload back = Payload::blank(size);
        Request put = p.peer.put(expected, shared.key.subspan(3));
        p.peer.fence();
        p.peer.get(back, shared.key.subspan(3, size)).wait();
        put.wait();
        EXPECT_TRUE(back.holds(size));
        p.peer.flush().wait();
        p.peer.send({}, Tag{1}).wait();
      }
      p.rank.meet();
      if (!p.first) {
        p.worker.receive({}, Tag{1}).wait();
        EXPECT_EQ(std::memcmp(shared.memory.data() + 3, expected.data(), size), 0);
      }
      p.sync();
    }
    if (p.first && p.peer.transport() == "shm") {
      EXPECT_EQ(counter(p.peer.counters(), "served_accesses") == 0, GetParam() == Memory::shared);
    }
  });
}

TEST_P(Remote, AFlushCoversABurstOfPuts) {
  run_pair([](Party& p) {
    const std::size_t count = scaled(20'000);
    const Shared shared{p, count * 8, GetParam()};
    std::vector<std::uint64_t> values(count);
    for (std::size_t i = 0; i < count; ++i) values[i] = i + 1;
    if (p.first) {
      for (std::size_t i = 0; i < count; ++i) p.peer.put(one(values[i]), shared.key.subspan(i * 8)).detach();
      p.peer.flush().wait();
    }
    p.rank.meet();
    // A message would tell as much. Taking the worker is for ThreadSanitizer, which cannot see the meeting.
    static_cast<void>(p.worker.counters());
    if (!p.first) {
      EXPECT_EQ(std::memcmp(shared.memory.data(), values.data(), count * 8), 0);
    }
  });
}

TEST_P(Remote, AtomicsAreAtomicWithTheOwnersOwn) {
  run_pair([](Party& p) {
    const Shared shared{p, 16, GetParam()};
    const std::uint64_t count = scaled(2000);
    const std::atomic_ref word{*reinterpret_cast<std::uint64_t*>(shared.memory.data())};
    const Endpoint owner = p.worker.peer(1);
    p.rank.meet();
    for (std::uint64_t i = 0; i < count; ++i) {
      if (!p.first) ++word;
      owner.fetch_add(shared.key, 1).wait();
    }
    p.sync();
    if (p.first) {
      EXPECT_EQ(owner.swap(shared.key, 5).wait(), 3 * count);
      EXPECT_EQ(owner.compare_swap(shared.key, 4, 6).wait(), 5);
      EXPECT_EQ(owner.compare_swap(shared.key, 5, 7).wait(), 5);
      EXPECT_EQ(owner.fetch_add(shared.key, 0).wait(), 7);
      EXPECT_EQ(owner.fetch_add<int>(shared.key.subspan(12), -2).wait(), 0);
      EXPECT_EQ(owner.swap<int>(shared.key.subspan(12), 0).wait(), -2);
      EXPECT_EQ(owner.fetch_add<int>(shared.key.subspan(8), 0).wait(), 0);
    }
    p.sync();
  });
}

TEST_P(Remote, ABadAccessFailsAtTheCallerAndHarmsNothing) {
  run_pair([](Party& p) {
    const Shared shared{p, 64, GetParam()};
    const std::array<char, 16> data{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    const auto changed = [&](std::uint64_t RemoteSpan::* field, std::uint64_t value) {
      RemoteSpan key = shared.key;
      key.*field = value;
      return key;
    };
    // Before and after the true key has been opened.
    for (int round = 0; p.first && round < 2; ++round) {
      EXPECT_TRUE(
          throws(Errc::bad_key, "no region", [&] { p.peer.put(data, changed(&RemoteSpan::secret, 1)).wait(); }));
      EXPECT_EQ(outcome(p.peer.put(data, changed(&RemoteSpan::region, ~std::uint64_t{0}))), Errc::bad_key);
      EXPECT_EQ(outcome(p.peer.put(data, RemoteSpan{})), Errc::bad_key);
      for (const std::uint64_t offset : {std::uint64_t{49}, std::uint64_t{1} << 44, ~std::uint64_t{7}})
        EXPECT_EQ(outcome(p.peer.put(data, changed(&RemoteSpan::offset, offset))), Errc::out_of_bounds);
      EXPECT_EQ(outcome(p.peer.put(data, shared.key.subspan(0, 15))), Errc::out_of_bounds);
      EXPECT_TRUE(throws(Errc::out_of_bounds, "64 bytes", [&] { static_cast<void>(shared.key.subspan(65)); }));
      EXPECT_EQ(p.peer.fetch_add(shared.key.subspan(4), 1).result().error(), Errc::misaligned);
      EXPECT_EQ(p.peer.fetch_add(shared.key, 0).wait(), 0);
      p.peer.flush().wait();
    }
    p.sync();
    if (!p.first) {
      EXPECT_EQ(std::count(shared.memory.data(), shared.memory.data() + 64, std::byte{0}), 64);
    }
  });
}

TEST_P(Remote, NothingTouchesARegionOnceItIsWithdrawn) {
  run_pair([](Party& p) {
    Shared shared{p, 100'003, GetParam()};
    if (p.first) {
      const Payload data = Payload::filled(100'003, 1);
      p.peer.put(data, shared.key).wait();
      p.peer.send({}, Tag{1}).wait();
      std::error_code error;
      while (!error) error = outcome(p.peer.put(data, shared.key)), p.worker.progress();
      EXPECT_EQ(error, Errc::bad_key);
      p.sync();
      EXPECT_EQ(outcome(p.peer.put(data, shared.key)), Errc::bad_key);
      return p.sync();
    }
    p.worker.receive({}, Tag{1}).wait();
    shared.region.withdraw().wait();
    shared.memory.clear();
    const Region successor = p.worker.expose(shared.memory);
    p.sync();
    p.sync();
    EXPECT_TRUE(shared.memory.is_blank());
  });
}

TEST_P(Remote, AWithdrawalWaitsForAHolderUntilItDies) {
  run_connected({.killed = 0}, [](Party& p) {
    Shared shared{p, 8, GetParam()};
    if (p.first) p.peer.fetch_add(shared.key, 1).wait();
    p.rank.meet();
    if (p.first) return await([] { return false; });
    p.rank.stop(0);
    Request withdrawal = shared.region.withdraw();
    EXPECT_FALSE(withdrawal.done_within(std::chrono::milliseconds{5}));
    p.rank.kill(0);
    withdrawal.wait();
  });
}

TEST_P(Remote, AccessesFailWhenTheOwnerDies) {
  run_connected({.killed = 1}, [](Party& p) {
    const Shared shared{p, 8, GetParam()};
    if (p.first) p.peer.fetch_add(shared.key, 1).wait();
    p.rank.meet();
    if (!p.first) return await([] { return false; });
    p.rank.kill(1);
    EXPECT_EQ(outcome(p.worker.receive({}, Tag{1}, {.from = 1})), Errc::peer_failed);
    EXPECT_EQ(p.peer.fetch_add(shared.key, 1).result().error(), Errc::peer_failed);
    EXPECT_EQ(outcome(p.peer.flush()), Errc::peer_failed);
  });
}

}  // namespace
}  // namespace weft::test
