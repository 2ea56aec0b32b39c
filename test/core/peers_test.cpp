#include "core/service/peers.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <weft/worker.hpp>

#include "core/base/wire.hpp"
#include "core/control/unix_network.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

Letter greeting_to(PeerKey peer, std::string bytes) {
  Letter letter;
  letter.kind = Letter::Kind::greet;
  letter.peer = peer;
  letter.worker = 3;
  letter.remote_worker = 5;
  letter.transport = "shm";
  letter.greeting.bytes = std::move(bytes);
  return letter;
}

bool mentions(const std::string& text, std::string_view words) { return text.find(words) != std::string::npos; }

TEST(ControlMessage, ALetterComesBackAsItsReaderSeesIt) {
  const std::string bytes{"a\0b", 3};
  const auto letter = std::get<Letter>(decode(encode(greeting_to(1, bytes))));
  EXPECT_EQ(letter.kind, Letter::Kind::greet);
  EXPECT_EQ(letter.worker, 5);
  EXPECT_EQ(letter.remote_worker, 3);
  EXPECT_EQ(letter.transport, "shm");
  EXPECT_EQ(letter.greeting.bytes, bytes);
  EXPECT_LE(encode(greeting_to(1, std::string(9999, 'x'))).bytes.size(), control_message_bytes);
}

TEST(ControlMessage, OneCutShortIsMalformed) {
  for (const std::string& whole : {encode(Hello{}).bytes, encode(greeting_to(1, "")).bytes, encode(Goodbye{}).bytes}) {
    for (std::size_t size = 0; size < whole.size(); ++size)
      EXPECT_TRUE(std::holds_alternative<Malformed>(decode({whole.substr(0, size), {}}))) << size;
  }
}

TEST(ControlMessage, NoDamageYieldsALetterThatIsOutOfRange) {
  const std::string whole = encode(greeting_to(1, "bytes")).bytes;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    for (int value = 0; value < 256; ++value) {
      std::string bytes = whole;
      bytes[at] = static_cast<char>(value);
      const ControlMessage message = decode({bytes, {}});
      const auto* letter = std::get_if<Letter>(&message);
      ASSERT_TRUE(!letter || (letter->kind <= Letter::Kind::broken && letter->worker < max_workers &&
                              letter->remote_worker < max_workers && letter->error != Errc{}));
    }
  }
}

TEST(Record, ReadsBackAndRefusesNonsense) {
  const Record record = parse_record(to_text({wire_version, ~0ULL, "[::1]:7"})).value();
  EXPECT_EQ(record.id, ~0ULL);
  EXPECT_EQ(record.address, "[::1]:7");
  const std::string version = std::to_string(wire_version);
  for (const std::string& text : {std::string{}, version, version + ":", version + ":zz:", "x" + version + ":1:"})
    EXPECT_FALSE(parse_record(text)) << text;
}

/// Two processes' control links, on real sockets. The test says which of them runs next, and what time it is.
class TwoPeers final : public Clock, Launcher {
 public:
  struct Side {
    Side(TwoPeers& both, int rank) : reactor{both} {
      peers.emplace(reactor, static_cast<Launcher&>(both), *network, guests,
                    Job{.rank = rank, .size = 2, .name = "job", .id = 7}, 30s,
                    [this](Letter letter) { letters.push_back(std::move(letter)); });
      record = peers->record();
    }

    Reactor reactor;
    std::unique_ptr<ControlNetwork> network = std::make_unique<UnixNetwork>("");
    GuestBook guests;
    std::optional<Peers> peers;
    std::optional<std::string> record;
    std::vector<Letter> letters;
  };

  void settle() {
    for (int turn = 0; turn < 20; ++turn) sides[turn % 2].reactor.turn(false);
  }

  /// Sends from rank 0, and returns why that failed.
  const Letter& failure_of_a_letter() {
    sides[0].letters.clear();
    sides[0].peers->forward(greeting_to(1, ""));
    settle();
    EXPECT_EQ(sides[0].letters.at(0).kind, Letter::Kind::gone);
    return sides[0].letters.at(0);
  }

  /// What rank 0 prints if only it runs, after that long.
  std::string warnings_after(Duration pause) {
    testing::internal::CaptureStderr();
    time += pause;
    sides[0].reactor.turn(false);
    return testing::internal::GetCapturedStderr();
  }

  Time time;
  std::array<Side, 2> sides{Side{*this, 0}, Side{*this, 1}};

 private:
  [[nodiscard]] Time now() const noexcept override { return time; }
  void look_up(int rank, std::function<void(std::optional<std::string>)> done) override { done(sides.at(rank).record); }
  void connect(Reactor&, std::function<void(Job)>) override { ADD_FAILURE(); }
  void publish(const std::string&, Done) override { ADD_FAILURE(); }
  void barrier(Done) override { ADD_FAILURE(); }
  void finalize(Done) override { ADD_FAILURE(); }
  void abort(int) noexcept override { ADD_FAILURE(); }
};

TEST(Peers, DiallingEachOtherAtOnceLosesAndReordersNothing) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random{seed};
    TwoPeers both;
    std::array<std::size_t, 2> sent{};
    for (int step = 0; step < 16; ++step) {
      const PeerKey rank = random() % 2;
      auto& side = both.sides.at(rank);
      random() % 2 ? side.reactor.turn(false)
                   : side.peers->forward(greeting_to(1 - rank, std::to_string(sent.at(rank)++)));
    }
    both.settle();
    for (int rank = 0; rank < 2; ++rank) {
      const auto& letters = both.sides.at(rank).letters;
      ASSERT_EQ(letters.size(), sent.at(1 - rank)) << "seed " << seed;
      for (std::size_t i = 0; i < letters.size(); ++i) ASSERT_EQ(letters[i].greeting.bytes, std::to_string(i));
    }
  }
}

TEST(Peers, WishesForAChannelAllEndUpAtOneSide) {
  TwoPeers both;
  for (PeerKey rank = 0; rank < 2; ++rank) {
    Letter wish = greeting_to(1 - rank, "");
    wish.kind = Letter::Kind::want;
    both.sides.at(rank).peers->forward(std::move(wish));
  }
  both.settle();
  EXPECT_EQ(std::max(both.sides[0].letters.size(), both.sides[1].letters.size()), 2);
}

TEST(Peers, ALatePeerEarnsOneWarningAndNoFailure) {
  TwoPeers both;
  auto& [eager, late] = both.sides;
  eager.peers->forward(greeting_to(1, "at last"));
  EXPECT_EQ(both.warnings_after(0s), "");
  EXPECT_EQ(both.warnings_after(29s), "");
  EXPECT_TRUE(mentions(both.warnings_after(1s), "30 s for rank 1"));
  EXPECT_EQ(both.warnings_after(24h), "");
  both.settle();
  EXPECT_TRUE(eager.letters.empty());
  EXPECT_EQ(late.letters.at(0).greeting.bytes, "at last");
}

TEST(Peers, OneThatIsLateInAChannelsHandshakeEarnsAWarningToo) {
  TwoPeers both;
  const auto greet = [&](PeerKey from, int index) {
    Letter letter = greeting_to(1 - from, "");
    letter.worker = letter.remote_worker = index;
    both.sides.at(from).peers->forward(std::move(letter));
    both.settle();
  };
  greet(0, 1);
  greet(1, 1);
  greet(1, 2);
  greet(0, 2);
  EXPECT_EQ(both.warnings_after(24h), "");
  greet(0, 3);
  EXPECT_EQ(both.warnings_after(29s), "");
  EXPECT_TRUE(mentions(both.warnings_after(1s), "30 s for rank 1"));
  EXPECT_EQ(both.warnings_after(24h), "");
}

TEST(Peers, AnotherVersionIsRefusedByName) {
  TwoPeers both;
  both.sides[1].record = "9999:in a form yet to be invented";
  const Letter& failure = both.failure_of_a_letter();
  EXPECT_EQ(failure.error, Errc::protocol);
  EXPECT_TRUE(mentions(failure.greeting.bytes, "rank 1 speaks version 9999")) << failure.greeting.bytes;
}

TEST(Peers, OneThatPublishedNothingIsUnreachable) {
  TwoPeers both;
  both.sides[1].record.reset();
  EXPECT_EQ(both.failure_of_a_letter().error, Errc::unreachable);
}

TEST(Peers, OneThatNoLongerListensIsUnreachable) {
  TwoPeers both;
  both.sides[1].peers.reset();
  both.sides[1].network.reset();
  EXPECT_EQ(both.failure_of_a_letter().error, Errc::unreachable);
}

TEST(Peers, AHangUpIsDeathUnlessAGoodbyeCameFirst) {
  for (const bool polite : {false, true}) {
    TwoPeers both;
    both.sides[1].peers->forward(greeting_to(0, ""));
    both.settle();
    polite ? both.sides[1].peers->say_goodbye() : both.sides[1].peers.reset();
    both.settle();
    EXPECT_EQ(both.failure_of_a_letter().error, polite ? Errc::peer_closed : Errc::peer_failed);
  }
}

TEST(Peers, ACallerWithTheWrongHelloIsTurnedAwayAndHarmsNobody) {
  TwoPeers both;
  const Record callee = parse_record(*both.sides[1].record).value();
  const std::string other_version = pack(wire_version + 1) + pack(std::uint32_t{1});
  testing::internal::CaptureStderr();
  for (const std::string& bytes : {std::string{"?"}, other_version, encode(Welcome{}).bytes,
                                   encode(Hello{.id = 1, .callee = callee.id, .job = 0, .rank = 0}).bytes}) {
    bool closed = false;
    const auto link = both.sides[0].network->dial(callee.id, callee.address);
    link->on_message = [](Greeting answer) { EXPECT_TRUE(std::holds_alternative<Goodbye>(decode(std::move(answer)))); };
    link->on_closed = [&](const std::string&) { closed = true; };
    link->send({bytes, {}});
    both.settle();
    EXPECT_TRUE(closed);
  }
  EXPECT_TRUE(mentions(testing::internal::GetCapturedStderr(), "version " + std::to_string(wire_version + 1)));
  both.sides[0].peers->forward(greeting_to(1, "real"));
  both.settle();
  EXPECT_EQ(both.sides[1].letters.at(0).greeting.bytes, "real");
}

}  // namespace
}  // namespace weft::detail
