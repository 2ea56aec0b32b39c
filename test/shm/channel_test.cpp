#include <gtest/gtest.h>
#include <seccomp.h>

#include <algorithm>
#include <deque>
#include <random>

#include "test/support/cluster.hpp"
#include "test/support/payload.hpp"
#include "test/support/ranks.hpp"

namespace weft::test {
namespace {

TEST(Channel, BatonAndRingKeepOneOrderInBothDirections) {
  run_cluster(2, {}, [](const Context& context) {
    const Worker worker{context};
    std::minstd_rand random(context.rank() + 1);
    constexpr std::uint64_t count = 20'000;
    std::array<std::uint64_t, 200> out{};
    std::array<std::uint64_t, 200> in{};
    Request receive = worker.receive(in, any_tag);
    for (std::uint64_t sent = 0, received = 0; sent < count || received < count;) {
      if (sent < count && sent <= received + (random() % 6)) {
        const std::size_t words = 1 + (random() % (random() % 8 == 0 ? out.size() : 7));
        out.at(words - 1) = sent;
        worker.peer(1 - context.rank()).send(std::span{out}.first(words), Tag{sent++}).wait();
      } else if (received < count && (sent > received || receive.test())) {
        const Envelope envelope = receive.wait();
        ASSERT_EQ(envelope.tag.value, received);
        ASSERT_EQ(in.at((envelope.size / 8) - 1), received++);
        receive = worker.receive(in, any_tag);
      }
    }
  });
}

TEST(Channel, MoreChannelsThanBellBitsAreAllHeard) {
  constexpr int senders = 70;
  const Context context;
  const Worker hub{context};
  std::deque<Worker> spokes;
  while (spokes.size() < senders) spokes.emplace_back(context);
  // Enough for channels to go hot, and to be parked again.
  for (const std::size_t burst : {1, 60, 1}) {
    for (const Worker& spoke : spokes) {
      for (std::size_t i = 0; i < burst; ++i) spoke.peer(0, 0).send({}, Tag{i}).detach();
      for (std::size_t i = 0; i < burst; ++i) ASSERT_EQ(hub.receive({}, Tag{i}).wait().worker, spoke.worker_index());
    }
  }
}

TEST(Channel, StoppedReadersThatHoldTheWholePoolHoldUpNobodyElse) {
  constexpr int ranks = 6;
  run_ranks({.ranks = ranks, .environment = {"WEFT_TRANSPORTS=shm"}}, [](Rank& rank) {
    constexpr std::size_t count = 100;
    constexpr std::size_t size = 16 << 10;
    const Context context;
    const Worker worker{context};
    std::deque<Payload> buffers;
    while (buffers.size() < count) buffers.push_back(Payload::filled(size, buffers.size()));
    std::vector<Request> sends;
    const auto send_all = [&](int to) {
      for (const Payload& data : buffers) sends.push_back(worker.peer(to).send(data, Tag{1}));
    };
    // The first round is unexpected, and so earns the credit to fill the pool in the second.
    for (const bool stopped : {false, true}) {
      for (int to = 1; rank.index == 0 && to < ranks; ++to) {
        if (stopped && to != ranks - 1) rank.stop(to);
        send_all(to);
      }
      if (rank.index == 0 && stopped) worker.receive({}, Tag{2}, {.from = ranks - 1}).wait();
      for (int to = 1; rank.index == 0 && stopped && to < ranks; ++to) rank.resume(to);
      wait_all(sends);
      if (!stopped) rank.meet();
      for (std::size_t i = 0; rank.index != 0 && i < count; ++i) {
        buffers[i].clear();
        worker.receive(buffers[i], Tag{1}).wait();
        EXPECT_TRUE(buffers[i].holds(i));
      }
      if (rank.index == ranks - 1 && stopped) worker.peer(0).send({}, Tag{2}).wait();
      rank.meet();
    }
  });
}

/// Makes the kernel refuse these system calls to all threads of this process, as a container's profile does.
void deny(const std::vector<const char*>& calls) {
  const std::unique_ptr<void, void (*)(scmp_filter_ctx)> filter{seccomp_init(SCMP_ACT_ALLOW), seccomp_release};
  seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_TSYNC, 1);
  for (const char* call : calls)
    ASSERT_EQ(seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(call), 0), 0);
  ASSERT_EQ(seccomp_load(filter.get()), 0);
}

Capability capability(const Context& context, std::string_view name) {
  const auto all = context.capabilities();
  return all.at(std::ranges::find(all, name, &Capability::name) - all.begin());
}

/// Dense short messages, sleeps, and large messages between each kind of memory, each way in turn.
void converse(Rank& rank, const Worker& worker) {
  const Endpoint peer = worker.peer(1 - rank.index);
  for (int round = 0; round < 16; ++round) {
    for (int i = 0; i < 100; ++i) {
      peer.send({}, Tag{1}).wait();
      worker.receive({}, Tag{1}).wait();
    }
    const bool sends = round % 2 == rank.index;
    const Memory memory = round & (sends ? 2 : 4) ? Memory::shared : Memory::heap;
    const auto data = sends ? Payload::filled(3'000'001, round, {memory}) : Payload::blank(3'000'001, {memory});
    rank.meet();
    if (sends && round >= 8) rank.await_sleep_of(1 - rank.index);
    (sends ? peer.send(data, Tag{2}) : worker.receive(data, Tag{2})).wait();
    EXPECT_TRUE(data.holds(round));
  }
  EXPECT_EQ(peer.transport(), "shm");
}

/// The calls are denied to rank 0, or to both. Either way it must work, and without a word.
void run_denied(const std::vector<const char*>& calls, std::string_view lost) {
  testing::internal::CaptureStderr();
  for (const int denied_ranks : {1, 2}) {
    run_ranks({}, [&](Rank& rank) {
      if (rank.index < denied_ranks) deny(calls);
      const Context context;
      converse(rank, Worker{context});
      if (rank.index >= denied_ranks || lost.empty()) return;
      EXPECT_FALSE(capability(context, lost).used);
      EXPECT_NE(capability(context, lost).reason.find("not permitted"), std::string::npos);
    });
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Denied, CrossMemoryAttach) { run_denied({"process_vm_readv", "process_vm_writev"}, "cross-memory attach"); }

TEST(Denied, OnlyWritingToAPeer) { run_denied({"process_vm_writev"}, ""); }

TEST(Denied, Membarrier) { run_denied({"membarrier"}, "membarrier"); }

TEST(Denied, CrossMemoryAttachAfterItHadWorked) {
  run_ranks({}, [](Rank& rank) {
    const Context context;
    const Worker worker{context};
    converse(rank, worker);
    deny({"process_vm_readv", "process_vm_writev"});
    converse(rank, worker);
  });
}

TEST(Denied, SharedMemoryItselfIsAnErrorThatSaysWhy) {
  for (const char* call : {"memfd_create", "fallocate"}) {
    run_ranks({.environment = {"WEFT_TRANSPORTS=shm"}}, [&](Rank& rank) {
      if (rank.index == 1) deny({call});
      const Context context;
      const Worker worker{context};
      EXPECT_TRUE(throws(Errc::unreachable, "shared memory", [&] { worker.probe(Tag{1}, {.from = 1 - rank.index}); }));
      EXPECT_TRUE(rank.index == 0 || [] {
        try {
          return allocate(1) == nullptr;
        } catch (const std::bad_alloc&) {
          return true;
        }
      }());
      rank.meet();
    });
  }
}

}  // namespace
}  // namespace weft::test
