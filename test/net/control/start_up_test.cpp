#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "core/bootstrap/process_mapping.hpp"
#include "test/support/payload.hpp"
#include "test/support/ranks.hpp"

namespace weft::test {
namespace {

using detail::count_local_ranks;

TEST(ProcessMapping, BothSpellingsAreRead) {
  EXPECT_EQ(count_local_ranks("(vector,(0,2,2))", 3, 4), 2);
  EXPECT_EQ(count_local_ranks("(vector,(0,2,1))", 0, 5), 3);
  EXPECT_EQ(count_local_ranks("(vector,(0,1,3),(1,1,1))", 3, 4), 1);
  EXPECT_EQ(count_local_ranks("(vector,0,1,1)", 2, 3), 2);
  EXPECT_EQ(count_local_ranks("(vector,[(0,2,1)]x2,0)", 0, 5), 3);
  EXPECT_EQ(count_local_ranks("(vector,(0,1024,128))", 131'071, 131'072), 128);
  EXPECT_EQ(count_local_ranks("(vector,[[(0,2000000000,2000000000)]x2000000000]x2000000000)", 5, 9), 9);
}

TEST(ProcessMapping, NonsenseIsNoAnswer) {
  for (const char* text : {"", "(vector)", "(vector,)", "(vector,(0,0,1))", "(vector,(0,1))", "(vector,(0,1,-1))",
                           "(vector,[0]x0)", "(vector,0)0", "(matrix,0)", "(vector,[[[[[[[[[[[0"})
    EXPECT_EQ(count_local_ranks(text, 0, 2), std::nullopt) << text;
}

TEST(ProcessMapping, AgreesWithDealingOutEveryRank) {
  std::mt19937 random{1};
  const auto up_to = [&](int most) { return std::uniform_int_distribution{1, most}(random); };
  for (int round = 0; round < 300; ++round) {
    std::string text = "(vector";
    std::vector<int> hosts;
    for (int blocks = up_to(3); blocks > 0; --blocks) {
      const int first = up_to(3) - 1, count = up_to(3), each = up_to(3), times = up_to(3);
      const std::string block = fmt::format("({},{},{})", first, count, each);
      text += times == 1 ? fmt::format(",{}", block) : fmt::format(",[{}]x{}", block, times);
      for (int i = 0; i < times * count * each; ++i) hosts.push_back(first + (i / each % count));
    }
    const auto size = static_cast<std::size_t>(up_to(60));
    for (std::size_t i = 0; hosts.size() < size; ++i) hosts.push_back(int{hosts[i]});
    hosts.resize(size);
    for (std::size_t rank = 0; rank < size; ++rank) {
      ASSERT_EQ(count_local_ranks(text + ")", static_cast<int>(rank), static_cast<int>(size)),
                std::ranges::count(hosts, hosts[rank]))
          << text << " rank " << rank << " of " << size;
    }
  }
}

/// Runs `body` in a process with no launcher, and with those variables.
void with_variables(std::vector<std::string> variables, const std::function<void()>& body) {
  run_ranks({.ranks = 1}, [&](Rank&) {
    for (const char* name : {"PMI_FD", "PMI_RANK", "PMI_SIZE"}) ::unsetenv(name);
    for (std::string& variable : variables) ::putenv(variable.data());
    body();
  });
}

void expect_refusal(std::vector<std::string> variables, Errc code, std::string_view words) {
  with_variables(std::move(variables), [&] { EXPECT_TRUE(throws(code, words, [] { const Context context; })); });
}

TEST(StartUp, OneOfSeveralNeverRunsAloneUnasked) {
  for (const std::string name : {"SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE"}) {
    expect_refusal({name + "=4"}, Errc::launcher, name + "=4");
    with_variables({name + "=4", "WEFT_LAUNCHER=None"}, [] { EXPECT_EQ(Context{}.size(), 1); });
    with_variables({name + "=1"}, [] { EXPECT_EQ(Context{}.size(), 1); });
  }
}

TEST(StartUp, ALauncherThatCannotBeUsedIsAnError) {
  expect_refusal({"PMIX_RANK=0", "WEFT_PMIX_LIBRARY=/missing.so"}, Errc::launcher, "libpmix cannot be loaded");
  expect_refusal({"PMIX_RANK=0", "WEFT_PMIX_LIBRARY=libm.so.6"}, Errc::launcher, "has no PMIx_Init");
  expect_refusal({"WEFT_LAUNCHER=pmi"}, Errc::launcher, "PMI_FD");
  expect_refusal({"WEFT_LAUNCHER=pmx"}, Errc::bad_setting, "did you mean pmi");
}

}  // namespace
}  // namespace weft::test
