#include "core/thread/gate.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <thread>
#include <vector>

#include "test/support/ranks.hpp"

namespace weft::detail {
namespace {

class GateTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!Membarrier::enable().process) GTEST_SKIP() << "membarrier is denied";
  }

  /// Returns whether it entered by bias.
  bool pass() {
    ThreadRecord* biased = gate.try_enter();
    if (!biased) gate.lock(ThreadRecord::current());
    count();
    if (biased) Gate::leave(*biased);
    if (!biased) gate.unlock(true);
    return biased != nullptr;
  }

  /// Slow enough that two threads inside at once lose a count.
  void count() {
    const long before = counter;
    cpu_relax();
    counter = before + 1;
  }

  Gate gate{true};
  volatile long counter = 0;
};

TEST_F(GateTest, ALoneThreadGetsTheBiasUnlessThatIsForbidden) {
  EXPECT_FALSE(pass());
  EXPECT_TRUE(pass());

  Gate plain{false};
  plain.lock(ThreadRecord::current());
  plain.unlock(true);
  EXPECT_EQ(plain.try_enter(), nullptr);
}

TEST_F(GateTest, ExcludesWhileOwnersAreEvictedAndVisited) {
  std::atomic<long> passes{0};
  std::atomic<int> owners_left{3};
  const auto own_repeatedly = [&] {
    long mine = 0;
    for (int round = 0; round < 40; ++round) {
      for (int biased = 0; biased < 200; ++mine) biased += pass();
      if (round % 4 == 0) gate.disown(ThreadRecord::current());
      std::this_thread::yield();
    }
    passes += mine;
    --owners_left;
  };
  std::vector<std::jthread> threads(3);
  for (auto& thread : threads) thread = std::jthread{own_repeatedly};
  for (; owners_left != 0; std::this_thread::sleep_for(std::chrono::microseconds{50})) {
    if (!gate.try_visit()) continue;
    count();
    ++passes;
    gate.unlock(false);
  }
  threads.clear();
  EXPECT_EQ(long{counter}, passes);
}

TEST_F(GateTest, AnEvictorSleepsUntilTheOwnerLeaves) {
  pass();
  ThreadRecord* me = gate.try_enter();
  ASSERT_NE(me, nullptr);
  std::atomic<pid_t> evictor{0};
  std::jthread thread{[&] {
    evictor = ::gettid();
    pass();
  }};
  test::await([&] { return me->evictors != 0 && test::thread_state(::getpid(), evictor) == 'S'; });
  EXPECT_EQ(long{counter}, 1);
  Gate::leave(*me);
  thread.join();
  EXPECT_EQ(long{counter}, 2);
  EXPECT_FALSE(pass());
}

TEST_F(GateTest, AVisitorNeitherWaitsNorCountsAsSharing) {
  const auto visit = [&] {
    bool entered = false;
    std::jthread{[&] {
      if ((entered = gate.try_visit())) gate.unlock(false);
    }}.join();
    return entered;
  };
  for (int round = 0; round < 20; ++round) {
    pass();
    ThreadRecord* me = gate.try_enter();
    ASSERT_NE(me, nullptr);
    EXPECT_FALSE(visit());
    Gate::leave(*me);
    EXPECT_TRUE(pass());
    EXPECT_TRUE(visit());
  }
}

TEST_F(GateTest, SharingSettlesOnTheLockAndSolitudeWinsTheBiasBack) {
  int biased = 0;
  pass();
  for (int round = 0; round < 30; ++round) {
    std::jthread{[&] { pass(); }}.join();
    biased = 0;
    for (int i = 0; i < 100; ++i) biased += pass();
  }
  EXPECT_EQ(biased, 0);
  for (int i = 0; i < 10'000; ++i) pass();
  EXPECT_TRUE(pass());
}

TEST_F(GateTest, OwnersMayEndAndTheirRecordsAreUsedAgain) {
  const ThreadRecord* first = nullptr;
  ThreadRecord::current();
  for (int round = 0; round < 20; ++round) {
    std::jthread{[&] {
      while (!pass()) {
      }
      if (!first) first = &ThreadRecord::current();
      EXPECT_EQ(&ThreadRecord::current(), first);
    }}.join();
    EXPECT_FALSE(pass());
  }
}

}  // namespace
}  // namespace weft::detail
