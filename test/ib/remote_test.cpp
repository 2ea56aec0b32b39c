#include "test/ib/fabric.hpp"

namespace weft::test {
namespace {

/// Rank 1 exposes `memory`, and the others open its key.
RemoteSpan share(const End& end, const Payload& memory, Region& region) {
  RemoteSpan key;
  if (end.rank.index == 1) {
    region = end.worker.expose(memory);
    key = region.key();
    for (int rank = 0; rank < end.rank.size; rank += 2) end.worker.peer(rank).send(one(key), tag).wait();
  } else {
    end.worker.receive(one(key), tag).wait();
    std::byte first{};
    end.worker.peer(1).get(one(first), key).wait();
  }
  end.rank.meet();
  return key;
}

void put_and_get_back(const End& end, const RemoteSpan& key, std::size_t size, Memory local) {
  const Payload sent = Payload::filled(size, size, {local, 3});
  const Payload back = Payload::blank(size, {local, 5});
  end.peer.put(sent, key.subspan(1)).wait();
  end.peer.flush().wait();
  end.peer.get(back, key.subspan(1)).wait();
  EXPECT_TRUE(back.holds(size)) << size << " bytes";
}

TEST(OneSided, PutAndGetNeedNoPacketAndNoOwner) {
  run_ends({}, [](End& end) {
    const Payload memory = Payload::blank(1'100'001);
    Region region;
    const RemoteSpan key = share(end, memory, region);
    if (end.first) {
      end.rank.stop(1);
      const std::uint64_t packets = end.counter("ib.packets");
      std::size_t bytes = 0;
      for (const std::size_t size : {8, 3000, 20'000, 1'100'000}) {
        for (const Memory local : {Memory::heap, Memory::shared}) put_and_get_back(end, key, size, local);
        bytes += 2 * size;
      }
      EXPECT_EQ(end.counter("ib.write_bytes"), bytes);
      EXPECT_EQ(end.counter("ib.read_bytes"), bytes + 1);
      EXPECT_EQ(end.counter("ib.packets"), packets);
      end.rank.resume(1);
    }
    end.sync();
  });
}

TEST(OneSided, ARegionIsRegisteredOnceForAllItsHoldersUntilItIsWithdrawn) {
  run_ranks({.ranks = 3}, [](Rank& rank) {
    const End end{rank};
    for (int other = 0; other < 3; other += 2) {
      if (rank.index == 1) end.worker.peer(other).send({}, Tag{2}, {.synchronous = true}).wait();
      if (rank.index == other) end.worker.receive({}, Tag{2}).wait();
    }
    const std::size_t idle = pinned_bytes();
    const Payload memory = Payload::blank(100'000);
    Region region;
    share(end, memory, region);
    if (rank.index == 1) {
      EXPECT_EQ(end.counter("ib.registrations"), 1U);
      EXPECT_GE(pinned_bytes(), idle + memory.size());
      region.withdraw().wait();
      EXPECT_EQ(pinned_bytes(), idle);
    }
    rank.meet();
  });
}

TEST(OneSided, ACallerThatCannotLockCopiesAndAnOwnerThatCannotServes) {
  for (const int limited : {0, 1}) {
    run_ranks({}, [&](Rank& rank) {
      constexpr std::size_t size = 1'000'000;
      if (rank.index == limited) enforce_memlock_limit(1 << 20);
      const End end{rank};
      const Payload memory = Payload::blank(size + 1);
      Region region;
      const RemoteSpan key = share(end, memory, region);
      if (end.first) {
        put_and_get_back(end, key, size, Memory::heap);
        EXPECT_EQ(end.counter("ib.write_bytes"), limited == 0 ? size : 0);
        EXPECT_TRUE(limited != 0 || end.counter("ib.registrations") == 0);
      }
      end.sync();
    });
  }
}

}  // namespace
}  // namespace weft::test
