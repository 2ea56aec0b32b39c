// A result arrives only once everything has closed the launcher's output. So a test that leaves that output with a
// process, as descriptor 3, also shows that the process is gone.
#include <csignal>

#include "api/tools/mpiexec/ending.hpp"
#include "test/api/tools/launch.hpp"

namespace weft::test {
namespace {

TEST(Failure, EndsTheJobAndNamesTheRank) {
  expect_failure(launch({"-n", "3", client, "2=exit:7", "pause"}), 7, "rank 2 (" + client + ") exited with status 7");
  expect_failure(launch({"-n", "3", client, "1=raise:9", "pause"}), 137,
                 "rank 1 (" + client + ") was killed by signal 9");
}

TEST(Failure, ExitWithoutFinalizeIsOne) {
  expect_failure(launch({"-n", "2", client, "init", "barrier", "1=exit:0", "pause"}), 1, "without finalizing");
}

TEST(Failure, AllRanksExitingWithoutFinalizeIsOnlyAWarning) {
  const auto result = launch({"-n", "2", client, "init", "barrier", "exit:0"});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.err, testing::HasSubstr("without finalizing"));
}

TEST(Failure, AfterFinalizeLetsTheOthersFinish) {
  const Scratch scratch;
  const std::string gone = scratch.fifo("gone");
  const auto result = launch(
      {client, "init", "finalize", "hold:" + gone, "exit:3", ":", "sh", "-c", "cat $0; sleep 0.3; echo results", gone});
  expect_failure(result, 3, "rank 0");
  EXPECT_EQ(result.out, "results\n");
}

TEST(Failure, ABarrierThatCannotCompleteDoesNotHang) {
  const Scratch scratch;
  const std::string gone = scratch.fifo("gone");
  const std::string message = "rank 1 left the job while other ranks wait";
  expect_failure(launch({client, "await-end:" + gone, "init", "barrier", ":", client, "hold:" + gone}), 1, message);
  expect_failure(launch({client, "tell:cmd=barrier_in", "ask:cmd=get_appnum", "hold:" + gone, "exit:0", ":", client,
                         "await-end:" + gone, ":", client, "barrier"}),
                 1, "left the job while other ranks wait");
  expect_failure(launch({"-n", "2", client, "1=hang-up", "1=pause", "init", "barrier"}), 1, message);
}

TEST(Failure, AbortGivesItsCode) {
  for (const auto& [code, status] : {std::pair{"42", 42}, {"256", 1}, {"-1", 255}, {"0", 0}}) {
    const std::string abort = std::string{"1=tell:cmd=abort exitcode="} + code + " message=out of luck";
    expect_failure(launch({"-n", "2", client, "init", abort, "1=exit:5", "pause"}), status,
                   std::string{"rank 1 aborted the job with code "} + code + ": out of luck");
  }
}

TEST(Failure, TheRankThatDiedIsBlamedAndNotThePeerThatNoticed) {
  const Scratch scratch;
  const std::string link = scratch.fifo("link");
  for (int round = 0; round < 20; ++round) {
    expect_failure(launch({client, "init", "await-end:" + link, "tell:cmd=abort exitcode=1", "exit:1", ":", client,
                           "init", "hold:" + link, "raise:15"}),
                   143, "rank 1 (" + client + ") was killed by signal 15");
  }
}

TEST(Failure, AnAbortLeavesTimeForItsCauseToBeHeardOf) {
  using namespace mpiexec;
  Ending ending{[] { return std::vector<pid_t>{}; }};
  const Time start{};
  ending.blame(judge_abort({0, 0}, 1, ""), start);
  const Time later = start + std::chrono::milliseconds{50};
  ASSERT_GT(ending.advance(start), later);
  ending.blame(*judge_exit({0, 1}, "app", SIGSEGV, Stage::initialized), later);
  ending.blame(judge_abort({0, 2}, 1, ""), later);
  EXPECT_EQ(ending.verdict()->status, 128 + SIGSEGV);
}

TEST(Failure, RanksThatIgnoreTheRequestToEndAreKilled) {
  const Scratch scratch;
  expect_failure(launch({"sh", "-c", "trap '' TERM; : >$0; sleep 600", scratch.fifo("ready"), ":", client,
                         "await-end:" + scratch.path + "/ready", "exit:4"}),
                 4, "rank 1");
}

TEST(Failure, TheTimeLimitEndsTheJob) {
  expect_failure(launch({"--timeout", "0.05", "-n", "2", "sleep", "600"}), 124, "timed out after 0.05 s");
  expect_failure(launch({"sleep", "600"}, {.environment = {"MPIEXEC_TIMEOUT=0.05"}}), 124, "timed out");
}

TEST(Signals, EndTheRanksAndTheirDescendants) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGKILL}) {
    Command job{script(R"(exec mpiexec -n 2 sh -c 'setsid -f sh -c "echo ready; exec sleep 600"; sleep 600; :' 3>&1)")};
    ASSERT_TRUE(job.wait_for_output("ready", 2));
    ::kill(job.pid(), signal);
    EXPECT_EQ(job.finish().status, 128 + signal);
  }
}

TEST(Signals, KillingTheSupervisorLeavesNothingEither) {
  expect_failure(run_command(script("mpiexec sh -c 'setsid -f sleep 600; kill -9 $PPID; sleep 600' 3>&1")), 137,
                 "supervisor was killed");
}

TEST(Signals, RanksMayHandleThem) {
  Command job{with_launcher({"-n", "2", "bash", "-c", R"(trap 'echo one' USR1; trap 'echo two' USR2
      trap 'echo saved; exit' TERM; sleep 600 & echo ready; while :; do wait; done)"})};
  ASSERT_TRUE(job.wait_for_output("ready", 2));
  for (const auto& [signal, text] : {std::pair{SIGUSR1, "one"}, {SIGUSR2, "two"}, {SIGTERM, "saved"}}) {
    ::kill(job.pid(), signal);
    ASSERT_TRUE(job.wait_for_output(text, 2)) << job.output();
  }
  expect_failure(job.finish(), 143, "SIGTERM");
}

TEST(Signals, StopAndContinueReachTheRanks) {
  const Scratch scratch;
  scratch.fifo("pid");
  expect_lines(run_command(script(R"(mpiexec sh -c 'echo $$ >pid; exec sleep 600' 2>/dev/null & read -r rank <pid
      await() { until grep -q "^State:.$2" /proc/$1/status; do sleep 0.01; done; }
      kill -TSTP $!; await $rank T; await $! T
      kill -CONT $!; await $rank S
      kill -INT $!; wait $!; echo $?)"),
                           {.directory = scratch.path}),
               {"130"});
}

TEST(Signals, RanksStartWithTheUsersMaskAndDispositions) {
  // Signals from 33 up are left out: the C library takes that one over in any process that has had a second thread.
  const std::string show = " grep -oP '^Sig(Blk|Ign):.*\\K.{8}$' /proc/self/status";
  expect_lines(run_command(script("nohup mpiexec" + show)), sorted_lines(run_command(script("nohup" + show)).out));
  expect_failure(run_command({"env", "--ignore-signal=CHLD", launcher, "false"}), 1, "exited with status 1");
}

TEST(Job, HelpersMayFinishButDaemonsDoNotOutliveIt) {
  expect_lines(run_command(script("mpiexec bash -c 'sleep 600 & echo late > >(cat)' 3>&1")), {"late"});
}

TEST(Job, HasMoreRanksThanTheSoftDescriptorLimitWhichTheyKeep) {
  expect_lines(run_command(script(R"(ulimit -Sn 64
      mpiexec -n 300 sh -c 'ulimit -Sn; exec $0 init barrier finalize' $client)")),
               Words(300, "64"));
}

TEST(Pmi, AnswersTheQuestionsOfStartUp) {
  expect_lines(
      launch({"-usize", "5", client, ":", client, "ask:cmd=init pmi_version=2 pmi_subversion=0", "init",
              "ask:cmd=get_maxes", "ask:cmd=get_appnum", "ask:cmd=get_universe_size",
              "ask:cmd=get kvsname={kvs} key=PMI_process_mapping", "ask:cmd=finalize"}),
      {"cmd=response_to_init rc=-1 pmi_version=1 pmi_subversion=1",
       "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024", "cmd=appnum rc=0 appnum=1",
       "cmd=universe_size rc=0 size=5", "cmd=get_result rc=0 value=(vector,(0,1,2))", "cmd=finalize_ack rc=0"});
}

TEST(Pmi, WhatIsPutBeforeABarrierIsSeenAfterIt) {
  const std::string put = "cmd=put_result rc=0";
  expect_lines(
      launch({"-n", "2", client, "init", "barrier", "ask:cmd=put kvsname={kvs} key=k{rank} value=a b={rank}", "barrier",
              "0=ask:cmd=get kvsname={kvs} key=k1", "1=ask:cmd=get kvsname={kvs} key=k0", "finalize"}),
      {put, put, "cmd=get_result rc=0 value=a b=0", "cmd=get_result rc=0 value=a b=1"});
}

TEST(Pmi, RefusesWhatItCannotStoreOrFind) {
  expect_lines(
      launch({client, "init", "ask:cmd=get kvsname={kvs} key=none", "ask:cmd=get kvsname=other key=k",
              "ask:cmd=put kvsname={kvs} key=k value=" + std::string(1024, 'v'), "ask:cmd=lookup_name service=s",
              "ask:cmd=publish_name service=s port=p", "ask:cmd=publish_name service=s port=q",
              "ask:cmd=lookup_name service=s", "finalize"}),
      {"cmd=get_result rc=-1 msg=key_not_found", "cmd=get_result rc=-1 msg=unknown_kvsname",
       "cmd=put_result rc=-1 msg=value_too_long", "cmd=lookup_result rc=-1 msg=service_not_found",
       "cmd=publish_result rc=0", "cmd=publish_result rc=-1 msg=already_published", "cmd=lookup_result rc=0 port=p"});
}

TEST(Pmi, ServesRequestsSentAheadAndProgramsInSequence) {
  expect_lines(launch({client, "pipeline:20000"}), {});
  expect_lines(launch({"-n", "2", "sh", "-c", "$0 init barrier finalize && $0 init barrier finalize", client}), {});
}

TEST(Pmi, ABadRequestFailsTheJob) {
  for (const char* request :
       {"hello", "", "cmd=dance", "cmd=put key=k", "cmd=abort exitcode=x", "mcmd=spawn\nendcmd"}) {
    expect_failure(launch({client, std::string{"tell:"} + request, "pause"}), 1, "rank 0 sent a bad PMI request");
  }
  expect_failure(launch({"bash", "-c", "cat /dev/zero >&$PMI_FD"}), 1, "never ends");
}

std::string spawn_block(const Words& command, const std::string& more = "nprocs=1\n") {
  std::string block = "mcmd=spawn\nexecname=" + command[0] + "\nargcnt=" + std::to_string(command.size() - 1) + '\n';
  for (std::size_t i = 1; i < command.size(); ++i) block += "arg" + std::to_string(i) + '=' + command[i] + '\n';
  return block + more + "endcmd";
}

std::string with_info(const std::string& key, const std::string& value) {
  return "nprocs=1\ninfo_num=1\ninfo_key_0=" + key + "\ninfo_val_0=" + value + '\n';
}

TEST(Spawn, StartsAJobWithItsOwnKeysAndPlace) {
  const Scratch scratch;
  scratch.file("child", "echo $PMI_SPAWNED $PMI_RANK/$PMI_SIZE $A $PWD \"<$1><$2>\"; exec " + client + " barrier\n",
               0755);
  const std::string first = "nprocs=1\ntotspawns=2\npreput_num=1\npreput_key_0=parent\npreput_val_0=me\n";
  const Words reader{
      client,    "init", "barrier", "ask:cmd=get kvsname={kvs} key=parent", "ask:cmd=get kvsname={kvs} key=mine",
      "finalize"};
  expect_lines(
      launch({"-l", "-x", "A=a", client, "init", "ask:cmd=put kvsname={kvs} key=mine value=1",
              "tell:" + spawn_block(reader, first),
              "ask:" + spawn_block({"./child", "x y=z", ""}, "totspawns=2\n" + with_info("wdir", scratch.path)),
              "finalize"}),
      {"[0] cmd=put_result rc=0", "[0] cmd=spawn_result rc=0", "[1.0] cmd=get_result rc=0 value=me",
       "[1.0] cmd=get_result rc=-1 msg=key_not_found", "[1.1] 1 1/2 a " + scratch.path + " <x y=z><>"});
}

TEST(Spawn, HonoursPathAndHostAndLeavesRanksUnbound) {
  const Scratch scratch;
  const std::string show = "grep Cpus_allowed_list /proc/self/status";
  scratch.file("child", show, 0755);
  const std::string started = "cmd=spawn_result rc=0";
  expect_lines(
      launch({"--bind-to", "hwthread", client, "ask:" + spawn_block({"child"}, with_info("path", scratch.path)),
              "ask:" + spawn_block({"true"}, with_info("host", "localhost"))}),
      {started, started, sorted_lines(run_command(script(show)).out).at(0)});
}

TEST(Spawn, AFailedOneIsReportedAndTheJobGoesOn) {
  const Scratch scratch;
  const std::string broken = scratch.file("broken", "#!/no/such\n", 0755);
  const auto result = launch({client, "init", "ask:" + spawn_block({"no-such-program"}, "nprocs=2\n"),
                              "ask:" + spawn_block({"true"}, with_info("host", "far.invalid")),
                              "ask:" + spawn_block({"true"}, with_info("wdir", "/dev/null")),
                              "ask:" + spawn_block({"true"}, "nprocs=0\n"),
                              "tell:" + spawn_block({"sleep", "600"}, "nprocs=2\ntotspawns=2\n"),
                              "ask:" + spawn_block({broken}, "nprocs=1\ntotspawns=2\n"), "finalize"});
  EXPECT_EQ(result.status, 0) << result;
  const auto failed = [](const std::string& codes) {
    return testing::StartsWith("cmd=spawn_result rc=-1 errcodes=" + codes + " msg=");
  };
  EXPECT_THAT(sorted_lines(result.out),
              ElementsAre(failed("113"), failed("2,2"), failed("2,2,2"), failed("20"), failed("22")));
}

TEST(Spawn, ASpawnedRankThatFailsEndsTheWholeJob) {
  expect_failure(launch({client, "ask:" + spawn_block({client, "exit:6"}), "pause"}), 6, "rank 1.0 (");
}

TEST(Spawn, ManyLeaveNoDescriptorOrKeySpaceBehind) {
  const auto result = run_command(script(R"(ulimit -n 128
      mpiexec sh -c 'name=$($0 ask:cmd=get_my_kvsname); name=${name##*=}
        $0 spawn:200 "ask:cmd=get kvsname=${name%0}1 key=PMI_process_mapping"' $client | grep get_result)"));
  expect_lines(result, {"cmd=get_result rc=-1 msg=unknown_kvsname"});
}

}  // namespace
}  // namespace weft::test
