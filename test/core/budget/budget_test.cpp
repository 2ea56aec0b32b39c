// What the fast paths may cost, shown by counting instructions and not by timing.

#include <gtest/gtest.h>
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <numeric>
#include <random>
#include <weft/weft.hpp>

#include "test/core/budget/step_counter.hpp"
#include "test/support/ranks.hpp"

namespace weft::test {
namespace {

TEST(StepCounter, CountsInstructions) {
  const Steps steps = count_steps([] {
    asm volatile("nop; nop; xchg %%ax, %%ax; xchg %%rcx, %%rdx" ::: "rcx", "rdx");
  });
  EXPECT_EQ(steps.instructions, 4);
  EXPECT_EQ(steps.locked + steps.system_calls + steps.heap_calls, 0);
}

TEST(StepCounter, SeesEachThingThatIsForbidden) {
  static std::atomic<long> word;
  EXPECT_EQ(count_steps([] { ++word; }).locked, 1);
  EXPECT_EQ(count_steps([] { word = word.exchange(1) + 1; }).locked, 2);
  EXPECT_EQ(count_steps([] { std::atomic_thread_fence(std::memory_order_seq_cst); }).locked, 1);
  EXPECT_EQ(count_steps([] { asm volatile("mfence"); }).locked, 1);
  EXPECT_EQ(count_steps([] { ::getppid(); }).system_calls, 1);
  static int* volatile kept;
  EXPECT_GE(count_steps([] { kept = new int; }).heap_calls, 1);
  EXPECT_GE(count_steps([] { delete kept; }).heap_calls, 1);
}

struct NativeCalls {
  Context context;
  Worker worker{context};
  int other = 1 - context.rank();
  Endpoint peer = worker.peer(other);
  Request request;

  void send(const long& value) const { peer.send(one(value), Tag{1}).wait(); }
  void post(long& value) { request = worker.receive(one(value), Tag{1}, {.from = other}); }
  void wait() { request.wait(); }
};

struct MpiCalls {
  int other = 0;
  MPI_Request request = MPI_REQUEST_NULL;

  MpiCalls() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &other);
    other = 1 - other;
  }
  ~MpiCalls() { MPI_Finalize(); }

  void send(const long& value) const { MPI_Send(&value, 1, MPI_LONG, other, 1, MPI_COMM_WORLD); }
  void post(long& value) { MPI_Irecv(&value, 1, MPI_LONG, other, 1, MPI_COMM_WORLD, &request); }
  void wait() { MPI_Wait(&request, MPI_STATUS_IGNORE); }
};

struct Costs {
  Steps send;
  Steps post;
  Steps wait;
};

/// The ranks take turns to send `burst` messages of 8 bytes, each of which has arrived before its wait begins.
template <class Calls, class Measure>
Costs exchange(Rank& rank, Calls& calls, long messages, long burst, Measure measure) {
  Costs costs;
  for (long turn = 0; turn < 2 * messages / burst; ++turn) {
    const bool sends = turn % 2 == rank.index;
    for (long i = 0; i < burst; ++i) {
      long value = sends ? turn + i : -1;
      if (sends) costs.send += measure([&] { calls.send(value); });
      if (!sends) costs.post += measure([&] { calls.post(value); });
      rank.meet();
      if (!sends) costs.wait += measure([&] { calls.wait(); });
      rank.meet();
      EXPECT_EQ(value, turn + i);
    }
  }
  return costs;
}

template <class Calls>
void check_short_messages(const char* interface) {
  run_ranks({.environment = {"WEFT_TRANSPORTS=shm"}}, [&](Rank& rank) {
    const auto uncounted = [](auto call) {
      call();
      return Steps{};
    };
    Calls calls;
    exchange(rank, calls, 1, 1, uncounted);
    const ServicePause pause;
    exchange(rank, calls, 400, 200, uncounted);
    // A step takes microseconds, so only one rank counts.
    const auto counted = [&](auto call) { return rank.index == 0 ? count_steps(call) : uncounted(call); };
    for (const auto& [messages, burst] : {std::pair{170L, 170L}, std::pair{10L, 1L}}) {
      const auto [send, post, wait] = exchange(rank, calls, messages, burst, counted);
      const auto each = [count = static_cast<double>(messages)](const Steps& steps) {
        return static_cast<double>(steps.instructions) / count;
      };
      if (rank.index == 0)
        std::printf(
            "%s, %s: %.0f instructions per send, %.0f per receive (%.0f to post, %.0f to wait); "
            "%zu locked in %ld receives\n",
            interface, burst == 1 ? "ping-pong" : "one way", each(send), each(post) + each(wait), each(post),
            each(wait), wait.locked, messages);
      EXPECT_EQ(send.system_calls + post.system_calls + wait.system_calls, 0);
      EXPECT_EQ(send.heap_calls + post.heap_calls + wait.heap_calls, 0);
      EXPECT_EQ(send.locked + post.locked, 0);
      EXPECT_EQ(wait.locked, 0);
    }
    rank.meet();
  });
}

TEST(ShortMessage, MakesNoSystemCallHeapCallOrLockedInstruction) { check_short_messages<NativeCalls>("C++"); }

TEST(ShortMessage, MakesNoneThroughMpiEither) { check_short_messages<MpiCalls>("MPI"); }

/// Instructions per match, for messages to self that meet a queue of that depth in random order.
std::size_t cost_of_matching(std::size_t depth, bool receives_first, int source) {
  const Context context;
  const Worker worker{context};
  const ServicePause pause;
  std::vector<std::uint64_t> tags(depth);
  std::iota(tags.begin(), tags.end(), 0);
  std::vector<Request> requests;
  requests.reserve(2 * depth);
  const auto post = [&](bool receives, std::uint64_t tag) {
    requests.push_back(receives ? worker.receive({}, Tag{tag}, {.from = source}) : worker.peer(0).send({}, Tag{tag}));
    worker.progress();
  };
  for (const std::uint64_t tag : tags) post(receives_first, tag);
  // Matching the youngest passes over all the others. That is paid once for each, whatever the depth.
  post(!receives_first, depth - 1);
  std::shuffle(tags.begin(), tags.end() - 1, std::minstd_rand{1});
  constexpr std::size_t matches = 16;
  Steps steps;
  for (std::size_t i = 0; i < matches; ++i) steps += count_steps([&] { post(!receives_first, tags[i]); });
  EXPECT_TRUE(requests.at(receives_first ? tags[0] : depth + 1).test());
  return steps.instructions / matches;
}

TEST(Matching, CostsTheSameAtAnyDepth) {
  for (const bool receives_first : {true, false}) {
    for (const int source : {0, any_source}) {
      const std::size_t shallow = cost_of_matching(64, receives_first, source);
      const std::size_t deep = cost_of_matching(32'768, receives_first, source);
      std::printf("%s, from %d: %zu instructions at depth 64, and %zu at 32,768\n",
                  receives_first ? "posted" : "unexpected", source, shallow, deep);
      EXPECT_LT(deep, shallow * 5 / 4);
    }
  }
}

}  // namespace
}  // namespace weft::test
