#include <sys/resource.h>

#include <thread>

#include "test/transport/conformance.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

TEST(Connecting, FirstMessagesCross) {
  for (std::size_t round = 0; round < scaled(path_sizes.size()); ++round) {
    run_strangers({.ranks = 4}, [&](Party& party) {
      const std::size_t size = path_sizes[round % path_sizes.size()];
      const auto data = Payload::filled(size, party.rank.index);
      std::vector<Request> sends;
      party.rank.meet();
      for (int step = 1; step < 4; ++step)
        sends.push_back(party.worker.peer((party.rank.index + step) % 4).send(data, Tag{1}));
      for (int step = 1; step < 4; ++step) {
        const auto buffer = Payload::blank(size);
        const int source = party.worker.receive(buffer, Tag{1}).wait().source;
        EXPECT_TRUE(buffer.holds(source));
        check_transport(party.worker.peer(source));
      }
      wait_all(sends);
    });
  }
}

TEST(Connecting, AStoppedPeerIsWaitedFor) {
  run_strangers({}, [](Party& party) {
    party.rank.meet();
    if (party.first) party.rank.stop(1);
    Request request =
        party.first ? party.peer.send({}, Tag{1}, {.synchronous = true}) : party.worker.receive({}, Tag{1});
    if (party.first) {
      EXPECT_FALSE(request.wait_for(20ms));
      party.rank.resume(1);
    }
    request.wait();
  });
}

TEST(Progress, AFirstSendArrivesThoughItsRankMakesNoMoreCalls) {
  for (const std::size_t size : {std::size_t{8}, large_bytes}) {
    run_strangers({}, [&](Party& party) {
      const auto data = party.first ? Payload::filled(size, 1) : Payload::blank(size);
      Request send = party.first ? party.peer.send(data, Tag{1}) : Request{};
      if (!party.first) party.worker.receive(data, Tag{1}).wait();
      party.rank.meet();
      send.wait();
      EXPECT_TRUE(data.holds(1));
    });
  }
}

TEST(Progress, PostedOperationsFinishWhileTheirOwnersMakeNoCalls) {
  run_pair([](Party& party) {
    for (const std::size_t size : path_sizes) {
      const auto data = party.first ? Payload::filled(size, 1) : Payload::blank(size);
      std::vector<Request> requests(size < 100'000 ? 100 : 1);
      for (Request& request : requests)
        request = party.first ? party.peer.send(data, Tag{1}) : party.worker.receive(data, Tag{1});
      await([&] { return std::ranges::all_of(requests, &Request::done); });
      party.rank.meet();
      wait_all(requests);
      EXPECT_TRUE(data.holds(1));
    }
  });
}

TEST(Progress, ARankThatOnlySendsStillAcceptsConnections) {
  run_strangers({.ranks = 3}, [](Party& party) {
    if (party.rank.index == 2) return static_cast<void>(party.peer.send({}, Tag{2}, {.synchronous = true}).wait());
    if (!party.first) {
      while (party.worker.receive({}, any_tag).wait().tag == Tag{1}) {
      }
      return;
    }
    const Request visitor = party.worker.receive({}, Tag{2});
    while (!visitor.done()) party.peer.send({}, Tag{1}).wait();
    party.peer.send({}, Tag{3}).wait();
  });
}

TEST(Sleep, AMessageWakesItsReceiver) {
  run_pair([](Party& party) {
    for (int sleeper = 0; sleeper < 2; ++sleeper) {
      for (const std::size_t size : path_sizes) {
        const bool sleeps = party.rank.index == sleeper;
        const auto data = sleeps ? Payload::blank(size) : Payload::filled(size, 1);
        // Dense traffic first, after which a transport may have stopped signalling.
        for (int i = 0; i < 100; ++i) party.sync();
        party.rank.meet();
        if (!sleeps) party.rank.await_sleep_of(sleeper);
        (sleeps ? party.worker.receive(data, Tag{1}) : party.peer.send(data, Tag{1})).wait();
        party.rank.meet();
        EXPECT_TRUE(data.holds(1));
      }
    }
  });
}

TEST(Sleep, AMatchWakesItsSender) {
  run_pair([](Party& party) {
    for (int sleeper = 0; sleeper < 2; ++sleeper) {
      for (const std::size_t size : path_sizes) {
        const bool sleeps = party.rank.index == sleeper;
        const auto data = sleeps ? Payload::filled(size, 1) : Payload::blank(size);
        party.rank.meet();
        if (!sleeps) party.rank.await_sleep_of(sleeper);
        (sleeps ? party.peer.send(data, Tag{1}, {.synchronous = true}) : party.worker.receive(data, Tag{1})).wait();
        party.rank.meet();
        EXPECT_TRUE(data.holds(1));
      }
    }
  });
}

TEST(Sleep, RoomWakesASenderThatFilledTheChannel) {
  for (const std::size_t size : {std::size_t{500}, std::size_t{16} << 10}) {
    run_connected({.ranks = 3}, [&](Party& party) {
      const auto data = party.first ? Payload::filled(size, 1) : Payload::blank(size);
      const int count = party.rank.index == 2 ? 0 : 600;
      const auto send_all = [&] {
        for (int i = 0; party.first && i < count; ++i) party.peer.send(data, Tag{1}).wait();
      };
      const auto receive_all = [&] {
        for (int i = 0; !party.first && i < count; ++i) party.worker.receive(data, Tag{1}).wait();
      };
      // Unexpected messages make the receiver lend credit, so that next time it is room that runs out.
      send_all();
      party.rank.meet();
      receive_all();
      party.rank.meet();
      if (party.rank.index == 2) party.rank.stop(1);
      if (party.rank.index == 2) party.peer.send({}, Tag{2}).wait();
      if (party.first) party.worker.receive({}, Tag{2}).wait();
      if (party.first) party.worker.peer(2).send({}, Tag{2}).wait();
      if (party.rank.index == 2) {
        party.worker.receive({}, Tag{2}).wait();
        party.rank.await_sleep_of(0);
        party.rank.resume(1);
      }
      send_all();
      receive_all();
      party.rank.meet();
      EXPECT_TRUE(count == 0 || data.holds(1));
    });
  }
}

TEST(Sleep, NoWakeUpIsLostWhateverThePause) {
  run_pair([](Party& party) {
    const auto longest = std::chrono::microseconds{(2 * party.context.settings().spin_us) + 20};
    for (std::size_t i = 0; i < scaled(1500); ++i) {
      // Each reply comes at another moment of the other side's way into sleep.
      const auto until = std::chrono::steady_clock::now() + std::chrono::nanoseconds{longest} * (i % 101) / 100;
      if (!party.first) party.worker.receive({}, Tag{i}).wait();
      while (i % 3 == 0 && std::chrono::steady_clock::now() < until) {
      }
      party.peer.send({}, Tag{i}).wait();
      if (party.first) party.worker.receive({}, Tag{i}).wait();
    }
  });
}

TEST(Sleep, AnIdleProcessDoesNotTick) {
  run_connected({.deadline = 20s}, [](Party& party) {
    const auto switches = [] {
      rusage usage{};
      ::getrusage(RUSAGE_SELF, &usage);
      return usage.ru_nvcsw + usage.ru_nivcsw;
    };
    for (int i = 0; i < 500; ++i) party.sync();
    // One rank has a thread waiting inside Weft, and the other has only posted.
    Request receive = party.worker.receive({}, Tag{1});
    std::jthread waiter{[&] {
      if (party.first) receive.wait();
    }};
    // It takes a few ticks to fall silent. The sleep is one switch, and ThreadSanitizer's thread ticks at 10 Hz.
    await([&] {
      const long before = switches();
      std::this_thread::sleep_for(100ms);
      return switches() - before <= (sanitized ? 3 : 1);
    });
    party.rank.meet();
    party.peer.send({}, Tag{1}).wait();
    waiter.join();
    receive.wait();
  });
}

}  // namespace
}  // namespace weft::test
