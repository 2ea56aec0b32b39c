// The stall report and the timeline.

#include <csignal>
#include <map>
#include <nlohmann/json.hpp>

#include "test/api/tools/launch.hpp"

namespace weft::test {
namespace {

using testing::ContainsRegex;

const std::string stuck_job = STUCK_JOB;

/// Asks until the report has those words: a wait counts as stalled only after a while.
std::string report_with(const Command& job, const std::string& words) {
  for (;;) {
    const CommandResult result = run_command({bin_dir + "/weft-info", "--stalls", std::to_string(job.pid())});
    if (result.status != 0 || result.out.find(words) != std::string::npos) return result.out + result.err;
  }
}

TEST(Stalls, ARingOfSendsIsFoldedAndNamedAsADeadlock) {
  Command job{with_launcher({"-n", "4", stuck_job, "ring"})};
  ASSERT_TRUE(job.wait_for_output("ready", 4));
  EXPECT_THAT(report_with(job, "Deadlock"),
              AllOf(HasSubstr("stuck_job: 4 of its 4 ranks answered"), ContainsRegex("\nranks 0-3, for [0-9.]+ s:\n"),
                    HasSubstr("a send of 4 bytes to its rank +1 with tag 0 on halo\n"),
                    HasSubstr("4 bytes from its rank -1 with tag 0 on halo\n"), HasSubstr(" at stuck_job+0x"),
                    HasSubstr("Deadlock: rank 0 waits for rank 1, which waits for rank 2, which waits for rank 3, "
                              "which waits for rank 0.\n")));
}

TEST(Stalls, AWrongTagIsANearMiss) {
  Command job{with_launcher({"-n", "2", stuck_job, "tag"})};
  ASSERT_TRUE(job.wait_for_output("ready", 2));
  EXPECT_THAT(report_with(job, "Deadlock"),
              AllOf(HasSubstr("is in MPI_Recv"), HasSubstr("is in MPI_Bcast"),
                    HasSubstr("a receive from rank 0 for a collective on MPI_COMM_WORLD"),
                    HasSubstr("Near miss: rank 0 wants a message from rank 1 with tag 7 on MPI_COMM_WORLD, and holds "
                              "one from rank 1 with tag 8 on MPI_COMM_WORLD.\n")));
}

TEST(Stalls, ASlowJobIsNoDeadlockAndGoesOn) {
  Command job{with_launcher({"-n", "2", stuck_job, "slow"}), {.terminal = true}};
  ASSERT_TRUE(job.wait_for_output("ready", 2));
  std::string report;
  while (!testing::Value(report, ContainsRegex("for (0\\.[3-9]|[1-9])"))) report = report_with(job, "MPI_Bcast");
  EXPECT_THAT(report, AllOf(HasSubstr("computes, or polls"), Not(HasSubstr("Deadlock"))));
  job.type("x\n");
  EXPECT_EQ(job.finish().status, 0);
}

TEST(Stalls, AStoppedRankIsNamed) {
  Command job{with_launcher({"-n", "1", stuck_job, "ring"})};
  ASSERT_TRUE(job.wait_for_output("\n"));
  const int rank = std::stoi(job.output().substr(job.output().find(' ')));
  ::kill(rank, SIGSTOP);
  EXPECT_THAT(report_with(job, "does not answer"), HasSubstr("Process " + std::to_string(rank) + " does not answer"));
}

TEST(Stalls, ATimeoutReportsBeforeItEndsTheJob) {
  const CommandResult result = launch({"--timeout", "2", "-n", "2", stuck_job, "ring"});
  expect_failure(result, 124, "timed out");
  EXPECT_THAT(result.err, HasSubstr("of its 2 ranks answered"));
  expect_failure(run_command({bin_dir + "/weft-info", "--stalls", std::to_string(::getpid())}), 1, "no such process");
}

TEST(Timeline, HasATrackForEachRankAndAnArrowForEachMessage) {
  const Scratch scratch;
  const CommandResult result =
      launch({"-n", "3", stuck_job, "none"}, {.environment = {"WEFT_TRACE_DIR=" + scratch.path}});
  ASSERT_EQ(result.status, 0) << result;
  std::stringstream text;
  text << std::ifstream{std::filesystem::directory_iterator{scratch.path} -> path()}.rdbuf() << ']';
  std::map<std::string, nlohmann::json> sent;
  std::map<std::string, nlohmann::json> arrived;
  for (const nlohmann::json& event : nlohmann::json::parse(text)) {
    if (!event.contains("bind_id")) continue;
    EXPECT_TRUE((event.contains("flow_out") ? sent : arrived).emplace(event["bind_id"], event).second);
  }
  EXPECT_GE(sent.size(), 3000);
  ASSERT_EQ(sent.size(), arrived.size());
  for (const auto& [id, start] : sent) {
    const nlohmann::json& end = arrived.at(id);
    EXPECT_EQ(start["args"]["peer"].get<int>() + 1, end["pid"].get<int>());
    EXPECT_EQ(start["args"]["bytes"].get<int>(), end["args"]["bytes"].get<int>());
  }
  expect_failure(launch({"-n", "1", stuck_job, "none"}, {.environment = {"WEFT_TRACE_DIR=" + scratch.path + "/none"}}),
                 16, "WEFT_TRACE_DIR: cannot write");
}

}  // namespace
}  // namespace weft::test
