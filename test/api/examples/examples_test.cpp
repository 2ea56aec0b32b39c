#include <gtest/gtest.h>

#include <csignal>

#include "test/support/command.hpp"

namespace weft::test {
namespace {

std::string output_of(const std::vector<std::string>& command) {
  const CommandResult result = run_command(command);
  EXPECT_EQ(result.status, 0) << result;
  return result.out;
}

std::string address_of(Command& server) {
  EXPECT_TRUE(server.wait_for_output("\n"));
  return server.output().substr(0, server.output().find('\n'));
}

TEST(Example, HelloGreetsFromEveryRank) {
  EXPECT_EQ(output_of({WEFT_MPIEXEC, "-n", "3", WEFT_EXAMPLES "hello"}),
            "hello from rank 0\nhello from rank 1\nhello from rank 2\n");
}

// After 100 steps, cell k has 1000 * C(200, 100 + k) / 4^100, summed over the ways round the ring.
TEST(Example, HaloSpreadsTheHeatBinomially) {
  EXPECT_EQ(output_of({WEFT_MPIEXEC, "-n", "3", WEFT_EXAMPLES "halo"}), "cell 0: 56.3485\ncell 8: 29.787\n");
}

TEST(Example, KeyValueKeepsShortAndLongValuesForLaterClients) {
  const std::string program = WEFT_EXAMPLES "key_value";
  Command server{{program}};
  const std::string address = address_of(server);
  const std::string essay(100'000, 'e');
  EXPECT_EQ(output_of({program, address, "a=1", "b", "c=" + essay}), "a is 1\nb is not set\nc is " + essay + '\n');
  EXPECT_EQ(output_of({program, address, "c", "a="}), "c is " + essay + "\na is \n");
}

TEST(Example, AsioServiceAnswersAndStopsOnASignal) {
  const std::string program = WEFT_EXAMPLES "asio_service";
  Command server{{program}};
  const std::string address = address_of(server);
  EXPECT_EQ(output_of({program, address, "one"}), "one\n");
  EXPECT_EQ(output_of({program, address, "two"}), "two\n");
  ASSERT_EQ(kill(server.pid(), SIGTERM), 0);
  const CommandResult result = server.finish();
  EXPECT_EQ(result.status, 0) << result;
}

TEST(Example, TaskFarmSurvivesAKilledWorker) {
  const std::string program = WEFT_EXAMPLES "task_farm";
  Command farm{{program}};
  const std::string address = address_of(farm);
  Command victim{{program, address, "60000"}};
  ASSERT_TRUE(victim.wait_for_output("working on task 0\n"));
  Command survivor{{program, address}};
  ASSERT_TRUE(survivor.wait_for_output("working on task 19\n"));
  ASSERT_EQ(kill(victim.pid(), SIGKILL), 0);

  EXPECT_TRUE(farm.wait_for_output("task 0 is handed out again"));
  const CommandResult result = farm.finish();
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_TRUE(result.out.ends_with("\n9592 primes below 100000\n")) << result;
  EXPECT_EQ(survivor.finish().status, 0);
}

}  // namespace
}  // namespace weft::test
