// These run inside `run --slurm`.

#include <unistd.h>

#include <cstdlib>

#include "test/cluster/lines.hpp"

namespace weft::test {
namespace {

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

std::string setting(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value && *value ? value : otherwise;
}

/// Where ./dev puts the launchers that are not the system's.
std::string cached(const std::string& path) {
  return setting("XDG_CACHE_HOME", setting("HOME", "") + "/.cache") + "/weft/launchers/" + path;
}

struct Launch {
  std::string name;
  enum class Style { hydra, prrte, slurm } style;
  Words start;
  bool passes_on_status = true;

  /// Ranks fill the first host, and then the second.
  [[nodiscard]] Words command(int hosts, int ranks_each) const {
    const std::string each = std::to_string(ranks_each);
    const Words ranks{"-n", std::to_string(hosts * ranks_each)};
    const std::string list = "node1:" + each + (hosts == 2 ? ",node2:" + each : "");
    if (style == Style::slurm) return start + ranks + Words{"-N", std::to_string(hosts), "--ntasks-per-node", each};
    return start + Words{style == Style::hydra ? "-hosts" : "--host", list} + ranks;
  }

  /// The ranks are on the first host, and may spawn on either.
  [[nodiscard]] Words with_both_hosts(int ranks) const {
    return start + Words{style == Style::hydra ? "-hosts" : "--host", "node1:2,node2:2", "-n", std::to_string(ranks)};
  }
};

void PrintTo(const Launch& launch, std::ostream* stream) { *stream << launch.name; }

std::vector<Launch> launches() {
  using enum Launch::Style;
  const std::string hydra4 = cached("hydra4/usr/bin/mpiexec.hydra");
  return {{"hydra4", hydra, {hydra4}},
          {"hydra4_port", hydra, {hydra4, "-pmi-port"}},
          {"hydra5", hydra, {cached("hydra5/bin/mpiexec.hydra")}},
          {"prrte", prrte, {cached("prrte/bin/mpirun"), "--allow-run-as-root", "--bind-to", "none"}},
          // Slurm ends an aborted step with a signal.
          {"slurm_pmi2", slurm, {"srun", "--mpi=pmi2"}, false},
          {"slurm_pmix", slurm, {"srun", "--mpi=pmix"}, false}};
}

class Launcher : public testing::TestWithParam<Launch> {
 protected:
  void SetUp() override {
    const std::string& program = GetParam().start.front();
    if (program.starts_with('/') && ::access(program.c_str(), X_OK) != 0)
      GTEST_SKIP() << program << " is missing. ./dev test installs it, which for PRRTE and Hydra 5 needs micromamba.";
  }

  static CommandResult run(int hosts, int ranks_each, const std::string& what) {
    return run_command(GetParam().command(hosts, ranks_each) + Words{CLUSTER_JOB, what});
  }
};

TEST_P(Launcher, RanksUseSharedMemoryOnAHostAndTcpBetweenHosts) {
  expect_lines(run(2, 2, "report"),
               {"rank 0 of 4: self shm tcp tcp, listening", "rank 1 of 4: shm self tcp tcp, listening",
                "rank 2 of 4: tcp tcp self shm, listening", "rank 3 of 4: tcp tcp shm self, listening"});
}

TEST_P(Launcher, AnMpiProgramGetsOnlyTheOtherHostsMessagesOverTcp) {
  expect_lines(run_command(GetParam().command(2, 2) + Words{CLUSTER_MPI_JOB}),
               {"rank 0 of 4: sum 6, 2 MiB over TCP", "rank 1 of 4: sum 6, 2 MiB over TCP",
                "rank 2 of 4: sum 6, 2 MiB over TCP", "rank 3 of 4: sum 6, 2 MiB over TCP"});
}

TEST_P(Launcher, SpawnedJobsOnTheOtherHostMergeWithTheirParents) {
  const Words family = GetParam().command(1, 2) + Words{DYNAMIC, "family", "node2"};
  if (GetParam().name == "slurm_pmix") return expect_failure(run_command(family), {"this PMIx launcher cannot spawn"});
  if (GetParam().name == "slurm_pmi2") {
    expect_failure(run_command(family), {"needs SLURM_OVERLAP=1"});
    return expect_lines(
        run_command(GetParam().command(1, 1) + Words{DYNAMIC, "outlast"}, {.environment = {"SLURM_OVERLAP=1"}}), {});
  }
  expect_lines(run_command(GetParam().with_both_hosts(2) + Words{DYNAMIC, "family", "node2"}),
               {"5 processes, 2 on the first host"});
}

/// Slurm ignores the host of a spawn.
class PlacingLauncher : public Launcher {};

TEST_P(PlacingLauncher, ThreadsSpawnWorkersOnBothHosts) {
  const Words master{SPAWNING_THREADS, setting("CLUSTER_SPAWNS", "8"), "4", setting("CLUSTER_GROWTH_KIB", "0"), "node1",
                     "node2"};
  const CommandResult result =
      run_command(GetParam().with_both_hosts(1) + master, {.deadline = std::chrono::minutes{10}});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, testing::HasSubstr(master[1] + " jobs in"));
}

TEST_P(Launcher, AJobOnOneHostOpensNoPort) {
  expect_lines(run(1, 2, "report"), {"rank 0 of 2: self shm, no port", "rank 1 of 2: shm self, no port"});
}

TEST_P(Launcher, AbortEndsEveryRank) {
  const CommandResult result = run(2, 2, "abort");
  expect_failure(result, {"the last rank gives up"});
  if (GetParam().passes_on_status) {
    EXPECT_EQ(result.status, 7) << result;
  }
}

TEST_P(Launcher, AFailedStartSaysWhyBeforeTheLauncherEndsTheRank) {
  expect_failure(run_command(GetParam().command(2, 1) + Words{"env", "WEFT_INTERFACES=eth9", CLUSTER_JOB, "report"}),
                 {"cannot join its job: WEFT_INTERFACES=eth9 leaves none"});
}

TEST_P(Launcher, RepeatedLaunchesNeverHang) {
  const int launches = std::stoi(setting("CLUSTER_LAUNCHES", "3"));
  const int first_seed = std::stoi(setting("CLUSTER_FIRST_SEED", "1"));
  for (int seed = first_seed; seed < first_seed + launches && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const Words delayed{"env", "WEFT_DELAY_SEED=" + std::to_string(HANDSHAKE_DELAYS && seed % 2 == 1 ? seed : 0)};
    expect_lines(run_command(GetParam().command(2, 1) + delayed + Words{CLUSTER_JOB, "report"}), one_rank_a_host);
  }
}

INSTANTIATE_TEST_SUITE_P(Under, Launcher, testing::ValuesIn(launches()), testing::PrintToStringParamName{});

std::vector<Launch> all_but_slurm() {
  std::vector<Launch> all = launches();
  std::erase_if(all, [](const Launch& launch) { return launch.style == Launch::Style::slurm; });
  return all;
}

INSTANTIATE_TEST_SUITE_P(Under, PlacingLauncher, testing::ValuesIn(all_but_slurm()), testing::PrintToStringParamName{});

TEST(Slurm, RanksMayBeDealtInTurn) {
  expect_lines(run_command({"srun", "--mpi=pmi2", "-N2", "-n3", "--distribution=cyclic", CLUSTER_JOB, "report"}),
               {"rank 0 of 3: self tcp shm, listening", "rank 1 of 3: tcp self tcp, listening",
                "rank 2 of 3: shm tcp self, listening"});
}

TEST(Slurm, TasksWithNoPmiDoNotRunAlone) {
  const CommandResult result = run_command({"srun", "--mpi=none", "-n4", CLUSTER_JOB, "report"});
  expect_failure(result, {"one of 4", "--mpi=pmix"});
  EXPECT_EQ(result.out, "");
}

TEST(Slurm, TasksWithNoLibpmixDoNotRunAlone) {
  const CommandResult result = run_command({"srun", "--mpi=pmix", "-n2", CLUSTER_JOB, "report"},
                                           {.environment = {"WEFT_PMIX_LIBRARY=/missing/libpmix.so"}});
  expect_failure(result, {"libpmix cannot be loaded", "/missing/libpmix.so"});
  EXPECT_EQ(result.out, "");
}

TEST(Slurm, TasksRunAloneIfToldTo) {
  expect_lines(
      run_command({"srun", "--mpi=none", "-n2", CLUSTER_JOB, "report"}, {.environment = {"WEFT_LAUNCHER=none"}}),
      {"rank 0 of 1: self, no port", "rank 0 of 1: self, no port"});
}

TEST(Slurm, APlainProgramInABatchScriptRunsAlone) {
  // The pipe ends when the script does. `sbatch --wait` would look only every few seconds.
  const char* script = R"(cd "$TMPDIR" && mkfifo batch && printf '#!/bin/sh\nexec "$1" report >batch 2>&1\n' |
                          sbatch --quiet -n4 --output=/dev/null /dev/stdin "$0" && cat batch)";
  expect_lines(run_command({"sh", "-c", script, CLUSTER_JOB}), {"rank 0 of 1: self, no port"});
}

}  // namespace
}  // namespace weft::test
