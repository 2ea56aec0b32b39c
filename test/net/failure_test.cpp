#include <linux/filter.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "core/transport/frame.hpp"
#include "test/net/sockets.hpp"

namespace weft::test {
namespace {

using detail::FrameHeader;
using detail::FrameKind;

const std::vector<std::string> short_timeout{"WEFT_LINK_TIMEOUT_S=2"};

/// Has the kernel drop every packet that arrives for the connection.
void cut(int socket) {
  sock_filter drop BPF_STMT(BPF_RET | BPF_K, 0);
  const sock_fprog program{.len = 1, .filter = &drop};
  ASSERT_EQ(::setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program), 0);
}

int unacknowledged_bytes(int socket) {
  int bytes = 0;
  EXPECT_EQ(::ioctl(socket, TIOCOUTQ, &bytes), 0);
  return bytes;
}

TEST(Failure, AResetFailsOnlyThatConnectionsRequests) {
  run_connected([](Side& side) {
    const int socket = data_socket();
    const Worker second{side.context};
    side.rank.meet();
    side.greet(second);
    const Payload large = Payload::filled(1 << 20, 1);
    Request sent = side.peer.send(large, Tag{2});
    Request received = side.worker.receive({}, tag, {.from = side.other});
    side.rank.meet();
    const sockaddr nowhere{.sa_family = AF_UNSPEC, .sa_data = {}};
    if (side.first) {
      ASSERT_EQ(::connect(socket, &nowhere, sizeof nowhere), 0);
    }
    EXPECT_TRUE(throws(Errc::peer_failed, "rank " + std::to_string(side.other), [&] { received.wait(); }));
    EXPECT_EQ(outcome(sent), Errc::peer_failed);
    side.greet(second);
  });
}

void run_with_cut_link(bool sending) {
  run_connected(
      [&](Side& side) {
        // With nothing left to acknowledge, only keepalive can notice.
        await([&] { return !side.worker.progress() && unacknowledged_bytes(data_socket()) == 0; });
        side.rank.meet();
        cut(data_socket());
        side.rank.meet();
        Request request = sending ? side.peer.send({}, tag, {.synchronous = true})
                                  : side.worker.receive({}, tag, {.from = side.other});
        EXPECT_TRUE(throws(Errc::peer_failed, "timed out", [&] { request.wait(); }));
      },
      short_timeout);
}

TEST(Failure, ACutLinkFailsAnIdleConnection) { run_with_cut_link(false); }
TEST(Failure, ACutLinkFailsAConnectionWithBytesInFlight) { run_with_cut_link(true); }

TEST(Failure, AStoppedPeerWithAFullWindowOutlastsTheTimeout) {
  run_connected(
      [](Side& side) {
        const int smallest = 1;
        ASSERT_EQ(::setsockopt(data_socket(), SOL_SOCKET, SO_RCVBUF, &smallest, sizeof smallest), 0);
        constexpr std::size_t size = 60'000;
        side.rank.meet();
        if (side.first) {
          side.rank.stop(1);
          side.peer.send(Payload::filled(size, 1), tag).wait();
          std::this_thread::sleep_for(std::chrono::milliseconds{3500});
          EXPECT_GT(unacknowledged_bytes(data_socket()), 0);
          side.rank.resume(1);
        }
        side.rank.meet();
        if (!side.first) {
          const int ample = 1 << 20;
          ASSERT_EQ(::setsockopt(data_socket(), SOL_SOCKET, SO_RCVBUF, &ample, sizeof ample), 0);
          const Payload payload = Payload::blank(size);
          side.worker.receive(payload, tag).wait();
          EXPECT_TRUE(payload.holds(1));
        }
        side.greet(side.worker);
      },
      short_timeout);
}

/// Whether a client's message arrives. Only the service thread looks after the server's worker.
bool client_gets_through(const Worker& client, const Worker& server, const Listener& listener) {
  const Request received = server.receive({}, tag);
  auto call = std::async([&] { client.connect(listener.address()).send({}, tag, {.synchronous = true}).wait(); });
  std::optional<Connection> accepted;
  while (call.wait_for(std::chrono::microseconds{100}) != std::future_status::ready) {
    if (!accepted) accepted = listener.try_accept();
  }
  try {
    call.get();
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

TEST(Failure, ARefusedWatchFailsOnePeerAtMost) {
  constexpr int most_watches = 24;
  for (int watches = 0; watches <= most_watches; ++watches) {
    SCOPED_TRACE(watches);
    run_ranks({.ranks = 1, .environment = {"WEFT_TRANSPORTS=tcp"}}, [&](Rank&) {
      const Context context;
      const Worker server{context};
      const Worker client{context};
      const Listener listener = server.listen("127.0.0.1:0");
      interference.watches_until_refusal = watches;
      const bool through = client_gets_through(client, server, listener);
      const bool refused = interference.watches_until_refusal.exchange(-1) < 0;
      EXPECT_TRUE(through || refused);
      EXPECT_FALSE(refused && watches == most_watches) << "some watches were never refused";
      EXPECT_TRUE(client_gets_through(client, server, listener));
    });
  }
}

TEST(Failure, MalformedFramesBreakTheLink) {
  for (const FrameHeader header :
       {FrameHeader{}, FrameHeader::make(FrameKind::eager, 0, 0, 0xff'ffff),
        FrameHeader::make(FrameKind::data, 0, 0, 8), FrameHeader::make(FrameKind::data, 0, ~0ULL, 0),
        FrameHeader::make(FrameKind::first_private, 0, 0, 0)}) {
    run_connected([&](Side& side) {
      Request received = side.worker.receive({}, tag, {.from = side.other});
      side.rank.meet();
      if (side.first) {
        ASSERT_EQ(::write(data_socket(), &header, sizeof header), sizeof header);
        EXPECT_TRUE(outcome(received));
      } else {
        EXPECT_TRUE(throws(Errc::protocol, "rank 0 sent", [&] { received.wait(); }));
      }
    });
  }
}

}  // namespace
}  // namespace weft::test
