// What a short message costs, by counting: emulated time says little about an adapter. The instructions are those of
// user space, so they include Soft-RoCE's provider and not its kernel driver.

#include <array>
#include <cstdio>

#include "test/core/budget/step_counter.hpp"
#include "test/ib/fabric.hpp"

namespace weft::test {
namespace {

struct Costs {
  Steps steps;
  std::uint64_t posts = 0;
  std::uint64_t completions = 0;

  template <class Call>
  void add(const End& end, Call call) {
    const auto all_completions = [&] {
      return end.counter("ib.send_completions") + end.counter("ib.receive_completions");
    };
    posts -= end.counter("ib.posts");
    completions -= all_completions();
    steps += count_steps(call);
    posts += end.counter("ib.posts");
    completions += all_completions();
  }

  void report(const char* what, std::size_t messages) const {
    const auto each = [&](std::uint64_t total) { return static_cast<double>(total) / static_cast<double>(messages); };
    std::printf("%s: %.3f posts, %.3f completions, %.0f instructions, %.2f of them locked, for each message\n", what,
                each(posts), each(completions), each(steps.instructions), each(steps.locked));
    EXPECT_EQ(steps.heap_calls, 0U);
    // Soft-RoCE's doorbell is a system call.
    EXPECT_EQ(steps.system_calls, posts);
  }
};

/// Gives the worker to this thread alone, and the sender all the credit that it will need.
void warm_up(const End& end) {
  std::vector<Request> requests;
  for (int i = 0; i < 1000; ++i) {
    requests.push_back(end.peer.send({}, tag));
    if (i == 500) end.worker.progress();
  }
  for (int i = 0; i < 1000; ++i) requests.push_back(end.worker.receive({}, tag));
  wait_all(requests);
  for (int i = 0; i < 100; ++i) end.sync();
  for (int i = 0; i < 5000; ++i) end.worker.progress();
  end.rank.meet();
}

TEST(Cost, ALoneMessageIsOnePost) {
  run_ends({}, [](End& end) {
    constexpr std::size_t messages = 4;
    const ServicePause pause;
    warm_up(end);
    Costs costs;
    for (std::size_t i = 0, value = 0; i < messages; ++i) {
      Request request;
      if (!end.first) costs.add(end, [&] { request = end.worker.receive(one(value), tag, {.from = end.peer}); });
      end.worker.progress();
      end.rank.meet();
      if (end.first) costs.add(end, [&] { end.peer.send(one(i), tag).wait(); });
      end.rank.meet();
      if (!end.first) costs.add(end, [&] { request.wait(); });
      EXPECT_EQ(value, end.first ? 0 : i);
      end.rank.meet();
    }
    costs.report(end.first ? "sending alone" : "receiving alone", messages);
    EXPECT_LE(costs.posts, end.first ? messages : 1);
  });
}

TEST(Cost, ABurstIsOnePost) {
  run_ends({}, [](End& end) {
    const ServicePause pause;
    warm_up(end);
    std::array<std::size_t, 64> values{};
    std::array<Request, values.size()> requests;
    Costs costs;
    const auto burst = [&] {
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (end.first) values[i] = i;
        requests[i] = end.first ? end.peer.send(one(values[i]), tag) : end.worker.receive(one(values[i]), tag);
      }
      wait_all(requests);
    };
    // Stepping is too slow to pass for a burst, so one is under way before it starts.
    Request opener;
    while (end.first && opener.done()) opener = end.peer.send({}, Tag{2});
    opener.cancel();
    end.rank.meet();
    while (!end.first && end.worker.try_claim(Tag{2})) {
    }
    end.rank.meet();
    if (end.first) costs.add(end, burst);
    end.rank.meet();
    if (!end.first) costs.add(end, burst);
    end.rank.meet();
    for (std::size_t i = 0; i < values.size(); ++i) EXPECT_EQ(values[i], i);
    costs.report(end.first ? "sending a burst" : "receiving a burst", values.size());
    EXPECT_LE(costs.posts, 1U);
  });
}

}  // namespace
}  // namespace weft::test
