#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <deque>
#include <random>
#include <thread>

#include "test/support/cluster.hpp"
#include "test/support/payload.hpp"
#include "test/support/ranks.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

/// Every test runs with waits that spin first, with waits that sleep at once, and with no biased gate or hot ring.
class Threads : public testing::TestWithParam<std::string_view> {
 protected:
  static void run(int ranks, const std::function<void(const Context&)>& body) {
    Settings settings = Settings::from_environment();
    if (GetParam() == "no_spin") settings.spin_us = 0;
    settings.membarrier = GetParam() != "no_membarrier";
    run_cluster(ranks, settings, body);
  }
};

INSTANTIATE_TEST_SUITE_P(With, Threads, testing::Values("defaults", "no_spin", "no_membarrier"),
                         [](const auto& variant) { return std::string{variant.param}; });

void on_threads(unsigned count, const std::function<void(unsigned)>& body) {
  std::vector<std::jthread> threads(count);
  for (unsigned i = 0; i < count; ++i) threads[i] = std::jthread{body, i};
}

/// A thread that has started, and gone to sleep in `body`.
std::jthread asleep_in(const std::function<void()>& body) {
  std::atomic<pid_t> id{0};
  std::jthread thread{[&id, body] {
    id = ::gettid();
    body();
  }};
  await([&] { return id != 0 && thread_state(::getpid(), id) == 'S'; });
  return thread;
}

void finish_somehow(Request& request, std::size_t way) {
  while (way % 4 == 0 && !request.test()) {
  }
  while (way % 4 == 1 && !request.wait_for(30us)) {
  }
  if (way % 4 == 2) static_cast<void>(wait_any({&request, 1}));
  request.wait();
}

TEST_P(Threads, OnOneWorkerEachGetTheirOwnMessagesHoweverTheyWait) {
  run(2, [](const Context& context) {
    const Worker worker{context};
    on_threads(4, [&](unsigned thread) {
      std::minstd_rand random{thread + 1};
      for (std::size_t i = 0; i < 250; ++i) {
        const std::size_t size = random() % (i % 25 == 0 ? 400'000 : i % 5 == 0 ? 20'000 : 100);
        const auto data = Payload::filled(size, i);
        const auto buffer = Payload::blank(size);
        Request send = worker.peer(1 - context.rank()).send(data, Tag{thread}, {.synchronous = i % 7 == 0});
        Request receive = worker.receive(buffer, Tag{thread});
        finish_somehow(receive, random() + context.rank());
        finish_somehow(send, random());
        ASSERT_TRUE(buffer.holds(i));
      }
    });
  });
}

TEST_P(Threads, ThatCompeteForMessagesTakeEachOnce) {
  constexpr unsigned count = 2000;
  std::vector<std::atomic<int>> taken(2 * count);
  run(3, [&](const Context& context) {
    const Worker worker{context};
    on_threads(4, [&](unsigned thread) {
      for (unsigned i = thread; context.rank() < 2 && i < count; i += 4) {
        const unsigned number = (context.rank() * count) + i;
        worker.peer(2).send(one(number), Tag{i}).wait();
      }
      for (unsigned i = 0, number = 0; context.rank() == 2 && i < count / 2; ++i) {
        (thread % 2 ? worker.claim(any_tag).receive(one(number)) : worker.receive(one(number), any_tag)).wait();
        ++taken.at(number);
      }
    });
  });
  for (const auto& times : taken) ASSERT_EQ(times, 1);
}

TEST_P(Threads, AsleepAtOneWorkerHandThePollingOnAsTheyLeave) {
  run(1, [](const Context& context) {
    const Worker worker{context};
    const Worker other{context};
    for (const auto& order : {std::array{0, 1, 2, 3}, std::array{3, 2, 1, 0}, std::array{1, 0, 3, 2}}) {
      std::vector<std::jthread> sleepers(4);
      for (std::uint64_t tag = 0; tag < 4; ++tag)
        sleepers[tag] = asleep_in([&, tag] { worker.receive({}, Tag{tag}).wait(); });
      for (const unsigned tag : order) {
        other.peer(0, 0).send({}, Tag{tag}, {.synchronous = true}).wait();
        sleepers[tag].join();
      }
    }
  });
}

TEST_P(Threads, ASleeperIsWokenByWhatOtherThreadsDoToItsWorker) {
  run(1, [](const Context& context) {
    const Worker worker{context};
    const auto data = Payload::filled(100'000, 1);
    const auto buffer = Payload::blank(100'000);
    for (const std::size_t size : {std::size_t{0}, data.size()}) {
      std::jthread sleeper = asleep_in([&] { worker.receive(buffer, Tag{1}).wait(); });
      worker.peer(0).send({data.data(), size}, Tag{1}).detach();
    }
    EXPECT_TRUE(buffer.holds(1));

    const Request shared = worker.receive({}, Tag{2});
    const auto wait = [&] { EXPECT_EQ(wait_any({&shared, 1}), 0); };
    const std::array sleepers{asleep_in(wait), asleep_in(wait)};
    shared.cancel();
  });
}

TEST_P(Threads, ASleeperIsNotForgottenWhenABusyThreadStopsCalling) {
  run(1, [](const Context& context) {
    const Worker worker{context};
    const Worker other{context};
    for (int round = 0; round < 5; ++round) {
      const std::jthread sleeper = asleep_in([&] { worker.receive({}, Tag{1}).wait(); });
      for (int i = 0; i < 500; ++i) worker.progress();
      other.peer(0, 0).send({}, Tag{1}).wait();
    }
  });
}

TEST_P(Threads, AWaitSpansWorkers) {
  run(2, [](const Context& context) {
    std::deque<Worker> workers;
    while (workers.size() < 10) workers.emplace_back(context);
    std::minstd_rand random{1};
    std::vector<Request> requests(workers.size());
    for (std::size_t i = 0; context.rank() == 0 && i < workers.size(); ++i)
      requests[i] = workers[i].receive({}, Tag{1});
    for (int round = 0; round < 300; ++round) {
      const std::size_t chosen = random() % workers.size();
      const Worker& worker = workers[chosen];
      if (context.rank() == 1) {
        worker.peer(0).send({}, Tag{1}).wait();
        worker.receive({}, Tag{2}).wait();
        continue;
      }
      ASSERT_EQ(wait_any(requests), chosen);
      requests[chosen] = worker.receive({}, Tag{1});
      worker.peer(1).send({}, Tag{2}).wait();
    }
  });
}

TEST_P(Threads, ThatWaitOnOverlappingWorkersAllWake) {
  run(2, [](const Context& context) {
    const std::array workers{Worker{context}, Worker{context}, Worker{context}};
    on_threads(3, [&](unsigned thread) {
      const std::array pair{workers.at(thread), workers.at((thread + 1) % 3)};
      std::array requests{pair[0].receive({}, Tag{thread}), pair[1].receive({}, Tag{thread})};
      for (std::size_t round = 0; round < 200; ++round) {
        const std::size_t chosen = round / 3 % 2;
        const auto send = [&] { pair.at(chosen).peer(1 - context.rank()).send({}, Tag{thread}).wait(); };
        if (context.rank() == 0) send();
        ASSERT_EQ(wait_any(requests), chosen);
        requests.at(chosen) = pair.at(chosen).receive({}, Tag{thread});
        if (context.rank() == 1) send();
      }
      // The other rank's shutdown leaves wildcard receives alone, so these are simply cancelled.
      EXPECT_FALSE(test_any(requests));
    });
  });
}

TEST_P(Threads, SendsOrderedAcrossThreadsArriveInOrderAndOutliveThem) {
  run(2, [](const Context& context) {
    const Worker worker{context};
    std::deque<Payload> buffers;
    std::vector<Request> requests(40);
    for (std::size_t i = 0; i < requests.size(); ++i) {
      const std::size_t size = i % 3 == 0 ? 300'000 : 8;
      const auto& data = buffers.emplace_back(context.rank() == 0 ? Payload::filled(size, i) : Payload::blank(size));
      on_threads(1, [&](unsigned) {
        requests[i] = context.rank() == 0 ? worker.peer(1).send(data, Tag{1}) : worker.receive(data, Tag{1});
      });
    }
    wait_all(requests);
    for (std::size_t i = 0; i < buffers.size(); ++i) EXPECT_TRUE(buffers[i].holds(i));
  });
}

TEST_P(Threads, WorkersOfOneProcessExchangeEverySize) {
  run(1, [](const Context& context) {
    on_threads(3, [&](unsigned thread) {
      const Worker worker{context, {.index = thread}};
      for (std::size_t i = 0, size = 1; size < (4 << 20); ++i, size += 1 + (size / 2)) {
        for (const int step : {0, 1}) {
          const auto data = Payload::filled(size, i + thread);
          const auto buffer = Payload::blank(size);
          const int from = static_cast<int>(thread + 3 - step) % 3;
          std::array requests{worker.peer(0, static_cast<int>(thread + step) % 3).send(data, Tag{i}),
                              worker.receive(buffer, Tag{i}, {.from = worker.peer(0, from)})};
          wait_all(requests);
          ASSERT_TRUE(buffer.holds(i + from));
        }
      }
    });
  });
}

TEST_P(Threads, ShutdownWakesThoseThatStillWait) {
  std::vector<std::jthread> sleepers;
  run(1, [&](const Context& context) {
    const Worker worker{context};
    for (int i = 0; i < 2; ++i) {
      Request::Handle receive = worker.receive({}, Tag{1}).release();
      sleepers.push_back(asleep_in([receive] { EXPECT_EQ(outcome(Request{receive}), Errc::closed); }));
    }
  });
}

}  // namespace
}  // namespace weft::test
