#include <gmock/gmock.h>
#include <csignal>
#include <fstream>

#include "bench/compare/rounds.hpp"
#include "bench/compare/setups.hpp"

namespace weft::compare {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::Not;

class Prefixes : public testing::Test {
 protected:
  ~Prefixes() override { remove_all(root_); }

  fs::path prefix(const char* name, std::initializer_list<const char*> programs) {
    create_directories(root_ / name / "bin");
    for (const char* program : programs) std::ofstream{root_ / name / "bin" / program} << '\n';
    return root_ / name;
  }

 private:
  fs::path root_ = fs::path{testing::TempDir()} / ("weft-prefixes-" + std::to_string(getpid()));
};

TEST_F(Prefixes, AreRecognisedByWhatTheyHold) {
  const auto open_mpi = prefix("a", {"mpiexec", "mpicc", "ompi_info"});
  const auto libraries = recognise({open_mpi, prefix("b", {"mpiexec", "impi_info"}), open_mpi / ".",
                                    prefix("c", {"mpiexec", "mpicc", "weft-info"}), prefix("d", {"mpiexec", "mpicc"})});
  const auto named = [](const char* name) { return Field(&Library::name, name); };
  EXPECT_THAT(libraries, ElementsAre(named("openmpi"), named("ucx"), named("intel"), named("weft2"), named("mpi")));
  EXPECT_THROW(recognise({prefix("empty", {})}), std::runtime_error);
}

TEST_F(Prefixes, MayHoldSeveralLibrariesAsOnDebian) {
  const auto libraries =
      recognise({prefix("usr", {"mpiexec", "mpicc", "ompi_info", "mpichversion", "mpiexec.mpich", "mpicc.mpich"})});
  ASSERT_EQ(libraries.size(), 3U);
  EXPECT_EQ(libraries[2].launcher.filename(), "mpiexec.mpich");
}

TEST(Setups, PeersYieldOnlyInACrowdAndWeftKeepsItsDefaults) {
  const Library open_mpi{"openmpi", Flavour::open_mpi, "/prefix"};
  const char* yields = "OMPI_MCA_mpi_yield_when_idle=1";
  EXPECT_THAT(setups(open_mpi, {.threads = 1}).at(0).command.environment, Not(Contains(yields)));
  EXPECT_THAT(setups(open_mpi, {.threads = 4}).at(0).command.environment, Contains(yields));
  const Library weft{"weft", Flavour::weft, "", "mpiexec", "", "program"};
  EXPECT_EQ(setups(weft, {.ranks = 8}).at(0).command.text(), "mpiexec -n 8 program");
}

TEST(Rows, ACustomRowIsLaunchedAsItsWorkloadNeeds) {
  EXPECT_EQ(custom_row("self", 0, false).mode.ranks, 1);
  EXPECT_EQ(custom_row("ring", 5, false).mode.ranks, 5);
  EXPECT_EQ(custom_row("rate:size=100", 0, false).mode.threads, 0);
  EXPECT_EQ(custom_row("Rate:Threads=16", 0, false).mode.threads, 16);
}

TEST(Process, ATimeoutLeavesNothingRunning) {
  const auto outcome = run({{}, {"sh", "-c", "setsid sleep 600 & echo $!; wait"}}, 300ms);
  EXPECT_EQ(outcome.failure, "timed out");
  EXPECT_NE(kill(std::stoi(outcome.output), 0), 0);
}

TEST(Process, ItsTextIsWhatAShellWouldRun) {
  const Command command{{"WORD=it's $HOME"}, {"sh", "-c", "printf %s \"$WORD\""}};
  EXPECT_EQ(run({{}, {"sh", "-c", command.text()}}, 60s).output, "it's $HOME");
}

TEST(Rounds, AFailureCostsOnlyItsOwnRow) {
  const Command library{{}, {"sh", "-c", R"(echo 'a warning'; for row; do
      [ $row = bad ] && { echo 'error: no such thing' >&2; exit 3; }
      echo '{"workload": "", "value": 7, "unit": "M/s", "before_ns": 0, "after_ns": 0}'; done)"}};
  std::vector<RowResult> results;
  for (const char* name : {"first", "bad", "last"})
    results.push_back({{name, name}, {{"one", Role::peer, library, name}}});
  run_rounds(results, {.rounds = 2});
  EXPECT_EQ(results[0].entries[0].samples.size(), 2U);
  EXPECT_EQ(results[1].entries[0].failure, "failed (status 3): no such thing");
  EXPECT_EQ(results[2].entries[0].samples.size(), 2U);
  EXPECT_EQ(results[2].unit, "M/s");
}

}  // namespace
}  // namespace weft::compare
