#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "test/ib/fabric.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

TEST(Traffic, FewLoneSendsAreSignalled) {
  run_ends({}, [](End& end) {
    constexpr int trips = 160;
    for (int i = 0; i < trips; ++i) end.sync();
    EXPECT_GE(end.counter("ib.frames"), trips);
    EXPECT_GE(end.counter("ib.receive_completions"), trips);
    EXPECT_LE(end.counter("ib.send_completions"), trips / 8);
  });
}

TEST(Traffic, WaitingMessagesShareAPacket) {
  run_ranks({}, [](Rank& rank) {
    End end{rank};
    // They wait for the connection, which makes them a burst however slowly this runs.
    std::array<std::size_t, 200> numbers{};
    std::vector<Request> requests;
    if (end.first) rank.stop(1);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] = end.first ? i : 0;
      requests.push_back(end.first ? end.peer.send(one(numbers[i]), tag) : end.worker.receive(one(numbers[i]), tag));
    }
    if (end.first) rank.resume(1);
    wait_all(requests);
    for (std::size_t i = 0; i < numbers.size(); ++i) EXPECT_EQ(numbers[i], i);
    EXPECT_LE(end.counter("ib.posts"), 8U);
    EXPECT_LE(end.counter("ib.receive_completions"), 8U);
  });
}

TEST(Traffic, ALongMessageIsReadInPiecesThatTheDeviceAllows) {
  run_ends({}, [](End& end) {
    constexpr std::size_t size = (8 << 20) + 4099;
    end.transfer(size, Memory::shared, Memory::shared);
    EXPECT_LT(end.counter("ib.packet_bytes"), 1000U);
    EXPECT_EQ(end.counter("ib.read_bytes"), end.first ? 0 : size);
    EXPECT_EQ(end.counter("ib.reads"), end.first ? 0U : 2U);
  });
}

TEST(Traffic, AReceiverThatRanLowGetsMoreBuffers) {
  run_ends({}, [](End& end) {
    constexpr int messages = 240;
    const std::uint64_t before = end.counter("ib.receive_buffers");
    end.rank.meet();
    if (end.first) end.rank.stop(1);
    for (int i = 0; i < messages && end.first; ++i) {
      end.peer.send({}, tag).wait();
      end.worker.progress();
    }
    if (end.first) end.rank.resume(1);
    for (int i = 0; i < messages && !end.first; ++i) end.worker.receive({}, tag).wait();
    while (!end.first && end.counter("ib.receive_buffers") == before) end.worker.progress();
    // Every buffer is used, the new ones too.
    for (int i = 0; i < 2 * messages; ++i) end.transfer(8);
    EXPECT_EQ(end.counter("ib.receive_buffers") >= 2 * before, !end.first);
  });
}

// Together the stalled queue pairs would take more than the completion queue holds, and every send buffer.
TEST(Traffic, ManyStalledPeersOverflowNothingAndHoldUpNoOther) {
  constexpr int workers = 70;
  constexpr int messages = 90;
  run_ranks({.ranks = 3}, [](Rank& rank) {
    // Rank 1's workers then have few receive buffers.
    if (rank.index == 1) set_memlock_limit(64 << 10);
    End end{rank};
    if (rank.index == 2) {
      end.sync();
      rank.meet();
      const Payload payload = Payload::blank(30'000);
      end.worker.receive(payload, tag).wait();
      EXPECT_TRUE(payload.holds(1));
      end.sync();
      return rank.meet();
    }
    const auto sync_with_live_rank = [&] {
      end.worker.peer(2).send({}, Tag{0}).wait();
      end.worker.receive({}, Tag{0}, {.from = 2}).wait();
    };
    if (end.first) sync_with_live_rank();
    std::vector<Worker> many;
    std::vector<Request> requests;
    for (int index = 1; index <= workers; ++index) {
      if (!end.first) many.emplace_back(end.context, WorkerOptions{index});
      requests.push_back(end.first ? end.worker.peer(1, index).send({}, Tag{2}) : many.back().receive({}, Tag{2}));
    }
    wait_all(requests);
    rank.meet();
    const std::size_t pinned = pinned_bytes();
    if (end.first) {
      EXPECT_LT(pinned, 4U << 20) << "receive memory grows with the peers";
      rank.stop(1);
    }
    std::array<int, messages> numbers{};
    const Payload too_long_to_inline = Payload::blank(300);
    for (int i = 0; i < messages && end.first; ++i) {
      numbers[i] = i;
      for (int index = 1; index <= workers && i / 4 == 5; ++index)
        requests.push_back(end.worker.peer(1, index).send(too_long_to_inline, Tag{3}));
      for (int index = 1; index <= workers; ++index)
        requests.push_back(end.worker.peer(1, index).send(one(numbers[i]), tag));
      end.worker.progress();
    }
    if (end.first) {
      EXPECT_FALSE(test_all(requests));
      const Payload payload = Payload::filled(30'000, 1);
      end.worker.peer(2).send(payload, tag).wait();
      sync_with_live_rank();
      rank.resume(1);
    }
    rank.meet();
    wait_all(requests);
    for (const Worker& worker : many) {
      for (int i = 0; i < messages; ++i) {
        worker.receive(one(numbers[0]), tag).wait();
        EXPECT_EQ(numbers[0], i);
      }
    }
  });
}

TEST(Traffic, OneJobMixesSharedMemoryAndVerbsFromItsFirstMessages) {
  constexpr int ranks = 4;
  run_ranks({.ranks = ranks, .environment = {"WEFT_DELAY_SEED=7"}}, [](Rank& rank) {
    ::setenv("WEFT_TRANSPORTS", rank.index < 2 ? "" : "ib,tcp", 1);
    End end{rank};
    rank.meet();
    for (const std::size_t size : {8, 20'000, 300'000}) {
      const Payload mine = Payload::filled(size, rank.index + size);
      std::vector<Request> sends;
      for (int step = 1; step < ranks; ++step)
        sends.push_back(end.worker.peer((rank.index + step) % ranks).send(mine, Tag{size}));
      for (int step = 1; step < ranks; ++step) {
        const Payload theirs = Payload::blank(size);
        const int source = end.worker.receive(theirs, Tag{size}).wait().source;
        EXPECT_TRUE(theirs.holds(source + size));
        EXPECT_EQ(end.worker.peer(source).transport(), rank.index < 2 && source < 2 ? "shm" : "ib");
      }
      wait_all(sends);
    }
  });
}

bool has_verbs_descriptor() {
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
    if (std::filesystem::read_symlink(entry).string().find("infiniband") != std::string::npos) return true;
  }
  return false;
}

TEST(Traffic, AForkedChildKeepsNoDescriptorAndHarmsNoTransfer) {
  run_ends({}, [](End& end) {
    const Payload payload = end.first ? Payload::filled(300'000, 1) : Payload::blank(300'000);
    Request request = end.first ? end.peer.send(payload, tag) : Request{};
    EXPECT_TRUE(has_verbs_descriptor());
    const pid_t child = ::fork();
    if (child == 0) ::_exit(has_verbs_descriptor() || (end.first && !payload.holds(1)) ? 1 : 0);
    int status = -1;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    end.rank.meet();
    (end.first ? std::move(request) : end.worker.receive(payload, tag)).wait();
    EXPECT_TRUE(payload.holds(1));
  });
}

TEST(Devices, AWrongNameListsTheRealOnes) {
  EXPECT_THAT(shell("! WEFT_IB_DEVICE=mlx5_0 weft-info 2>&1"),
              HasSubstr("\"mlx5_0\", which is not an RDMA device; this host has rxe0, rxe1"));
}

TEST(Devices, TheSettingChoosesThePortAndTheGid) {
  const auto described = [](const std::string& setting) {
    Settings settings;
    settings.ib_device = setting;
    for (const Capability& one : Context{settings}.capabilities()) {
      if (one.name == "ib") return one.reason;
    }
    return std::string{};
  };
  run_ranks({.ranks = 1}, [&](Rank&) {
    ::unsetenv("PMI_FD");
    EXPECT_THAT(described(""), HasSubstr("on rxe0:1 (RoCE"));
    EXPECT_THAT(described("RXE1:1:1"), HasSubstr("on rxe1:1 (RoCE"));
    EXPECT_THAT(described("rxe1:2"), HasSubstr("rxe1: it has no port 2"));
    EXPECT_THAT(described("rxe1:1:9"), HasSubstr("rxe1:1: it has no GID 9"));
  });
}

TEST(Devices, ALibraryThatIsTooOldIsNotPassedOverInSilence) {
  // Under that name, the C library is one that loads and lacks the functions.
  const std::string errors = shell(
      "export LD_LIBRARY_PATH=$(mktemp -d) WEFT_TRANSPORTS=ib,tcp\n"
      "ln -s $(grep -om 1 '/.*/libc[.]so[.]6' /proc/self/maps) $LD_LIBRARY_PATH/libibverbs.so.1\n"
      "mpiexec -n 2 split_first 2>&1");
  EXPECT_THAT(errors, HasSubstr("cannot use verbs to reach its peers: a library is too old"));
}

TEST(Devices, AJobOnOneHostLoadsNoLibrary) {
  run_ranks({.environment = {"WEFT_TRANSPORTS="}}, [](Rank& rank) {
    End end{rank};
    end.transfer(1 << 20);
    EXPECT_THAT(shell("cat /proc/" + std::to_string(::getpid()) + "/maps"),
                AllOf(HasSubstr("libweft"), Not(HasSubstr("libibverbs")), Not(HasSubstr("libhwloc"))));
  });
}

}  // namespace
}  // namespace weft::test
