#include "core/bootstrap/pmi_client.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <cstdlib>

#include "test/support/payload.hpp"
#include "test/support/ranks.hpp"

namespace weft::detail {
namespace {

using test::throws;

/// A client that has joined, and the launcher's end of its socket.
class Pmi : public testing::Test {
 protected:
  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    server = Fd{ends[0]};
    client.emplace(Fd{ends[1]}, Job{.rank = 1, .size = 3, .local_size = 3});
    client->connect(reactor, [this](const Job& joined) { job = joined; });
    EXPECT_EQ(heard(), "cmd=init pmi_version=1 pmi_subversion=1\n");
    say("cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n");
    EXPECT_EQ(heard(), "cmd=get_my_kvsname\n");
    say("cmd=my_kvsname kvsname=" + job_name + "\n");
  }

  [[nodiscard]] std::string heard() const {
    std::array<char, 2048> bytes{};
    ::recv(server.get(), bytes.data(), bytes.size() - 1, MSG_DONTWAIT);
    return bytes.data();
  }

  void say(std::string_view text) {
    ::send(server.get(), text.data(), text.size(), MSG_NOSIGNAL);
    reactor.turn(false);
  }

  std::string job_name = "kvs_7";
  SteadyClock clock;
  Reactor reactor{clock};
  Fd server;
  std::optional<PmiClient> client;
  Job job;
};

TEST_F(Pmi, SendsOneCommandAtATimeAndAnswersInOrder) {
  EXPECT_EQ(job.name, "kvs_7");
  std::string order;
  client->publish("1:ab:", [&] { order += 'p'; });
  client->barrier([&] { order += 'b'; });
  client->look_up(2, [&](const auto& record) { order += record.value_or("none"); });
  client->finalize([&] { order += 'f'; });
  EXPECT_EQ(heard(), "cmd=put kvsname=kvs_7 key=weft-1 value=1:ab:\n");
  say("cmd=put_result rc=0 msg=success\n");
  EXPECT_EQ(heard(), "cmd=barrier_in\n");
  EXPECT_EQ(order, "p");
  say("cmd=barrier_out\n");
  EXPECT_EQ(heard(), "cmd=get kvsname=kvs_7 key=weft-2\n");
  say("cmd=get_result rc=0 msg=success value=1:cd:\n");
  EXPECT_EQ(heard(), "cmd=finalize\n");
  say("cmd=finalize_ack\n");
  EXPECT_EQ(order, "pb1:cd:f");
  server = {};
  EXPECT_NO_THROW(reactor.turn(false));
}

TEST_F(Pmi, AReplyMayComeInPieces) {
  std::optional<std::string> record;
  client->look_up(0, [&](const auto& found) { record = found; });
  for (const char byte : std::string_view{"cmd=get_result  value=x=y rc=0"}) say({&byte, 1});
  EXPECT_EQ(record, std::nullopt);
  say("\n");
  EXPECT_EQ(record, "x=y");
}

TEST_F(Pmi, AMissingKeyIsNoError) {
  std::optional<std::string> record = "unanswered";
  client->look_up(0, [&](const auto& found) { record = found; });
  say("cmd=get_result rc=-1 msg=key_not_found value=unknown\n");
  EXPECT_EQ(record, std::nullopt);
}

TEST_F(Pmi, ARefusalIsQuoted) {
  client->publish("record", [] { ADD_FAILURE(); });
  EXPECT_TRUE(throws(Errc::launcher, "no_room", [&] { say("cmd=put_result rc=-1 msg=no_room\n"); }));
}

TEST_F(Pmi, AnAnswerToAnotherQuestionIsAnError) {
  client->barrier([] { ADD_FAILURE(); });
  EXPECT_TRUE(throws(Errc::launcher, "cmd=barrier_in", [&] { say("cmd=put_result rc=0\n"); }));
  EXPECT_TRUE(throws(Errc::launcher, "unasked", [&] { say("cmd=barrier_out\n"); }));
}

TEST_F(Pmi, AnEndlessReplyIsAnError) {
  EXPECT_TRUE(throws(Errc::launcher, "no end", [&] {
    for (int i = 0; i < 100; ++i) say(std::string(1000, 'x'));
  }));
}

TEST_F(Pmi, ALostLauncherIsAnError) {
  server = {};
  EXPECT_TRUE(throws(Errc::launcher, "has gone", [&] { reactor.turn(false); }));
  EXPECT_TRUE(throws(Errc::launcher, "has gone", [&] { client->barrier([] {}); }));
}

class SlurmPmi : public Pmi {
 protected:
  SlurmPmi() {
    job_name = "7.0";
    ::setenv("SLURM_JOB_ID", "7", 1);
    ::setenv("SLURM_OVERLAP", "1", 1);
  }

  void TearDown() override {
    ::unsetenv("SLURM_JOB_ID");
    ::unsetenv("SLURM_OVERLAP");
  }

  void spawn() {
    client->spawn({.command = "child"}, "port", [this](const std::string&) { ++refusals; });
    EXPECT_TRUE(heard().starts_with("mcmd=spawn"));
  }

  int refusals = 0;
};

TEST_F(SlurmPmi, NothingWaitsForTheAnswerToASpawn) {
  spawn();
  spawn();
  bool finalized = false;
  client->finalize([&] { finalized = true; });
  EXPECT_EQ(heard(), "cmd=finalize\n");
  say("cmd=spawn_result rc=0\ncmd=finalize_ack rc=0\n");
  EXPECT_TRUE(finalized);
  EXPECT_EQ(refusals, 0);
}

TEST_F(SlurmPmi, ARefusalReachesEverySpawnThatItMayMean) {
  spawn();
  spawn();
  say("cmd=spawn_result rc=0\ncmd=spawn_result rc=1\n");
  EXPECT_EQ(refusals, 1);
  spawn();
  spawn();
  say("cmd=spawn_result rc=1\n");
  EXPECT_EQ(refusals, 3);
}

TEST(PmiEnvironment, ABadVariableIsNamed) {
  for (const std::string variable : {"PMI_RANK=1", "PMI_RANK=-1", "PMI_SIZE=many", "PMI_FD=x", "PMI_FD=999"}) {
    test::run_ranks({.ranks = 1, .environment = {variable}}, [&](test::Rank&) {
      EXPECT_TRUE(throws(Errc::launcher, variable.substr(0, variable.find('=')), [] { Context{}; }));
    });
  }
}

TEST(PmiEnvironment, ARankJoinsOnlyOnce) {
  test::run_ranks({}, [](test::Rank& rank) {
    EXPECT_EQ(Context{}.rank(), rank.index);
    EXPECT_TRUE(throws(Errc::launcher, "already left", [] { Context{}; }));
  });
}

}  // namespace
}  // namespace weft::detail
