#include <gmock/gmock.h>
#include <poll.h>

#include "core/base/wire.hpp"
#include "net/control/interfaces.hpp"
#include "net/control/tcp_door.hpp"
#include "net/control/tcp_link.hpp"
#include "net/socket.hpp"

namespace weft::detail::net {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class HandClock final : public Clock {
 public:
  [[nodiscard]] Time now() const noexcept override { return time; }
  Time time;
};

/// What a link has reported.
struct End {
  explicit End(std::unique_ptr<ControlLink> made) : link{std::move(made)} {
    link->on_message = [this](const Greeting& message) { messages.push_back(message.bytes); };
    link->on_closed = [this](const std::string& why) { closed = why; };
  }

  void say(std::string bytes) const { link->send({.bytes = std::move(bytes), .descriptors = {}}); }

  std::unique_ptr<ControlLink> link;
  std::vector<std::string> messages;
  std::optional<std::string> closed;
};

bool has(const Fd& socket, short events) {
  pollfd wanted{.fd = socket.get(), .events = events, .revents = 0};
  return ::poll(&wanted, 1, 0) == 1;
}

void write(const Fd& socket, const std::string& bytes) {
  ASSERT_EQ(::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), static_cast<ssize_t>(bytes.size()));
}

/// What has arrived.
std::string read(const Fd& socket) {
  std::string bytes(4096, '\0');
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(0, ::recv(socket.get(), bytes.data(), bytes.size(), 0))));
  return bytes;
}

/// Time passes only when a test says so.
class Links : public testing::Test {
 protected:
  Links() { door.listen_at(Address::loopback(AF_INET)); }

  [[nodiscard]] Address address() const { return split_addresses(door.address()).at(0); }

  End& dial(const std::vector<Address>& addresses, std::string_view secret = "secret") {
    return dialled.emplace_back(std::make_unique<TcpLink>(reactor, addresses, Key{secret}, 30s));
  }

  void turn_until(const std::function<bool()>& condition, Duration step = {}) {
    for (; !condition(); clock.time += step) reactor.turn(false);
  }

  Fd stranger() {
    Fd socket = start_connecting(address());
    turn_until([&] { return has(socket, POLLOUT); });
    reactor.turn(false);
    return socket;
  }

  Fd take_call(const Fd& listener) {
    Fd socket;
    turn_until([&] { return static_cast<bool>(socket = accept_from(listener)); });
    return socket;
  }

  std::string hear(const Fd& socket) {
    turn_until([&] { return has(socket, POLLIN); });
    return read(socket);
  }

  void expect_door_works(const std::vector<Address>& addresses, Duration step = {}) {
    dial(addresses).say("hello");
    turn_until([&] { return dialled.back().closed || (!accepted.empty() && !accepted.back().messages.empty()); }, step);
    ASSERT_EQ(dialled.back().closed, std::nullopt);
    EXPECT_EQ(accepted.size(), 1U);
    EXPECT_EQ(accepted.back().messages.at(0), "hello");
  }

  std::string failure_of(const End& end) {
    turn_until([&] { return end.closed.has_value(); });
    return *end.closed;
  }

  HandClock clock;
  Reactor reactor{clock};
  std::list<End> accepted;
  std::list<End> dialled;
  TcpDoor door{reactor, Key{"secret"}, 30s, [this](auto link) { accepted.emplace_back(std::move(link)); }};
  const Fd other_listener = listen_on(Address::loopback(AF_INET));
  const Address other = local_address(other_listener);
};

TEST_F(Links, FinishingDeliversEverythingAlsoWithBytesUnread) {
  ASSERT_NO_FATAL_FAILURE(expect_door_works({address()}));
  End& dialler = dialled.back();
  End& callee = accepted.back();
  EXPECT_EQ(dialler.link->facts().peer_address, "127.0.0.1");
  EXPECT_FALSE(callee.link->facts().same_host);
  std::vector<std::string> sent{"hello"};
  for (std::size_t i = 0; i < 4000; ++i)
    dialler.say(sent.emplace_back(control_message_bytes - i, static_cast<char>(i)));
  callee.say("unread");
  dialler.link->finish();
  turn_until([&] { return dialler.closed && callee.closed; });
  EXPECT_TRUE(callee.messages == sent);
}

TEST_F(Links, AnOverlongMessageEndsTheLink) {
  dial({address()}).say(std::string(control_message_bytes + 1, 'x'));
  turn_until([&] { return !accepted.empty(); });
  EXPECT_THAT(failure_of(accepted.back()), HasSubstr("too long"));
}

TEST_F(Links, AWrongSecretAndARefusalAreBothNamed) {
  const Fd bound = Fd::open("socket", [] { return ::socket(AF_INET, SOCK_STREAM, 0); });
  ASSERT_EQ(::bind(bound.get(), Address::loopback(AF_INET).data(), sizeof(sockaddr_in)), 0);
  const Address refusing = local_address(bound);
  EXPECT_EQ(failure_of(dial({refusing, address()}, "guess")),
            refusing.text() + ": Connection refused; " + address().text() + ": has another secret");
  EXPECT_TRUE(accepted.empty());
}

TEST_F(Links, TheRightPeerWinsOverASilentAddressAndAnotherProcess) {
  TcpDoor wrong{reactor, Key{"another"}, 30s, [](auto) { ADD_FAILURE() << "the wrong process took the link"; }};
  wrong.listen_at(Address::loopback(AF_INET));
  expect_door_works({other, split_addresses(wrong.address()).at(0), address()}, 1ms);
}

TEST_F(Links, ACalleeMustProveTheSecretTooAndNeverSeesIt) {
  const End& dialler = dial({other});
  const Fd callee = take_call(other_listener);
  std::string heard = hear(callee);
  write(callee, pack(Opening::make()));
  const std::string proof = hear(callee);
  write(callee, proof);
  EXPECT_THAT(failure_of(dialler), HasSubstr("has another secret"));
  heard += proof + read(callee);
  EXPECT_EQ(heard.size(), 64U);
  EXPECT_EQ(heard.find("secret"), std::string::npos);
  EXPECT_EQ(heard.find(pack(Key{"secret"}.bytes)), std::string::npos);

  // Nor does that proof serve for another connection.
  const Fd again = stranger();
  write(again, heard);
  turn_until([&] { return has(again, POLLRDHUP); });
  EXPECT_TRUE(accepted.empty());
}

TEST_F(Links, BothEndsLearnOfAnotherVersion) {
  Opening newer = Opening::make();
  newer.version = wire_version + 1;
  const End& dialler = dial({other});
  const Fd callee = take_call(other_listener);
  write(callee, pack(newer));
  EXPECT_THAT(failure_of(dialler), HasSubstr(version_mismatch(newer.version)));

  testing::internal::CaptureStderr();
  const Fd caller = stranger();
  write(caller, pack(newer));
  turn_until([&] { return has(caller, POLLRDHUP); });
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr(version_mismatch(newer.version)));
  const std::string answer = read(caller);
  std::string_view rest = answer;
  EXPECT_EQ(take<Opening>(rest).value().version, wire_version);
}

TEST_F(Links, GarbageIsDroppedAtOnceAndSilenceInTime) {
  const Fd silent = stranger();
  const Fd noisy = stranger();
  write(noisy, "GET / HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n");
  turn_until([&] { return has(noisy, POLLRDHUP); });
  EXPECT_EQ(read(noisy), "");
  EXPECT_FALSE(has(silent, POLLRDHUP));
  clock.time += 10s;
  turn_until([&] { return has(silent, POLLRDHUP); });
  expect_door_works({address()});
}

TEST_F(Links, ACrowdOfStrangersIsBoundedAndKeepsNobodyOut) {
  std::vector<Fd> crowd;
  crowd.reserve(TcpDoor::most_strangers + 50);
  for (std::size_t i = 0; i < TcpDoor::most_strangers + 50; ++i) crowd.push_back(stranger());
  const auto kept = [&] { return std::ranges::count_if(crowd, [](const Fd& one) { return !has(one, POLLRDHUP); }); };
  const Time start = clock.time;
  ASSERT_NO_FATAL_FAILURE(expect_door_works({address()}, 1ms));
  EXPECT_LE(kept(), TcpDoor::most_strangers);
  EXPECT_LT(clock.time - start, 10s) << "it was the deadline that made room";
}

TEST_F(Links, ADiallerThatIsHungUpOnTriesAgainButNotForEver) {
  const End& dialler = dial({other});
  int calls = 0;
  turn_until([&] {
    calls += accept_from(other_listener) ? 1 : 0;
    return dialler.closed.has_value();
  });
  EXPECT_GT(calls, 1);
  EXPECT_THAT(*dialler.closed, HasSubstr("hung up"));
}

}  // namespace
}  // namespace weft::detail::net
