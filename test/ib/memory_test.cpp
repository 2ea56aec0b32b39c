#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "test/ib/fabric.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

constexpr std::size_t read_size = 300'000;

TEST(Memory, TheAllocatorsIsRegisteredOnceAndUntilItIsFreed) {
  run_ends({}, [](End& end) {
    const std::size_t idle = pinned_bytes();
    for (std::uint64_t round = 1; round <= 2; ++round) {
      {
        const Payload::Place place{Memory::shared};
        Payload payload = end.first ? Payload::filled(read_size, round, place) : Payload::blank(read_size, place);
        for (int i = 0; i < 3; ++i) {
          if (!end.first) payload.clear();
          (end.first ? end.peer.send(payload, tag) : end.worker.receive(payload, tag)).wait();
          EXPECT_TRUE(payload.holds(round));
        }
        EXPECT_EQ(end.counter("ib.registrations"), round);
        EXPECT_GE(pinned_bytes(), idle + read_size);
      }
      EXPECT_EQ(pinned_bytes(), idle);
      // Freeing this much returns the free pages to the kernel, so the next round has others at the same address.
      deallocate(allocate(65 << 20));
    }
    EXPECT_EQ(end.counter("ib.read_bytes"), end.first ? 0 : 6 * read_size);
  });
}

TEST(Memory, OtherMemoryIsRegisteredOnlyWhileInTransfer) {
  run_ends({}, [](End& end) {
    constexpr std::size_t size = (2 << 20) + 1;
    const std::size_t idle = pinned_bytes();
    void* address = nullptr;
    for (const char letter : {'a', 'b'}) {
      address =
          ::mmap(address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
      const std::span bytes{static_cast<char*>(address), size};
      if (end.first) {
        std::memset(address, letter, size);
        ::mprotect(address, size, PROT_READ);
      }
      (end.first ? end.peer.send(bytes, tag) : end.worker.receive(bytes, tag)).wait();
      EXPECT_EQ(std::string_view(bytes.data(), size).find_first_not_of(letter), std::string_view::npos);
      EXPECT_EQ(pinned_bytes(), idle);
    }
    EXPECT_EQ(end.counter("ib.read_bytes"), end.first ? 0 : 2 * size);
    EXPECT_EQ(end.counter("ib.registrations"), end.first ? 2U : 6U);
  });
}

TEST(Memory, OnlySoMuchIsLockedForSendsThatNobodyHasReceived) {
  run_ends({}, [](End& end) {
    // Root may exceed the limit, so only Weft keeps to a quarter of it.
    set_memlock_limit(4 * 5 * read_size / 2);
    const std::size_t idle = pinned_bytes();
    Payload payload = end.first ? Payload::filled(read_size, 1) : Payload::blank(read_size);
    for (std::size_t round = 1; round <= 2; ++round) {
      std::vector<Request> sends;
      while (end.first && sends.size() < 4) sends.push_back(end.peer.send(payload, tag));
      end.sync();
      EXPECT_LT(pinned_bytes(), idle + (3 * read_size));
      end.rank.meet();
      for (int i = 0; i < 4 && !end.first; ++i) {
        payload.clear();
        end.worker.receive(payload, tag).wait();
        EXPECT_TRUE(payload.holds(1));
      }
      wait_all(sends);
      EXPECT_EQ(end.counter("ib.read_bytes"), end.first ? 0 : round * 2 * read_size);
    }
  });
}

TEST(Memory, WhatCannotBeLockedIsCopied) {
  for (const int limited : {0, 1}) {
    run_ranks({}, [&](Rank& rank) {
      if (rank.index == limited) enforce_memlock_limit(1 << 20);
      End end{rank};
      end.connect();
      end.transfer(1'100'000);
      end.transfer(1'100'000, Memory::shared, Memory::shared);
      EXPECT_EQ(end.counter("ib.read_bytes"), 0U);
    });
  }
}

TEST(Memory, TheFirstWorkersLeaveEnoughOfALimitToTheRest) {
  constexpr int workers = 8;
  run_ranks({}, [](Rank& rank) {
    enforce_memlock_limit(workers << 20);
    End end{rank};
    end.connect();
    std::vector<Worker> more;
    for (int index = 1; index < workers; ++index) {
      const Worker& worker = more.emplace_back(end.context, WorkerOptions{index});
      const Endpoint peer = worker.peer(end.other, index);
      Request sent = peer.send({}, tag);
      worker.receive({}, tag, {.from = end.other}).wait();
      sent.wait();
      EXPECT_EQ(peer.transport(), "ib");
    }
  });
}

TEST(Memory, TooLowALimitShowsAmongTheCapabilities) {
  run_ranks({.ranks = 1}, [](Rank&) {
    ::unsetenv("PMI_FD");
    enforce_memlock_limit(64 << 10);
    const auto capabilities = Context{}.capabilities();
    const auto ib = std::ranges::find(capabilities, "ib", &Capability::name);
    ASSERT_NE(ib, capabilities.end());
    EXPECT_FALSE(ib->used);
    EXPECT_THAT(ib->reason, HasSubstr("RLIMIT_MEMLOCK (ulimit -l) is 64 KiB"));
  });
}

TEST(Memory, TooLowALimitIsNamedWithTheOneNeeded) {
  const std::string errors = errors_of({.environment = {"WEFT_TRANSPORTS=ib,tcp"}}, [](Rank& rank) {
    enforce_memlock_limit(64 << 10);
    End end{rank};
    end.transfer(read_size);
    EXPECT_EQ(end.peer.transport(), "tcp");
  });
  EXPECT_THAT(errors, HasSubstr("RLIMIT_MEMLOCK (ulimit -l) is 64 KiB, and verbs needs 1024 KiB for each worker"));
  EXPECT_EQ(std::ranges::count(errors, '\n'), 1) << errors;
}

}  // namespace
}  // namespace weft::test
