#include "bench/compare/results.hpp"

#include <gtest/gtest.h>

namespace weft::compare {
namespace {

constexpr double far_ns = 100;

Sample near(double value) { return {value, 44, 45}; }
Sample far(double value) { return {value, 220, 210}; }

Entry entry(const char* name, Role role, std::vector<Sample> samples, const char* failure = "") {
  return {.name = name, .role = role, .samples = std::move(samples), .failure = failure};
}
Entry weft(std::vector<Sample> samples) { return entry("weft", Role::weft, std::move(samples)); }
Entry peer(const char* name, std::vector<Sample> samples) { return entry(name, Role::peer, std::move(samples)); }

std::vector<Comparison> compared(double target, const char* unit, std::vector<Entry> entries) {
  return compare({{"row", "workload", target}, std::move(entries), unit}, far_ns);
}

TEST(Results, ComparesMediansWithTheBestPeerAtEachDistance) {
  const auto all = compared(2, "ns",
                            {weft({near(50), near(900), near(40), far(300)}),
                             peer("one", {near(100), near(120), far(500)}), peer("two", {near(200), far(450)})});
  ASSERT_EQ(all.size(), 2U);
  EXPECT_EQ(all[0].distance, Distance::near);
  EXPECT_EQ(all[0].peers.front().name, "one");
  EXPECT_DOUBLE_EQ(*all[0].ratio, 2.2);
  EXPECT_EQ(all[0].verdict, Verdict::met);
  EXPECT_EQ(all[1].peers.front().name, "two");
  EXPECT_DOUBLE_EQ(*all[1].ratio, 1.5);
  EXPECT_EQ(all[1].verdict, Verdict::short_of_target);
}

TEST(Results, MoreIsBetterForARate) {
  const auto at = compared(3, "M/s", {weft({near(60)}), peer("slow", {near(5)}), peer("fast", {near(20)})}).at(0);
  EXPECT_EQ(at.peers.front().name, "fast");
  EXPECT_DOUBLE_EQ(*at.ratio, 3);
}

TEST(Results, DropsASampleDuringWhichTheCoresMoved) {
  const auto all = compared(1, "ns", {weft({near(50), {1, 44, 220}, {1, 220, 44}}), peer("one", {near(100)})});
  ASSERT_EQ(all.size(), 1U);
  EXPECT_EQ(all[0].weft->samples, 1U);
}

TEST(Results, GivesNoVerdictWhereAWorkingPeerHasNoSample) {
  const auto all = compared(1, "ns", {weft({near(50)}), peer("slow", {near(500)}), peer("fast", {far(60)})});
  ASSERT_EQ(all.size(), 2U);
  for (const auto& at : all) EXPECT_EQ(at.verdict, Verdict::incomplete);
}

TEST(Results, LeavesOutWhatFailed) {
  const auto broken = [](Role role) { return entry("broken", role, {near(1)}, "timed out"); };
  EXPECT_EQ(compared(2, "ns", {weft({near(50)}), broken(Role::peer), peer("one", {near(100)})}).at(0).verdict,
            Verdict::met);
  EXPECT_EQ(compared(2, "ns", {broken(Role::weft), peer("one", {near(100)})}).at(0).verdict, Verdict::failed);
  EXPECT_EQ(compared(2, "ns", {broken(Role::weft)}).at(0).verdict, Verdict::failed);
}

TEST(Results, TheFloorMeetsOnlyATargetBeyondIt) {
  const auto verdict = [](double target, double weft_ns) {
    const auto floor = entry("floor", Role::floor, {near(80)});
    return compared(target, "ns", {weft({near(weft_ns)}), peer("one", {near(100)}), floor}).at(0).verdict;
  };
  EXPECT_EQ(verdict(1.4, 87), Verdict::met_at_floor);
  EXPECT_EQ(verdict(1.4, 89), Verdict::short_of_target);
  EXPECT_EQ(verdict(1.2, 87), Verdict::short_of_target);
}

TEST(Results, ALimitIgnoresThePeers) {
  const auto verdict = [](double weft_mib) {
    const Row row{.name = "row", .workload = "flood", .limit = 64};
    return compare({row, {weft({{weft_mib}}), peer("one", {{900}})}, "MiB"}, far_ns).at(0).verdict;
  };
  EXPECT_EQ(verdict(63), Verdict::met);
  EXPECT_EQ(verdict(65), Verdict::short_of_target);
}

TEST(Results, ABaselineAllowsFivePercent) {
  const auto rate = [](double value) { return RowResult{{}, {weft({near(value)}), peer("one", {near(1)})}, "M/s"}; };
  EXPECT_EQ(compare_with_baseline(rate(96), rate(100), far_ns).at(0).verdict, Verdict::met);
  EXPECT_EQ(compare_with_baseline(rate(94), rate(100), far_ns).at(0).verdict, Verdict::short_of_target);
}

}  // namespace
}  // namespace weft::compare
