#include <unistd.h>

#include <random>
#include <set>

#include "api/tools/mpiexec/binding.hpp"
#include "test/api/tools/launch.hpp"

namespace weft::test {
namespace {

using mpiexec::Binding;
using mpiexec::Cpus;

TEST(CommandLine, TellsEachRankItsPlace) {
  const std::string show = "echo $0 $PMI_RANK/$PMI_SIZE $MPI_LOCALRANKID/$MPI_LOCALNRANKS ${PMI_SPAWNED-} ${PMI_PORT-}";
  expect_lines(launch({"-np", "2", "sh", "-c", show, "a", ":", "sh", "-c", show, "b"},
                      {.environment = {"PMI_RANK=9", "PMI_SPAWNED=1", "PMI_PORT=1"}}),
               {"a 0/3 0/3", "a 1/3 1/3", "b 2/3 2/3"});
}

TEST(CommandLine, SetsNoVariableOfWefts) {
  const auto result = run_command({"env", "-i", launcher, "/usr/bin/env"});
  EXPECT_THAT(sorted_lines(result.out), ElementsAre("MPI_LOCALNRANKS=1", "MPI_LOCALRANKID=0",
                                                    testing::StartsWith("PMI_FD="), "PMI_RANK=0", "PMI_SIZE=1"));
  EXPECT_THAT(run_command({"env", "-i", launcher, "--bind-to", "core", "/usr/bin/env"}).out, Not(HasSubstr("HWLOC")));
}

TEST(CommandLine, PassesArgumentsUntouched) {
  expect_lines(launch({"--", "printf", "<%s>\\n", "", "a b", "-n", "$x", "a:b"}),
               {"<>", "<a b>", "<-n>", "<$x>", "<a:b>"});
}

TEST(CommandLine, ScopesVariablesAsBothDialectsDo) {
  expect_lines(run_command(script(R"(show='echo $A $B $C $D $E'
      C=inherited mpiexec -genv A all -x B=x=y -x C -env D first sh -c "$show" : -env A own -x E=e -genv=D=late sh -c "$show")")),
               {"all x=y inherited first", "own x=y inherited late e"});
}

TEST(CommandLine, AcceptsWhatPeopleTypeForOtherLaunchers) {
  expect_lines(run_command(script("mpirun --oversubscribe --allow-run-as-root -prefix /nowhere --map-by :OVERSUBSCRIBE "
                                  "-genvall -bind-to NONE --np=2 --timeout 50 -host localhost echo hi")),
               {"hi", "hi"});
  EXPECT_THAT(launch({"--help"}).out, HasSubstr("--bind-to"));
  EXPECT_THAT(launch({"--version"}).out, HasSubstr("Weft"));
}

TEST(CommandLine, FindsProgramsAndWorkingDirectories) {
  const Scratch scratch;
  scratch.file("here", "echo $PWD $(pwd -P) \"$1\"\n", 0755);
  const std::string in_scratch = scratch.path + ' ' + scratch.path + " x";
  expect_lines(launch({"here", "x"}, {.directory = scratch.path}), {in_scratch});
  expect_lines(launch({"-wdir", scratch.path, "./here", "x"}), {in_scratch});
  expect_lines(launch({"-wdir", "/", "./here", "x"}, {.directory = scratch.path}), {"/ / x"});
  expect_lines(launch({"-path", scratch.path, "here", "x"}, {.directory = "/"}), {"/ / x"});
}

TEST(CommandLine, NamesTheCauseOfEachMistake) {
  const std::pair<Words, std::string> mistakes[] = {
      {{}, "no program"},
      {{"-n"}, "-n needs a value"},
      {{"-n", "0", "true"}, "not '0'"},
      {{"-n", "2x", "true"}, "not '2x'"},
      {{"-n", "99999999999", "true"}, "not '99999999999'"},
      {{"true", ":"}, "no program"},
      {{"--frob", "true"}, "unknown option '--frob'"},
      {{"-l=1", "true"}, "takes no value"},
      {{"--bind-to", "moon", "true"}, "'moon'"},
      {{"--map-by", "socket", "true"}, "not supported"},
      {{"--timeout", "nan", "true"}, "number of seconds"},
      {{"-x", "=1", "true"}, "name of a variable"},
      {{"-wdir", "/no/such", "true"}, "'/no/such' as the working directory: No such file"},
      {{"-host", "localhost:x", "true"}, "'x' is not a positive number"},
      {{"-hostfile", "/no/such", "true"}, "cannot read the host file '/no/such'"},
      {{"-hostfile", "/", "true"}, "Is a directory"},
  };
  for (const auto& [words, message] : mistakes) expect_failure(launch(words), 2, message);
  expect_failure(launch({"-n", "2000000000", "true", ":", "-n", "2000000000", "true"}), 1, "ulimit");
}

TEST(CommandLine, StartsNothingIfAProgramIsMissing) {
  const auto result = launch({"echo", "started", ":", "-n", "3", "no-such-program"});
  EXPECT_EQ(result.status, 127);
  EXPECT_EQ(result.err, "mpiexec: cannot run 'no-such-program': No such file or directory\n");
  EXPECT_EQ(result.out, "");
}

TEST(CommandLine, ExplainsAProgramThatCannotRun) {
  const Scratch scratch;
  expect_failure(launch({scratch.file("data", "")}), 126, "Permission denied");
  expect_failure(launch({scratch.path}), 126, "Is a directory");
  expect_failure(launch({scratch.file("binary", std::string(64, '\0'), 0755)}), 126, "Exec format error");
  expect_failure(launch({"sleep", "600", ":", scratch.file("dos", "#!/bin/sh\r\n", 0755)}), 127, "interpreter");
}

TEST(HostFile, ReadsBothDialectsAsPeopleTypeThem) {
  const Scratch scratch;
  char name[256] = {};
  ::gethostname(name, sizeof name - 1);
  const auto path = scratch.file("hosts",
                                 "\xEF\xBB\xBF# mine\r\n\r\n LocalHost:2 # two\r\n127.0.0.1\tSlots = 3 max_slots=9\n"
                                 "::1\n[::1]:2\n" +
                                     std::string{name});
  for (const char* option : {"-f", "-machinefile", "--hostfile"}) {
    expect_lines(launch({option, path, "sh", "-c", "echo $PMI_SIZE"}), Words(9, "9"));
  }
  expect_lines(launch({"-f", path, "-n", "1", client, "ask:cmd=get_universe_size"}), {"cmd=universe_size rc=0 size=9"});
}

TEST(HostFile, NamesTheRowThatIsMalformed) {
  const Scratch scratch;
  for (const char* row :
       {"localhost:", "localhost:0", "localhost slots=many", "localhost 4", "slots=4", "a:1:2", "\x01"}) {
    const auto path = scratch.file("hosts", std::string{"localhost\n\n"} + row);
    expect_failure(launch({"-f", path, "true"}), 2, path + ":3: ");
  }
  expect_failure(launch({"-f", scratch.file("hosts", "# nobody\n"), "true"}), 2, "names no host");
}

TEST(HostFile, AnotherHostGetsTheCommandsThatWouldWork) {
  const auto result = launch({"-n", "4", "-host", "localhost:2,far.invalid:2", "./app", "it's; x"});
  expect_failure(result, 2, "'far.invalid' is not this host");
  EXPECT_THAT(result.err, HasSubstr("mpiexec.hydra -hosts localhost:2,far.invalid:2 -n 4 ./app 'it'\\''s; x'\n"));
  EXPECT_THAT(result.err, HasSubstr("srun --mpi=pmi2 --nodelist=localhost,far.invalid -n 4 ./app 'it'\\''s; x'\n"));
}

/// Two packages of four cores, each core with the two hardware threads 2i and 2i + 1.
class Placement : public testing::Test {
 protected:
  Placement() { ::setenv("HWLOC_SYNTHETIC", "package:2 numa:1 l3:1 core:4 pu:2", 1); }
  ~Placement() override { ::unsetenv("HWLOC_SYNTHETIC"); }
  const Cpus all{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
};

TEST_F(Placement, KeepsEachShareWithinAPackage) {
  EXPECT_THAT(plan_binding(Binding::share_out, 4, all),
              ElementsAre(Cpus{0, 1, 2, 3}, Cpus{4, 5, 6, 7}, Cpus{8, 9, 10, 11}, Cpus{12, 13, 14, 15}));
}

TEST_F(Placement, SharesOutEveryAllowedCoreOnceOrBindsNobody) {
  std::mt19937 random{1};
  for (int round = 0; round < 200; ++round) {
    Cpus allowed;
    std::sample(all.begin(), all.end(), std::back_inserter(allowed), 1 + random() % all.size(), random);
    std::set<unsigned> cores;
    for (const unsigned cpu : allowed) cores.insert(cpu / 2);
    const int ranks = 2 + static_cast<int>(random() % 8);
    const auto plan = plan_binding(Binding::share_out, ranks, allowed);
    ASSERT_EQ(std::ssize(plan), ranks <= std::ssize(cores) ? ranks : 0);
    Cpus used;
    for (const Cpus& share : plan) {
      ASSERT_FALSE(share.empty());
      if (!used.empty()) {
        EXPECT_LT(used.back() / 2, share.front() / 2) << "two ranks on a core, in round " << round;
      }
      used.insert(used.end(), share.begin(), share.end());
    }
    EXPECT_EQ(used, plan.empty() ? Cpus{} : allowed);
  }
}

TEST_F(Placement, ALevelIsTakenInTurns) {
  EXPECT_THAT(plan_binding(Binding::core, 3, {2, 3, 9}), ElementsAre(Cpus{2, 3}, Cpus{9}, Cpus{2, 3}));
  EXPECT_THAT(plan_binding(Binding::hwthread, 2, all), ElementsAre(Cpus{0}, Cpus{1}));
  EXPECT_THAT(plan_binding(Binding::numa, 2, {1, 2, 9}), ElementsAre(Cpus{1, 2}, Cpus{9}));
  EXPECT_THAT(plan_binding(Binding::none, 2, all), ElementsAre());
  expect_failure(launch({"--bind-to", "l2cache", "true"}), 2, "cannot bind to l2cache");
}

TEST(Affinity, ReachesTheRanksAndStaysWithinTheInheritedMask) {
  const Cpus allowed = mpiexec::allowed_cpus();
  const std::string show = " sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status";
  const std::string last = std::to_string(allowed.back());
  expect_lines(run_command(script("taskset -c " + last + " mpiexec -n 2 --bind-to core" + show)), {last, last});
  expect_lines(run_command(script("mpiexec" + show)), sorted_lines(run_command(script(show)).out));
  const auto result = run_command(script("mpiexec --report-bindings --bind-to hwthread" + show));
  EXPECT_EQ(result.err, "mpiexec: rank 0 is bound to processors " + result.out);
}

}  // namespace
}  // namespace weft::test
