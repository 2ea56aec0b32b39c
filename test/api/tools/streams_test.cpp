#include <random>

#include "api/tools/mpiexec/line_merger.hpp"
#include "test/api/tools/launch.hpp"

namespace weft::test {
namespace {

using mpiexec::LineMerger;

struct Merging : testing::Test {
  Merging() {
    merger.open(0, "[0] ");
    merger.open(1, "[1] ");
  }
  const std::string& after(mpiexec::Clock::duration time) {
    merger.advance(now += time);
    return merger.merged();
  }

  LineMerger merger{true};
  mpiexec::Time now{};
};

TEST_F(Merging, ShowsAPromptAndKeepsItsLineWhole) {
  merger.feed(0, "name? ", now);
  EXPECT_EQ(merger.advance(now), now + LineMerger::prompt_delay);
  EXPECT_EQ(after(LineMerger::prompt_delay), "[0] name? ");
  merger.feed(1, "hello\n", now);
  EXPECT_EQ(after(LineMerger::patience / 2), "[0] name? ");
  merger.feed(0, "thanks\n", now);
  EXPECT_EQ(merger.merged(), "[0] name? thanks\n[1] hello\n");
}

TEST_F(Merging, AnUnansweredPromptDoesNotSilenceTheOthers) {
  merger.feed(0, "name? ", now);
  after(LineMerger::prompt_delay);
  merger.feed(1, "hello\n", now);
  after(LineMerger::patience);
  merger.feed(0, "thanks\n", now);
  EXPECT_EQ(merger.merged(), "[0] name? \n[1] hello\n[0] thanks\n");
}

TEST_F(Merging, WaitsForTheRestOfALineThatBufferingCut) {
  const std::string line(4092, 'x');
  merger.feed(0, line + "\ncut", now);
  merger.feed(1, "hello\n", now);
  after(std::chrono::hours{1});
  merger.feed(0, " short", now);
  merger.close(0, now);
  EXPECT_EQ(merger.merged(), "[0] " + line + "\n[1] hello\n[0] cut short");
}

TEST_F(Merging, HoldsOnlySoMuch) {
  merger.feed(0, std::string(LineMerger::hold_limit_bytes, 'x'), now);
  EXPECT_GT(merger.merged().size(), LineMerger::hold_limit_bytes);
}

TEST_F(Merging, LinesSurviveBeingCutAnywhere) {
  std::mt19937 random{1};
  std::string texts[2];
  Words expected;
  for (int i = 0; i < 2000; ++i) {
    const std::string line = std::string(random() % 30, 'x') + std::to_string(i);
    texts[i % 2] += line + '\n';
    expected.push_back((i % 2 == 0 ? "[0] " : "[1] ") + line);
  }
  for (unsigned key = 0; !texts[0].empty() || !texts[1].empty(); key = random() % 2) {
    const std::string piece = texts[key].substr(0, 10 + random() % 40);
    texts[key].erase(0, piece.size());
    if (!piece.empty()) merger.feed(key, piece, now);
    after(std::chrono::milliseconds{random() % 30});
  }
  std::sort(expected.begin(), expected.end());
  EXPECT_EQ(sorted_lines(merger.merged()), expected);
}

TEST(Streams, OnlyRankZeroReadsInput) {
  expect_lines(launch({"-l", "-n", "3", "wc", "-c"}, {.input = std::string(300'000, 'x')}),
               {"[0] 300000", "[1] 0", "[2] 0"});
}

TEST(Streams, OutputAndErrorsStayApartOrInOrder) {
  const auto result = launch({"--tag-output", "sh", "-c", "echo out; echo err >&2"});
  EXPECT_EQ(result.out, "[0] out\n");
  EXPECT_EQ(result.err, "[0] err\n");
  EXPECT_EQ(run_command(script("mpiexec sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1")).out, "1\n2\n3\n");
}

TEST(Streams, BytesPassUnchanged) {
  std::string bytes(1'000'001, '\0');
  std::generate(bytes.begin(), bytes.end(), std::mt19937{1});
  EXPECT_TRUE(launch({"-n", "2", "cat"}, {.input = bytes}).out == bytes);
}

TEST(Streams, LinesOfManyRanksNeverMix) {
  const Words lines = sorted_lines(launch({"-n", "6", client, "bytes:300000", "lines:5000"}).out);
  EXPECT_EQ(lines.size(), 6 * 5001);
  for (const std::string& line : lines) {
    ASSERT_THAT(line.size(), testing::AnyOf(76, 300000));
    ASSERT_EQ(line.find_first_not_of(line.front()), std::string::npos);
  }
}

TEST(Streams, AClosedPipeEndsTheJobQuietly) {
  expect_lines(run_command(script("mpiexec -n 3 yes | head -1; echo ${PIPESTATUS[0]}")), {"y", "141"});
}

TEST(Streams, AFullDiskFailsTheJob) {
  expect_failure(run_command(script("mpiexec echo lost >/dev/full")), 1, "No space left");
}

TEST(Streams, ClosedStandardDescriptorsDoNoHarm) {
  expect_lines(run_command(script("mpiexec -n 2 $client init say:hi barrier finalize <&- >&- 2>&-")), {});
}

TEST(Streams, AStalledReaderStopsNeitherTheLauncherNorItsTimeLimit) {
  const Scratch scratch;
  scratch.fifo("unread");
  expect_failure(
      run_command(script("exec 3<>unread; mpiexec --timeout 0.2 -n 2 yes >unread"), {.directory = scratch.path}), 124,
      "timed out");
}

TEST(Streams, RanksInheritTheUsersDescriptorsAndNoOthers) {
  expect_lines(run_command(script(R"(mpiexec -n 3 bash -c 'echo $PMI_RANK >&3' 3>&1
      alone=$(ls /proc/self/fd | wc -l)
      mpiexec -n 3 sh -c 'ls /proc/self/fd | wc -l' | grep -cx $((alone + 1)))")),
               {"0", "1", "2", "3"});
}

TEST(Terminal, RankZeroPromptsAndReads) {
  const std::string dialogue =
      R"([ $PMI_RANK = 0 ] || exit 0; [ -t 0 -a -t 1 ] && printf 'name? '; read a; echo "hi $a")";
  for (const char* ranks : {"1", "3"}) {
    Command job{with_launcher({"-n", ranks, "sh", "-c", dialogue}), {.terminal = true}};
    ASSERT_TRUE(job.wait_for_output("name? ")) << job.output();
    job.type("you\n");
    const auto result = job.finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.out, "name? you\r\nhi you\r\n");
  }
}

TEST(Terminal, StdioIsLineBuffered) {
  Command job{with_launcher({"-n", "2", client, "lines:1", "pause"}), {.terminal = true}};
  EXPECT_TRUE(job.wait_for_output("\r\n", 2));
}

TEST(Terminal, CtrlCEndsEveryRankAndTheShellsLoop) {
  Command job{script("for i in 1 2; do mpiexec -n 3 $client say:ready pause; done; echo went on"), {.terminal = true}};
  ASSERT_TRUE(job.wait_for_output("ready", 3));
  job.type("\x03");
  const auto result = job.finish();
  EXPECT_EQ(result.status, 130) << result;
  EXPECT_THAT(result.out, AllOf(HasSubstr("the job was ended by signal 2"), Not(HasSubstr("went on"))));
}

TEST(Terminal, CtrlCAtALineEditorBelongsToIt) {
  Command job{with_launcher({"sh", "-c", "trap '' INT; stty -icanon; echo ready; read a"}), {.terminal = true}};
  ASSERT_TRUE(job.wait_for_output("ready"));
  job.type("\x03\n");
  const auto result = job.finish();
  EXPECT_EQ(result.status, 0) << result;
}

TEST(Terminal, CtrlZStopsTheJobAndFgResumesIt) {
  Command job{script(R"(set -m
      mpiexec sh -c 'echo ready; read a; echo "got $a"'
      echo "stopped with $?"
      fg >/dev/null)"),
              {.terminal = true}};
  ASSERT_TRUE(job.wait_for_output("ready"));
  job.type("\x1a");
  ASSERT_TRUE(job.wait_for_output("stopped with 148")) << job.output();
  job.type("it\n");
  const auto result = job.finish();
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("got it"));
}

}  // namespace
}  // namespace weft::test
