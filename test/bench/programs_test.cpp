// The programs run briefly and check their data. How fast they are is no test's business.
#include <gmock/gmock.h>
#include <sched.h>

#include "bench/harness/payload.h"
#include "test/support/command.hpp"

namespace weft::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words job(int ranks, const char* program) { return {WEFT_BIN "mpiexec", "-n", std::to_string(ranks), program}; }

bool has_two_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) >= 2;
}

void expect_samples(const Words& command, const Words& workloads) {
  const auto result = run_command(joined(joined(command, {"--seconds=0.002"}), workloads));
  EXPECT_EQ(result.status, 0) << result;
  for (const auto& workload : workloads)
    EXPECT_THAT(result.out, ContainsRegex('"' + workload + R"(", "value": [0-9.]*[1-9])"));
}

void expect_refusal(const Words& command, const char* message) {
  const auto result = run_command(command);
  EXPECT_GT(result.status, 0) << result;
  EXPECT_THAT(result.err, HasSubstr(message));
  EXPECT_THAT(result.out, Not(HasSubstr("value")));
}

TEST(Payload, AnyWrongByteOrStaleMessageShows) {
  for (std::size_t size = 1; size < 80; ++size) {
    std::string data(size, '\0');
    for (const bool whole : {false, true}) {
      payload_write(data.data(), size, payload_number(5, 0), whole);
      EXPECT_TRUE(payload_holds(data.data(), size, payload_number(5, 0), whole));
      EXPECT_FALSE(payload_holds(data.data(), size, payload_number(6, 0), whole));
      EXPECT_FALSE(payload_holds(data.data(), size, payload_number(5, 1), whole));
    }
    for (char& byte : data) {
      byte ^= 1;
      EXPECT_FALSE(payload_holds(data.data(), size, payload_number(5, 0), true));
      byte ^= 1;
    }
  }
}

TEST(Floors, EachGivesAFigure) {
  if (!has_two_cores()) GTEST_SKIP() << "the floors need two cores";
  expect_samples({WEFT_BIN "weft-floors"}, {"shared_line", "two_rings", "ring_rate", "attached:size=10001",
                                            "mapped:size=10001", "tcp_latency", "tcp_rate"});
}

TEST(Workloads, EachGivesAFigure) {
  expect_samples(job(2, WEFT_BIN "weft-workloads"),
                 {"latency:size=0", "latency:size=64K,touch=1", "rate:size=3", "rate:threads=3",
                  "bandwidth:size=100001", "bandwidth:size=64k,alloc_mem=1", "reverse:window=100", "wildcard",
                  "idle:wait_ms=5", "overlap:size=1M,wait_ms=5", "flood:count=1000,wait_ms=5"});
  expect_samples(job(3, WEFT_BIN "weft-workloads"),
                 {"ring", "barrier", "allreduce:size=800", "broadcast:size=999", "split"});
  expect_samples({WEFT_BIN "weft-workloads"}, {"self"});
}

TEST(Workloads, DamagedDataGivesNoFigure) {
  for (const char* workload : {"latency", "rate", "bandwidth:size=64K", "reverse", "flood:count=10,wait_ms=1"})
    expect_refusal(joined(job(2, WEFT_TEST_BIN "corrupting_workloads"), {workload}), "received wrong data");
}

TEST(Workloads, BadArgumentsAreNamed) {
  const char* program = WEFT_BIN "weft-workloads";
  expect_refusal({program, "latenci"}, "no workload is named 'latenci'");
  expect_refusal({program, "latency:window=4"}, "latency has no parameter 'window'");
  expect_refusal({program, "rate:threads=0"}, "threads must be a whole number from 1");
  expect_refusal({program, "rate:size=4096M"}, "not '4096M'");
  expect_refusal({program, "rate:size"}, "is not KEY=VALUE");
  expect_refusal({program, "--seconds=soon"}, "not 'soon'");
  expect_refusal({program, "latency"}, "needs a job of 2");
}

TEST(Compare, PrintsATableAndSavesJson) {
  if (!has_two_cores()) GTEST_SKIP() << "a comparison needs two cores";
  // Weft stands in as its own peer. It listens on no port, so it needs no private network.
  const std::string bin = WEFT_BIN;
  const auto result = run_command({bin + "weft-compare", bin + "..", "--host-network", "--rows=shm/rate/8$|launch",
                                   "--rounds=1", "--seconds=0.002", "--json=/dev/stderr"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, ContainsRegex("behaviour/launch .* weft2 .*x +20x +(met|SHORT)"));
  EXPECT_THAT(result.out, Not(HasSubstr("Left out")));
  EXPECT_THAT(result.err, HasSubstr(R"("unit": "M/s")"));
}

TEST(Compare, BadArgumentsAreNamed) {
  const char* program = WEFT_BIN "weft-compare";
  expect_refusal({program, "--rows=nothing"}, "no row matches 'nothing'");
  expect_refusal({program, "--rows=("}, "is no regular expression");
  expect_refusal({program, "--json=/dev/null/file"}, "cannot write /dev/null/file");
}

TEST(Suite, EveryFamilyIsInTheTable) {
  const auto result =
      run_command(joined(job(2, WEFT_BIN "weft-bench"), {"--seconds=0.0005", "--sizes=8,33K", "--threads=2"}));
  EXPECT_EQ(result.status, 0) << result;
  for (const std::string name : {"tag/latency/8", "tag/rate/33792", "tag/bandwidth/33792/allocate",
                                 "threads/rate/8/workers:2", "threads/rate/8/sharing:2", "threads/self/8/workers:2"})
    EXPECT_THAT(result.out, ContainsRegex(name + " +[0-9]"));
  EXPECT_THAT(result.out, HasSubstr("x one worker"));
}

TEST(Suite, EveryOperationRunsInEveryStyle) {
  const auto result = run_command(
      joined(job(2, WEFT_BIN "weft-bench"), {"--seconds=0.000001", "--sizes=8,17K", "--filter=/rate/|epoll"}));
  EXPECT_EQ(result.status, 0) << result;
  for (const std::string name :
       {"tag/rate/8", "am/rate/8", "am/rate/17408", "call/rate/17408", "stream/rate/8", "gather/rate/8", "owned/rate/8",
        "unsized/rate/8", "put/rate/8", "get/rate/17408/heap", "fetch_add/rate/8", "swap/rate/8/heap",
        "compare_swap/rate/8", "fence/rate/8", "timer/rate/0", "task/rate/0"})
    for (const char* style : {" ", "/callback ", "/await "}) EXPECT_THAT(result.out, HasSubstr(name + style));
  EXPECT_THAT(result.out, HasSubstr("tag/latency/8/epoll "));
}

TEST(Suite, WritesJsonForTheChosenBenchmarks) {
  const auto result =
      run_command(joined(job(2, WEFT_BIN "weft-bench"), {"--seconds=0.01", "--filter=^tag/latency/8$", "--json=-"}));
  EXPECT_EQ(result.status, 0) << result;
  for (const char* part : {R"("name": "tag/latency/8",)", R"("items_per_second")", R"("p50_ns")"})
    EXPECT_THAT(result.out, HasSubstr(part));
  EXPECT_THAT(result.out, Not(HasSubstr("tag/rate")));
}

TEST(Suite, MisuseIsNamed) {
  expect_refusal({WEFT_BIN "weft-bench"}, "needs 2 ranks, and this job has 1");
  expect_refusal(job(3, WEFT_BIN "weft-bench"), "needs 2 ranks, and this job has 3");
  expect_refusal(joined(job(2, WEFT_BIN "weft-bench"), {"--filter=nothing"}), "nothing");
  expect_refusal(joined(job(2, WEFT_BIN "weft-bench"), {"--threads=0"}), "--threads");
  expect_refusal(joined(job(2, WEFT_BIN "weft-bench"), {"--sise=8"}), "--sise");
}

}  // namespace
}  // namespace weft::test
