// No operation makes a heap call once warm, however it is finished. These loops wait for a peer, which is too long to
// step through, so this file stands in front of the C library's allocator.

#include <gtest/gtest.h>

#include <cstdlib>
#include <thread>
#include <weft/weft.hpp>

#include "test/support/ranks.hpp"

namespace {
thread_local std::size_t allocations = 0;
}

#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

void* malloc(std::size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(std::size_t count, std::size_t size) noexcept { return ++allocations, __libc_calloc(count, size); }
void* realloc(void* old, std::size_t size) noexcept { return ++allocations, __libc_realloc(old, size); }
void* aligned_alloc(std::size_t unit, std::size_t size) noexcept { return ++allocations, __libc_memalign(unit, size); }
}
#pragma GCC visibility pop

namespace weft::test {
namespace {

using namespace std::chrono_literals;

constexpr Handler note{1};
constexpr Handler echo{2};
constexpr int rounds = 40;
constexpr int warm_depth = 16;

std::size_t allocations_in(const auto& call) {
  const std::size_t before = allocations;
  call();
  return allocations - before;
}

TEST(HeapCount, SeesTheLibrarysOwnCalls) {
  run_ranks({.ranks = 1}, [](Rank&) {
    const Context context;
    const Worker worker{context};
    EXPECT_GT(allocations_in([&] { EXPECT_FALSE(worker.counters().empty()); }), 0);
  });
}

void progress_until(Worker& worker, const auto& condition) {
  while (!condition())
    if (!worker.progress()) std::this_thread::yield();
}

// Its message may reach a rank that is still counting, and so has the size for which that rank's stock is warm.
void meet(Worker& worker) {
  std::uint64_t word = 0;
  worker.peer(1 - worker.rank()).send(one(word), Tag{3}).wait();
  worker.receive(one(word), Tag{3}).wait();
}

Task<> await_it(auto pending) { co_await pending; }

/// Both ranks post the same, and serve each other until both have finished. `answer` keeps either from running
/// ahead of the other.
void expect_no_allocation(const char* name, Worker& worker, auto post, auto answer) {
  const auto by_callbacks = [&](int count) {
    int left = count;
    for (int i = 0; i < count; ++i)
      post().then([&](const auto& result) {
        EXPECT_TRUE(result);
        --left;
      });
    for (int i = 0; i < count; ++i) answer();
    progress_until(worker, [&] { return left == 0; });
  };
  const auto in_each_style = [&] {
    auto waited = post();
    answer();
    waited.wait();
    by_callbacks(1);
    auto awaited = post();
    answer();
    worker.run(await_it(std::move(awaited)));
  };
  // How much is under way at once depends on timing, so the warm-up goes deeper than the rounds can.
  by_callbacks(warm_depth);
  in_each_style();
  meet(worker);
  const std::size_t count = allocations_in([&] {
    for (int round = 0; round < rounds; ++round) in_each_style();
  });
  EXPECT_EQ(count, 0) << name;
  meet(worker);
}

TEST(WarmOperation, MakesNoHeapCallInAnyStyle) {
  run_ranks({.environment = {"WEFT_TRANSPORTS=shm"}}, [](Rank& rank) {
    const Context context;
    Worker worker{context};
    const Endpoint peer = worker.peer(1 - rank.index);
    int notes_due = 0;
    worker.on(note, [&](ActiveMessage&) { --notes_due; });
    const auto await_note = [&] {
      ++notes_due;
      progress_until(worker, [&] { return notes_due <= 0; });
    };
    worker.on(echo, [](ActiveMessage& message) { message.reply(message.payload()); });
    const std::uint64_t out = 1;
    std::uint64_t in = 0;
    const auto send = [&] { return peer.send(one(out), Tag{1}); };
    const auto receive = [&] { return worker.receive(one(in), Tag{1}); };
    const auto check = [&](const char* name, auto post) { expect_no_allocation(name, worker, post, [] {}); };

    // Messages that nobody expects yet, and a sleep.
    for (int i = 0; i < warm_depth; ++i) send().wait();
    meet(worker);
    worker.after(5ms).wait();
    for (int i = 0; i < warm_depth; ++i) receive().wait();

    expect_no_allocation("send", worker, send, [&] { receive().wait(); });
    expect_no_allocation("receive", worker, receive, [&] { send().wait(); });
    expect_no_allocation("invoke", worker, [&] { return peer.invoke(note, one(out), one(out)); }, await_note);
    check("call", [&] { return peer.call(echo, {}, one(out), one(in)); });
    check("timer", [&] { return worker.after(0ms); });

    std::vector<std::uint64_t, Allocator<std::uint64_t>> mapped(1);
    std::uint64_t served = 0;
    for (std::uint64_t* word : {mapped.data(), &served}) {
      SCOPED_TRACE(word == &served ? "served" : "mapped");
      const Region region = worker.expose(one(*word));
      const RemoteSpan mine = region.key();
      RemoteSpan key;
      peer.send(one(mine), Tag{2}).wait();
      worker.receive(one(key), Tag{2}).wait();
      check("get", [&] { return peer.get(one(in), key); });
      expect_no_allocation("put", worker, [&] { return peer.put(one(out), key); }, [&] { peer.flush().wait(); });
      check("flush", [&] { return peer.flush(); });
      check("fetch_add", [&] { return peer.fetch_add(key, 1); });
      check("swap", [&] { return peer.swap(key, 1); });
      check("compare_swap", [&] { return peer.compare_swap(key, 1, 2); });
    }
  });
}

}  // namespace
}  // namespace weft::test
