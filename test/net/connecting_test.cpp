#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "net/acceptor.hpp"
#include "net/socket.hpp"
#include "test/net/sockets.hpp"

namespace weft::test {
namespace {

using detail::net::Acceptor;

TEST(Connecting, APeerThatHasCalledIsNotWarnedOfAsLate) {
  run_over_tcp(
      [](Rank& rank) {
        testing::internal::CaptureStderr();
        const Side side{rank};
        side.greet(side.worker);
        side.worker.after(std::chrono::milliseconds{1200}).wait();
        EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
      },
      {"WEFT_LATE_PEER_WARNING_S=1"});
}

void await_hang_up(int socket) {
  char byte = 0;
  EXPECT_LE(::read(socket, &byte, 1), 0) << "a stranger was answered";
  ::close(socket);
}

bool has_hung_up(int socket) {
  pollfd watched{.fd = socket, .events = POLLIN, .revents = 0};
  return ::poll(&watched, 1, 0) == 1;
}

/// Lets `strangers` at the listener just before the real call, which must then get through.
void run_after_strangers(std::uint64_t count, const std::function<void(const Address&)>& strangers) {
  run_over_tcp([&](Rank& rank) {
    std::atomic<bool> called{false};
    interference.connect = [&](const Address& listener) {
      if (!called.exchange(true)) strangers(listener);
      return 0;
    };
    const Side side{rank};
    side.greet(side.worker);
    EXPECT_EQ(counter(side.worker, "tcp.strangers"), called ? 0 : count);
  });
}

TEST(Strangers, GarbageIsNotAnswered) {
  run_after_strangers(3, [](const Address& listener) {
    for (const std::string& garbage : {std::string(16, '\0'), std::string(4000, 'x'), std::string{"GET"}}) {
      const int socket = connect_plainly(listener);
      EXPECT_EQ(::write(socket, garbage.data(), garbage.size()), garbage.size());
      ::shutdown(socket, SHUT_WR);
      await_hang_up(socket);
    }
  });
}

TEST(Strangers, SilenceIsDroppedInTime) {
  run_after_strangers(1, [](const Address& listener) { await_hang_up(connect_plainly(listener)); });
}

TEST(Strangers, AFloodHoldsFewDescriptors) {
  constexpr std::size_t flood = 300;
  run_after_strangers(flood + 1, [](const Address& listener) {
    std::vector<int> silent;
    std::generate_n(std::back_inserter(silent), flood, [&] { return connect_plainly(listener); });
    // Callers are accepted in order, so once this one has been turned away, all have been seen.
    const int last = connect_plainly(listener);
    ::shutdown(last, SHUT_WR);
    await_hang_up(last);
    EXPECT_GE(std::ranges::count_if(silent, has_hung_up), flood - Acceptor::spare_places - 2);
  });
}

/// Sends each rank's first `times` calls to a listener of the test's, where `answer` takes them.
void run_with_impostor(int times, const std::function<void(int)>& answer, const std::function<void(Side&)>& body) {
  run_over_tcp([&](Rank& rank) {
    const auto impostor = detail::net::listen_on(Address::loopback(AF_INET));
    std::vector<std::jthread> answering;
    interference.connect = [&](Address& target) {
      if (std::ssize(answering) == times) return 0;
      target = detail::net::local_address(impostor);
      answering.emplace_back([&] {
        int socket = -1;
        await([&] { return (socket = ::accept(impostor.get(), nullptr, nullptr)) >= 0; });
        answer(socket);
        ::close(socket);
      });
      return 0;
    };
    Side side{rank};
    body(side);
  });
}

TEST(Calling, APeerThatIsHungUpOnCallsAgain) {
  run_with_impostor(3, [](int) {}, [](Side& side) { side.greet(side.worker); });
}

TEST(Calling, AListenerThatEchoesTheCookieIsNotThePeer) {
  const auto echo = [](int socket) {
    std::array<char, 16> cookie{};
    EXPECT_EQ(::read(socket, cookie.data(), cookie.size()), 16);
    EXPECT_EQ(::write(socket, cookie.data(), cookie.size()), 16);
  };
  run_with_impostor(1, echo, [](Side& side) {
    EXPECT_TRUE(throws(Errc::unreachable, "something else answered", [&] { side.greet(side.worker); }));
  });
}

TEST(Calling, RolesSwapIfOnlyOneSideCanCall) {
  // Either rank may lead, so each worker's connection is made with a fresh job.
  for (int job = 0; job < 12; ++job) {
    run_over_tcp([](Rank& rank) {
      if (rank.index == 0) interference.connect = [](const Address&) { return ENETUNREACH; };
      const Side side{rank};
      side.greet(side.worker);
    });
  }
}

TEST(Calling, ARefusalNamesThePeerAndTheAddresses) {
  run_over_tcp([](Rank& rank) {
    interference.connect = [](const Address&) { return ECONNREFUSED; };
    const Side side{rank};
    for (const std::string& words : {"rank " + std::to_string(side.other), std::string{"connecting to 127.0.0.1:"},
                                     std::string{"refused; nor could it connect to 127.0.0.1:"}})
      EXPECT_TRUE(throws(Errc::unreachable, words, [&] { side.greet(side.worker); }));
  });
}

TEST(Calling, RunningOutOfDescriptorsIsAnError) {
  // A port takes two and a connection one or two. Each of the two workers may take one for a doorbell meanwhile.
  for (int spare = 0; spare <= 6; ++spare) {
    for (int job = 0; job < 3; ++job) {
      run_connected([&](Side& side) {
        const Worker second{side.context};
        std::vector<int> ballast;
        if (side.first) {
          const rlimit few{.rlim_cur = 128, .rlim_max = 128};
          ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &few), 0);
          for (int copy = 0; (copy = ::dup(1)) >= 0;) ballast.push_back(copy);
          for (int i = 0; i < spare; ++i, ballast.pop_back()) ::close(ballast.back());
        }
        side.rank.meet();
        Request sent = second.peer(side.other).send({}, tag);
        Request received = second.receive({}, tag, {.from = side.other});
        const bool connected = received.finish();
        for (const int copy : ballast) ::close(copy);
        if (spare < 3 || spare == 6) {
          EXPECT_EQ(connected, spare == 6) << spare;
        }
        if (!connected) {
          EXPECT_TRUE(throws(Errc::unreachable, "Too many open files", [&] { received.wait(); }));
        }
        std::ignore = outcome(sent);
        side.greet(side.worker);
      });
    }
  }
}

TEST(Ports, AJobOnOneHostOpensNone) {
  run_ranks({}, [](Rank& rank) {
    const Side side{rank};
    (side.first ? side.peer.send({}, tag, {.synchronous = true}) : side.worker.receive({}, tag)).wait();
    EXPECT_TRUE(ip_sockets().empty());
  });
}

TEST(Ports, OnlyALoopbackConnectionIsLeftAfterTheHandshake) {
  run_connected([](Side& side) {
    const detail::Fd socket{::dup(data_socket())};
    EXPECT_TRUE(detail::net::local_address(socket).is_loopback());
    EXPECT_TRUE(detail::net::remote_address(socket).is_loopback());
    side.rank.meet();
  });
}

TEST(Ports, Ipv6ServesWhereThereIsNoIpv4) {
  try {
    static_cast<void>(detail::net::listen_on(Address::loopback(AF_INET6)));
  } catch (const std::system_error& error) {
    GTEST_SKIP() << error.what();
  }
  run_over_tcp([](Rank& rank) {
    interference.no_ipv4 = true;
    const Side side{rank};
    side.greet(side.worker);
    EXPECT_EQ(detail::net::remote_address(detail::Fd{::dup(data_socket())}).host(), "::1");
    rank.meet();
  });
}

}  // namespace
}  // namespace weft::test
