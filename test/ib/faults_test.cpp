#include <algorithm>

#include "test/ib/fabric.hpp"

namespace weft::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

const std::string short_timeout = "WEFT_IB_TIMEOUT_MS=500";
const std::string lose_everything = "tc qdisc add dev v0 root netem loss 100%";

long dropped_on(const std::string& link) {
  const std::string text = shell("tc -s qdisc show dev " + link);
  return std::stol(text.substr(text.find("dropped ") + 8));
}

void expect_loss_of_peer(Request& request) {
  EXPECT_FALSE(request.finish());
  const Failure failure = request.failure().value();
  EXPECT_EQ(failure.code, Errc::peer_failed);
  // Soft-RoCE does not retry when its own link is down.
  EXPECT_THAT(failure.message, ContainsRegex("rank [01] was lost over verbs on rxe[01]:1: "
                                             "(transport retry counter exceeded|local QP operation error)"));
}

/// The kernel repeats a lost look-up only after a second, which is longer than the short timeout.
void resolve_addresses() {
  run_ends({}, [](End&) {});
}

TEST_F(Fabric, LosingOnePacketInTwentyLosesNoData) {
  resolve_addresses();
  shell("tc qdisc add dev v0 root netem loss 5%; tc qdisc add dev v1 root netem loss 5%");
  run_ends({short_timeout}, [](End& end) {
    for (int i = 0; i < 100; ++i) end.sync();
    for (const std::size_t size : {8, 3000, 20'000, 70'000}) {
      end.transfer(size);
      end.transfer(size, Memory::shared, Memory::shared);
    }
    end.transfer(270'000);
    end.sync();
    EXPECT_EQ(end.counter("ib.read_bytes"), end.first ? 0U : 340'000U);
  });
  EXPECT_GT(dropped_on("v0"), 0);
  EXPECT_GT(dropped_on("v1"), 0);
}

TEST_F(Fabric, ADownedLinkFailsBothEndsAndReturnsTheirBuffers) {
  run_ends({short_timeout}, [](End& end) {
    const std::size_t idle = pinned_bytes();
    const Payload payload = end.first ? Payload::filled(3 << 20, 1) : Payload::blank(3 << 20);
    Request request = end.first ? end.peer.send(payload, tag) : Request{};
    if (!end.first) end.worker.probe(tag);
    end.rank.meet();
    if (end.first) shell("ip link set v0 down");
    end.rank.meet();
    if (!end.first) request = end.worker.receive(payload, tag);
    expect_loss_of_peer(request);
    EXPECT_EQ(pinned_bytes(), idle);
    EXPECT_EQ(outcome(end.peer.send({}, tag)), Errc::peer_failed);
  });
}

TEST_F(Fabric, ADownedLinkFailsRanksThatOnlyWait) {
  run_ends({short_timeout}, [](End& end) {
    Request request = end.worker.receive({}, tag, {.from = end.other});
    if (end.first) shell("ip link set v0 down");
    expect_loss_of_peer(request);
  });
}

TEST_F(Fabric, ASilentLinkFailsTheSenderAndItsReceiver) {
  run_ends({short_timeout}, [](End& end) {
    if (end.first) shell(lose_everything);
    Request request =
        end.first ? end.peer.send({}, tag, {.synchronous = true}) : end.worker.receive({}, tag, {.from = 0});
    expect_loss_of_peer(request);
  });
}

TEST_F(Fabric, ALinkThatComesBackInTimeLosesNothing) {
  run_ends({}, [](End& end) {
    if (end.first) {
      shell(lose_everything);
      end.peer.send({}, Tag{2}).wait();
      EXPECT_GT(dropped_on("v0"), 0);
      shell("tc qdisc delete dev v0 root");
    } else {
      end.worker.receive({}, Tag{2}, {.from = 0}).wait();
    }
    end.transfer(300'000);
    end.sync();
  });
}

TEST_F(Fabric, AStoppedReceiverOutlastsTheTimeout) {
  run_ends({"WEFT_IB_TIMEOUT_MS=250"}, [](End& end) {
    constexpr int messages = 380;  // More than it has buffers and the send queue has room, and less than the credit.
    if (end.first) {
      end.rank.stop(1);
      std::vector<Request> sends;
      for (int i = 0; i < messages; ++i) {
        sends.push_back(end.peer.send({}, tag));
        end.worker.progress();
      }
      EXPECT_FALSE(sends.back().wait_for(std::chrono::seconds{1}));
      end.rank.resume(1);
      wait_all(sends);
    }
    for (int i = 0; i < messages && !end.first; ++i) end.worker.receive({}, tag, {.from = 0}).wait();
    end.sync();
  });
}

TEST_F(Fabric, PortsThatCannotReachEachOtherFallBackToTcp) {
  resolve_addresses();
  shell(lose_everything);
  const std::string errors = errors_of({.environment = {short_timeout, "WEFT_TRANSPORTS=ib,tcp"}}, [](Rank& rank) {
    End end{rank};
    end.sync();
    end.transfer(300'000);
    EXPECT_EQ(end.peer.transport(), "tcp");
  });
  EXPECT_THAT(errors,
              ContainsRegex("cannot use verbs to reach rank [01]: rxe[01]:1: transport retry counter exceeded"));
  EXPECT_EQ(std::ranges::count(errors, '\n'), 1) << errors;
}

TEST_F(Fabric, AWorkerGoesOnWhileItsPeersAddressIsLookedUp) {
  shell("ip neighbour flush all; " + lose_everything);
  run_ranks({.environment = {"WEFT_IB_TIMEOUT_MS=60000"}}, [](Rank& rank) {
    End end{rank};
    Request sent = end.peer.send({}, tag);
    await([] { return shell("ip neighbour show nud incomplete").find("192.0.2.") != std::string::npos; });
    end.worker.peer(rank.index).send({}, Tag{2}).wait();
    end.worker.receive({}, Tag{2}).wait();
    EXPECT_FALSE(sent.test());
    rank.meet();
    if (end.first) shell("tc qdisc delete dev v0 root");
    sent.wait();
    end.connect();
  });
}

TEST_F(Fabric, AnAddressThatNobodyAnswersForFallsBackToTcp) {
  shell("ip neighbour flush all; " + lose_everything);
  const std::string errors = errors_of({.environment = {short_timeout, "WEFT_TRANSPORTS=ib,tcp"}}, [](Rank& rank) {
    const End end{rank};
    end.sync();
    EXPECT_EQ(end.peer.transport(), "tcp");
    rank.meet();
  });
  EXPECT_THAT(errors, HasSubstr("finding a path to the peer's port: Connection timed out"));
}

TEST_F(Fabric, WithNoOtherTransportAPortThatIsDownIsAnError) {
  shell("ip link set v0 down");
  errors_of({}, [](Rank& rank) {
    End end{rank};
    Request request = end.peer.send({}, tag);
    EXPECT_FALSE(request.finish());
    EXPECT_EQ(request.failure()->code, Errc::unreachable);
    EXPECT_THAT(request.failure()->message, HasSubstr(":1: it is not active"));
  });
}

}  // namespace
}  // namespace weft::test
