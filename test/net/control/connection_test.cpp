#include <gmock/gmock.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <thread>

#include "core/base/delay.hpp"
#include "test/support/payload.hpp"
#include "test/support/ranks.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::size_t long_bytes = 3 << 20;

/// The parameter is the transport.
class Connections : public testing::TestWithParam<std::string> {
 protected:
  static Settings settings(std::size_t delay_seed = 0) {
    Settings chosen;
    if (GetParam() == "tcp") chosen.transports = "tcp";
    if (detail::delays_compiled_in()) chosen.delay_seed = delay_seed;
    return chosen;
  }

  using Server = std::function<void(Rank&, const Context&, const Worker&, const Listener&)>;
  using Client = std::function<void(Rank&, const Worker&, const std::string& address)>;

  /// Process 0 serves, and each process is a job of one.
  static void run(const RankOptions& options, const Server& serve, const Client& call, std::size_t delay_seed = 0) {
    constexpr std::size_t room = 256;
    auto* address =
        static_cast<char*>(::mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    run_ranks(options, [&](Rank& rank) {
      Settings alone = settings(delay_seed);
      alone.launcher = "none";
      const Context context{alone};
      const Worker worker{context, {.index = rank.index}};
      if (rank.index != 0) {
        rank.meet();
        return call(rank, worker, address);
      }
      const Listener listener = worker.listen("127.0.0.1:0");
      listener.address().copy(address, room - 1);
      rank.meet();
      serve(rank, context, worker, listener);
    });
    ::munmap(address, room);
  }
};

INSTANTIATE_TEST_SUITE_P(Over, Connections, testing::Values("shm", "tcp"), [](const auto& one) { return one.param; });

/// Answers every number with the next, until that many clients have come and gone.
void serve_echoes(const Worker& worker, const Listener& listener, int clients) {
  std::map<int, Connection> open;
  int number = 0;
  Request next = worker.receive(one(number), Tag{1});
  while (clients > 0) {
    while (auto client = listener.try_accept()) open.emplace(client->id(), *client);
    if (const auto from = next.wait_for(100us)) {
      ++number;
      worker.peer(*from).send(one(number), Tag{2}).wait();
      next = worker.receive(one(number), Tag{1});
    }
    for (const int id : listener.departed()) clients -= static_cast<int>(open.erase(id));
  }
}

void expect_echo(const Worker& worker, const Connection& server, int number) {
  int answer = 0;
  server.send(one(number), Tag{1}).wait();
  EXPECT_EQ(worker.receive(one(answer), Tag{2}, {.from = server}).wait().source, server.id());
  EXPECT_EQ(answer, number + 1);
}

TEST_P(Connections, AServerRepliesToTheSendersOfAWildcardReceive) {
  run(
      {.ranks = 4},
      [](Rank&, const Context&, const Worker& worker, const Listener& in) { serve_echoes(worker, in, 3); },
      [](Rank& rank, const Worker& worker, const std::string& address) {
        const Connection server = worker.connect(address);
        for (int i = 0; i < 50; ++i) expect_echo(worker, server, (1000 * rank.index) + i);
        EXPECT_EQ(server.transport(), GetParam());
      });
}

TEST_P(Connections, AClientCanBeGivenToAnyWorker) {
  run(
      {},
      [](Rank&, const Context& context, const Worker& first, const Listener& listener) {
        const Worker second{context, {.index = 5}};
        const Connection client = listener.accept({.worker = &second});
        EXPECT_EQ(client.worker(), 1);
        EXPECT_EQ(second.receive({}, Tag{1}).wait().source, client.id());
        first.peer(client).send({}, Tag{2}).wait();
        first.receive({}, Tag{3}, {.from = client.id()}).wait();
      },
      [](Rank&, const Worker& worker, const std::string& address) {
        const Connection server = worker.connect(address);
        EXPECT_EQ(server.worker(), 5);
        server.send({}, Tag{1}).wait();
        const Envelope from = worker.receive({}, Tag{2}).wait();
        EXPECT_EQ(from.worker, 0);
        worker.peer(from).send({}, Tag{3}).wait();
      });
}

TEST_P(Connections, AClientCannotMakeItsServerCreateManyWorkers) {
  run(
      {},
      [](Rank&, const Context& context, const Worker&, const Listener& listener) {
        const Worker high{context, {.index = 100}};
        const Connection client = listener.accept();
        high.receive({}, Tag{1}).wait();
      },
      [](Rank&, const Worker& worker, const std::string& address) {
        const Connection server = worker.connect(address);
        EXPECT_TRUE(
            throws(Errc::unreachable, "no worker 99", [&] { worker.peer(server.id(), 99).send({}, Tag{1}).wait(); }));
        worker.peer(server.id(), 100).send({}, Tag{1}).wait();
      });
}

TEST_P(Connections, WhatWasSentBeforeLeavingArrives) {
  for (std::size_t seed = 0; seed < 6; ++seed) {
    run(
        {},
        [](Rank&, const Context&, const Worker& worker, const Listener& listener) {
          const Connection client = listener.accept();
          for (const std::size_t size : {long_bytes, std::size_t{8}}) {
            const Payload got = Payload::blank(size);
            worker.receive(got, any_tag, {.from = client}).wait();
            EXPECT_TRUE(got.holds(size));
          }
          EXPECT_EQ(outcome(worker.receive({}, any_tag, {.from = client})), Errc::peer_closed);
          await([&] { return client.ending().has_value(); });
          EXPECT_EQ(client.ending()->code, Errc::peer_closed) << client.ending()->message;
        },
        [seed](Rank&, const Worker& worker, const std::string& address) {
          static const Payload first = Payload::filled(long_bytes, long_bytes), second = Payload::filled(8, 8);
          // Either the connection is dropped, or the context ends under it.
          static std::optional<Connection> server;
          server = worker.connect(address);
          server->send(first, Tag{1}).detach();
          server->send(second, Tag{2}).detach();
          if (seed % 2 == 0) server.reset();
        },
        seed);
  }
}

TEST_P(Connections, AClientHasDepartedOnlyWhenItsMessagesAreRead) {
  run(
      {},
      [](Rank&, const Context&, const Worker& worker, const Listener& listener) {
        std::optional<Connection> client = listener.accept();
        const int id = client->id();
        await([&] { return client->ending().has_value(); });
        worker.progress();
        EXPECT_THAT(listener.departed(), ElementsAre());
        const Envelope from = worker.receive({}, Tag{1}).wait();
        EXPECT_THAT(listener.departed(), ElementsAre(id));
        EXPECT_THAT(listener.departed(), ElementsAre());
        EXPECT_EQ(outcome(worker.peer(from).send({}, Tag{2})), Errc::peer_closed);
        client.reset();
        EXPECT_TRUE(throws(Errc::peer_closed, "no connection", [&] { static_cast<void>(worker.peer(from)); }));
      },
      [](Rank&, const Worker& worker, const std::string& address) { worker.connect(address).send({}, Tag{1}).wait(); });
}

TEST_P(Connections, BothSidesCloseWithLongMessagesUnreceived) {
  const auto offer_and_close = [](Rank& rank, const Worker& worker, const Connection& peer) {
    const Payload sent = Payload::filled(long_bytes, 1);
    Request send = peer.send(sent, Tag{1}, {.synchronous = true});
    Request receive = worker.receive({}, Tag{2}, {.from = peer});
    rank.meet();
    peer.close();
    EXPECT_EQ(outcome(peer.send({}, Tag{3})), Errc::peer_closed);
    EXPECT_EQ(outcome(receive), Errc::peer_closed);
    EXPECT_EQ(outcome(send), Errc::peer_closed);
    await([&] { return peer.ending().has_value(); });
    EXPECT_EQ(peer.ending()->code, Errc::peer_closed) << peer.ending()->message;
  };
  for (std::size_t seed = 0; seed < 8; ++seed) {
    run(
        {},
        [&](Rank& rank, const Context&, const Worker& own, const Listener& in) {
          offer_and_close(rank, own, in.accept());
        },
        [&](Rank& rank, const Worker& own, const std::string& to) { offer_and_close(rank, own, own.connect(to)); },
        seed);
  }
}

TEST_P(Connections, ADeadClientFailsOnlyItsOwnRequests) {
  run(
      {.ranks = 3, .killed = 1},
      [](Rank& rank, const Context&, const Worker& worker, const Listener& listener) {
        const Connection doomed = listener.accept();
        worker.receive({}, Tag{3}, {.from = doomed}).wait();
        Request waiting = worker.receive({}, Tag{4}, {.from = doomed});
        rank.meet();
        rank.kill(1);
        EXPECT_TRUE(throws(Errc::peer_failed, "the client with process id", [&] { waiting.wait(); }));
        await([&] { return listener.departed() == std::vector{doomed.id()}; });
        serve_echoes(worker, listener, 1);
      },
      [](Rank& rank, const Worker& worker, const std::string& address) {
        if (rank.index == 2) rank.meet();
        const Connection server = worker.connect(address);
        if (rank.index == 2) return expect_echo(worker, server, 5);
        server.send({}, Tag{3}).wait();
        rank.meet();
        for (;;) ::pause();
      });
}

TEST_P(Connections, RequestsOutliveTheirConnection) {
  run(
      {},
      [](Rank&, const Context&, const Worker& worker, const Listener& listener) {
        std::vector<std::pair<int, Request>> kept;
        for (int i = 0; i < 5; ++i) {
          const Connection client = listener.accept();
          kept.emplace_back(client.id(), worker.receive({}, Tag{1}, {.from = client}));
          await([&] { return client.ending() && kept.back().second.test(); });
        }
        for (auto& entry : kept) {
          Request& request = entry.second;
          EXPECT_EQ(request.envelope().source, entry.first);
          EXPECT_TRUE(throws(Errc::truncated, "from the client", [&] { request.wait(); }));
        }
      },
      [](Rank& rank, const Worker& worker, const std::string& address) {
        for (int i = 0; i < 5; ++i) worker.connect(address).send(one(rank.index), Tag{1}).wait();
      });
}

/// What grows if anything of a connection is kept.
struct Footprint {
  /// The buffers that `worker` keeps for reuse are left out: they are bounded, and as many as were ever busy at once.
  static Footprint now(const Worker* worker = nullptr) {
    std::size_t spare_bytes = 0;
    for (const Counter& counter : worker ? worker->counters() : std::vector<Counter>{})
      spare_bytes += counter.name == "tcp.spare_bytes" ? counter.value : 0;
    const auto heap = ::mallinfo2();
    std::ifstream maps{"/proc/self/maps"};
    long mappings = 0;
    for (std::string line; std::getline(maps, line);) mappings += line.find("weft-") != std::string::npos ? 1 : 0;
    return {std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {}), mappings,
            heap.uordblks + heap.hblkhd - spare_bytes};
  }

  long descriptors;
  long mappings;
  std::size_t heap_bytes;
};

int count_from(const char* variable, int otherwise) {
  const char* value = std::getenv(variable);
  return value ? std::stoi(value) : otherwise;
}

TEST_P(Connections, DisconnectingFreesEverything) {
  constexpr long late_rings = 2;  // A worker makes each of its io_uring rings when it first has a use for it.
  const int at_once = count_from("CLIENTS_AT_ONCE", 20);
  const int rounds = count_from("CLIENT_ROUNDS", sanitized ? 3 : 40);
  const auto stay_flat = [&](const Worker& worker, const std::function<void()>& round) {
    // Pools, ports and the allocator's caches fill up first.
    for (int i = 0; i < 5; ++i) round();
    const Footprint before = Footprint::now(&worker);
    for (int i = 0; i < rounds; ++i) round();
    await([&] {
      return Footprint::now().descriptors <= before.descriptors + late_rings &&
             Footprint::now().mappings <= before.mappings;
    });
    if (!sanitized) {
      EXPECT_LT(Footprint::now(&worker).heap_bytes, before.heap_bytes + (48 << 10) + (256 * at_once));
    }
  };
  run(
      {.deadline = 600s},
      [&](Rank& rank, const Context&, const Worker& worker, const Listener& listener) {
        stay_flat(worker, [&] {
          serve_echoes(worker, listener, at_once);
          rank.meet();
        });
      },
      [&](Rank& rank, const Worker& worker, const std::string& address) {
        stay_flat(worker, [&] {
          std::vector<Connection> all;
          for (int i = 0; i < at_once; ++i) expect_echo(worker, all.emplace_back(worker.connect(address)), i);
          for (const Connection& server : all) server.close();
          for (const Connection& server : all) await([&] { return server.ending().has_value(); });
          all.clear();
          rank.meet();
        });
      });
}

TEST_P(Connections, WaitingClientsRaiseTheDescriptorLimit) {
  // Batches keep the crowd at the door, which has no part in this, small.
  constexpr long batches = 6, batch = 20;
  run(
      {},
      [](Rank& rank, const Context&, const Worker&, const Listener& listener) {
        const long before = Footprint::now().descriptors;
        rlimit limit{};
        ::getrlimit(RLIMIT_NOFILE, &limit);
        limit.rlim_cur = static_cast<rlim_t>(before) + 100;
        ::setrlimit(RLIMIT_NOFILE, &limit);
        for (long i = 1; i <= batches; ++i) {
          rank.meet();
          await([&] { return Footprint::now().descriptors >= before + (i * batch); });
        }
        listener.close();
      },
      [](Rank& rank, const Worker& worker, const std::string& address) {
        std::vector<std::jthread> callers;
        for (long i = 0; i < batches * batch; ++i) {
          if (i % batch == 0) rank.meet();
          callers.emplace_back(
              [&] { EXPECT_TRUE(throws(Errc::unreachable, "", [&] { static_cast<void>(worker.connect(address)); })); });
        }
      });
}

class Listening : public testing::Test {
 protected:
  std::optional<Context> context{std::in_place};
  const Worker worker{*context};
};

TEST_F(Listening, AcceptCanTimeOutOrNotWaitAtAll) {
  const Listener listener = worker.listen("localhost:0");
  EXPECT_FALSE(listener.try_accept());
  EXPECT_FALSE(listener.accept_for(1ms));
  auto client = std::async([&] { return worker.connect(" " + listener.address() + "\r\n"); });
  const auto accepted = listener.accept_for(std::chrono::nanoseconds::max());
  ASSERT_TRUE(accepted);
  const Connection server = client.get();
  server.send({}, Tag{1}).wait();
  EXPECT_EQ(worker.receive({}, Tag{1}).wait().source, accepted->id());
}

TEST_F(Listening, AWrongSecretIsRefusedAndTheServerGoesOn) {
  const Listener listener = worker.listen("127.0.0.1:0", {.secret = "right"});
  for (const char* wrong : {"wrong", ""}) {
    EXPECT_TRUE(throws(Errc::unreachable, listener.address() + ": has another secret",
                       [&] { static_cast<void>(worker.connect(listener.address(), {.secret = wrong})); }));
  }
  EXPECT_FALSE(listener.try_accept());
  auto client = std::async([&] { return worker.connect(listener.address(), {.secret = "right"}); });
  const Connection accepted = listener.accept();
  EXPECT_NE(client.get().id(), accepted.id());
}

TEST_F(Listening, ConnectGivesUpOnAServerThatDoesNotAccept) {
  const Listener listener = worker.listen("127.0.0.1:0");
  EXPECT_TRUE(throws(Errc::unreachable, "within 0.05 s (tried " + listener.address(),
                     [&] { static_cast<void>(worker.connect(listener.address(), {.timeout = 50ms})); }));
}

TEST_F(Listening, ClosingEndsAnAcceptAndGivesUpThePort) {
  const Listener listener = worker.listen("127.0.0.1:0");
  EXPECT_TRUE(throws(std::error_code{EADDRINUSE, std::system_category()}, listener.address(),
                     [&] { static_cast<void>(worker.listen(listener.address())); }));
  auto accepting = std::async([&] { return throws(Errc::closed, "", [&] { static_cast<void>(listener.accept()); }); });
  listener.close();
  EXPECT_TRUE(accepting.get());
  EXPECT_EQ(worker.listen(listener.address()).address(), listener.address());
}

TEST_F(Listening, TheEndOfTheContextEndsEveryWait) {
  const Listener idle = worker.listen("127.0.0.1:0");
  const Listener deaf = worker.listen("127.0.0.1:0");
  auto accepting = std::async([&] { return throws(Errc::closed, "", [&] { static_cast<void>(idle.accept()); }); });
  auto calling =
      std::async([&] { return throws(Errc::closed, "", [&] { static_cast<void>(worker.connect(deaf.address())); }); });
  EXPECT_FALSE(idle.accept_for(10ms));
  context.reset();
  EXPECT_TRUE(accepting.get());
  EXPECT_TRUE(calling.get());
}

TEST_F(Listening, ABadAddressIsNamed) {
  for (const std::string bad :
       {"127.0.0.1", "127.0.0.1:65536", "127.0.0.1:http", ":80", "::1:80", "[::1]", "[::g]:1"}) {
    EXPECT_TRUE(throws(Errc::invalid_argument, bad, [&] { static_cast<void>(worker.listen(bad)); }));
    EXPECT_TRUE(throws(Errc::invalid_argument, bad, [&] { static_cast<void>(worker.connect(bad)); }));
  }
  EXPECT_TRUE(throws(Errc::invalid_argument, "empty", [&] { static_cast<void>(worker.connect(" ")); }));
}

}  // namespace
}  // namespace weft::test
