#include "shm/arena.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <thread>

#include "test/support/payload.hpp"
#include "test/support/ranks.hpp"

namespace weft::test {
namespace {

/// A forked process starts with an arena of its own, which is empty.
void with_fresh_arena(const std::function<void()>& body) {
  run_ranks({.ranks = 1}, [&](Rank&) { body(); });
}

TEST(Arena, AllocationsAreAlignedAndNeverOverlap) {
  with_fresh_arena([] {
    std::vector<std::jthread> threads(3);
    for (unsigned thread = 0; thread < 3; ++thread) {
      threads[thread] = std::jthread{[thread] {
        std::mt19937 random{thread};
        std::array<std::optional<Payload>, 40> slots;
        for (int step = 0; step < 2000; ++step) {
          const std::size_t slot = random() % slots.size();
          EXPECT_TRUE(!slots.at(slot) || slots.at(slot)->holds((3 * slot) + thread));
          slots.at(slot) = Payload::filled(random() % (1U << random() % 17), (3 * slot) + thread, {Memory::shared});
          EXPECT_EQ(reinterpret_cast<std::uintptr_t>(slots.at(slot)->data()) % 64, 0);
        }
      }};
    }
  });
}

TEST(Arena, FreedNeighboursMerge) {
  with_fresh_arena([] {
    std::vector<void*> blocks(200);
    for (void*& block : blocks) block = allocate(1000);
    void* const start = blocks.front();
    std::ranges::shuffle(blocks, std::mt19937{1});
    for (void* block : blocks) deallocate(block);
    EXPECT_EQ(allocate(1 << 20), start);
  });
}

TEST(Arena, ReservesPagesAtOnceAndReturnsThemWhenMuchIsFree) {
  with_fresh_arena([] {
    const auto reserved_bytes = [] {
      struct stat facts{};
      ::fstat(shm::Arena::instance().file().get(), &facts);
      return facts.st_blocks * 512;
    };
    void* const large = allocate((80 << 20) + 100);
    const auto neighbour = Payload::filled(5000, 1, {Memory::shared});
    EXPECT_GE(reserved_bytes(), 80 << 20);
    deallocate(large);
    EXPECT_LT(reserved_bytes(), 5 << 20);
    EXPECT_TRUE(neighbour.holds(1));
  });
}

TEST(Arena, RefusesWhatIsNotItsOwnOrTooLarge) {
  with_fresh_arena([] {
    auto* const memory = static_cast<char*>(allocate(200));
    int local = 0;
    deallocate(nullptr);
    EXPECT_NE(allocate(0), allocate(0));
    EXPECT_TRUE(throws(Errc::invalid_argument, "not from", [&] { deallocate(&local); }));
    EXPECT_TRUE(throws(Errc::invalid_argument, "not from", [&] { deallocate(memory + 64); }));
    deallocate(memory);
    EXPECT_TRUE(throws(Errc::invalid_argument, "freed already", [&] { deallocate(memory); }));
    EXPECT_THROW(static_cast<void>(allocate(SIZE_MAX)), std::bad_alloc);
    EXPECT_THROW(static_cast<void>(Allocator<double>{}.allocate(SIZE_MAX / 4)), std::bad_alloc);
  });
}

TEST(Arena, ALimitOnFileSizeIsAnErrorAndNoSignal) {
  with_fresh_arena([] {
    const rlimit limit{8 << 20, 8 << 20};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    const auto fits = Payload::filled(6 << 20, 1, {Memory::shared});
    EXPECT_THROW(static_cast<void>(allocate(6 << 20)), std::bad_alloc);
  });
}

TEST(Arena, AForkedChildThatFreesItsParentsMemoryKeepsItsOwn) {
  with_fresh_arena([] {
    void* const parents = allocate(1000);
    const pid_t child = ::fork();
    if (child == 0) {
      const void* const own = allocate(1000);
      deallocate(parents);
      ::_exit(allocate(1000) == own ? 1 : 0);
    }
    int status = -1;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  });
}

}  // namespace
}  // namespace weft::test
