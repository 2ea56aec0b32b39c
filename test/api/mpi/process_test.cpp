#include <gmock/gmock.h>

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

std::string contents(const char* path) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return text.str();
}

TEST(MpiManual, ListsWhatTheTableSupports) {
  ASSERT_THAT(contents(SUPPORTED), HasSubstr("`Send`"));
  EXPECT_TRUE(contents(MANUAL).find(contents(SUPPORTED) + '\n') != std::string::npos)
      << "Replace the table of functions in " MANUAL " with " SUPPORTED;
}

}  // namespace
}  // namespace weft::test
