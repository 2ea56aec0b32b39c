#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "test/support/command.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

CommandResult alone(const char* scenario) { return run_command({SCENARIO, scenario}); }
CommandResult on_two(const char* scenario) { return run_command({MPIEXEC, "-n", "2", SCENARIO, scenario}); }

void expect_end(const CommandResult& result, int status, const char* message) {
  EXPECT_EQ(result.status, status) << result;
  EXPECT_THAT(result.err, HasSubstr(message));
}

void expect_output(const CommandResult& result, const char* output) {
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, output);
}

TEST(MpiProcess, AFatalErrorEndsTheJobAndNamesTheArgument) {
  expect_end(on_two("bad_rank"), 6, "MPI_Send: dest is 9, but the communicator has ranks 0 to 1 (MPI_ERR_RANK)");
}

TEST(MpiProcess, AbortEndsTheJobWithItsCode) { expect_end(on_two("abort"), 42, "MPI_Abort"); }

TEST(MpiProcess, AMissingFunctionIsFatalByDefault) {
  expect_end(alone("unsupported"), 55, "MPI_Win_fence: Weft does not support this function");
}

TEST(MpiProcess, CallsOutsideInitAndFinalizeAreFatal) {
  expect_end(alone("early"), 16, "MPI_Comm_rank: called before MPI_Init");
  expect_end(alone("late"), 16, "MPI_Send: called after MPI_Finalize");
}

TEST(MpiProcess, ABadSettingFailsInit) {
  expect_end(run_command({SCENARIO}, {.environment = {"WEFT_SPIN_US=soon"}}), 16, "WEFT_SPIN_US");
}

TEST(MpiProcess, WorldsHandlerStandsInUntilSelfIsGivenOne) {
  const CommandResult result = alone("world_handler");
  EXPECT_EQ(result.out, "returned 5\n");
  expect_end(result, 5, "MPI_Barrier: comm is MPI_COMM_NULL");
}

TEST(MpiProcess, AnExitHandlerCanFinalize) { expect_output(alone("phases"), "00 10 11 "); }

TEST(MpiProcess, FinalizeFirstDeletesTheAttributesOfSelfFromTheNewest) {
  expect_output(alone("attributes"), "newer10 older10 world10 ");
}

TEST(MpiProcess, FinalizeDeliversBufferedAndFreedSends) { expect_output(on_two("leave_sends"), "ww"); }

TEST(MpiProcess, RequestsForARankThatHasFinalizedCanStillBeTestedAndCancelled) {
  expect_output(on_two("outlast_source"), "failed 11, done 0, index 3, cancelled 111");
}

TEST(MpiProcess, AProfilerSeesOnlyTheProgramsCalls) {
  expect_output(on_two("profile"), "1 sends, 0 waits\n1 sends, 0 waits\n");
}

/// A port listens on every interface unless it is told otherwise.
CommandOptions on_loopback(const std::string& transports = "shm") {
  return {.environment = {"WEFT_INTERFACES=lo", "WEFT_TRANSPORTS=" + transports}};
}

CommandResult jobs_from_one(const char* part) { return run_command({DYNAMIC, part}, on_loopback()); }
CommandResult jobs_from_two(const char* part, const char* transports = "shm") {
  return run_command({MPIEXEC, "-n", "2", DYNAMIC, part}, on_loopback(transports));
}

TEST(MpiJobs, ThreeGenerationsMergeAndRegroup) {
  expect_output(jobs_from_one("family"), "4 processes, 4 on the first host\n");
  expect_output(jobs_from_two("family"), "5 processes, 5 on the first host\n");
  expect_output(jobs_from_two("family", "tcp"), "5 processes, 5 on the first host\n");
}

TEST(MpiJobs, AFailedSpawnFillsInTheCodesAndLeavesTheParentsUsable) {
  expect_output(jobs_from_one("fail"), "");
  expect_output(jobs_from_two("fail"), "");
}

TEST(MpiJobs, MembersConnectOnFirstUseAndPendingRequestsFinish) { expect_output(jobs_from_one("first_use"), ""); }

TEST(MpiJobs, AReceiveFromAChildThatHasFinalizedCanBeCancelled) { expect_output(jobs_from_one("outlast"), ""); }

// The command ends only when no process has its output open.
TEST(MpiJobs, ALoneParentsDeathEndsItsChildren) { EXPECT_EQ(jobs_from_one("die").status, 128 + SIGKILL); }

TEST(MpiJobs, AChildsAbortEndsItsParent) {
  expect_end(jobs_from_one("lose"), 1, "rank 1.0 aborted the job with code 42");
  expect_end(run_command({MPIEXEC, DYNAMIC, "lose"}), 42, "rank 1.0 aborted the job with code 42");
}

TEST(MpiJobs, ThreadsOfSeparateLaunchesMeetAtOnePort) {
  Command server{{MPIEXEC, "-n", "2", DYNAMIC, "serve"}, on_loopback()};
  ASSERT_TRUE(server.wait_for_output("\n"));
  const std::string port = server.output();
  expect_output(run_command({DYNAMIC, "call", port}, on_loopback()), "");
  expect_output(server.finish(), port.c_str());
}

TEST(MpiJobs, AnAcceptRunsTheOperationsThatOthersWaitFor) { expect_output(jobs_from_two("combine"), ""); }

TEST(MpiJobs, APortThatIsUnansweredUnknownOrClosedIsAnError) { expect_output(jobs_from_two("ports"), ""); }

std::string contents(const char* path) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return text.str();
}

TEST(MpiManual, ListsWhatTheTableSupports) {
  ASSERT_THAT(contents(SUPPORTED), HasSubstr("`Send`"));
  EXPECT_TRUE(contents(MANUAL).find(contents(SUPPORTED) + '\n') != std::string::npos)
      << "Replace the table of functions in " MANUAL " with " SUPPORTED;
  ASSERT_THAT(contents(UNSUPPORTED), HasSubstr("`Win_fence`"));
  EXPECT_TRUE(contents(MANUAL).find(contents(UNSUPPORTED) + '\n') != std::string::npos)
      << "Replace the table of what is not supported in " MANUAL " with " UNSUPPORTED;
}

}  // namespace
}  // namespace weft::test
