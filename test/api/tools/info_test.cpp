#include <gmock/gmock.h>
#include <weft/context.hpp>

#include "test/support/command.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

constexpr const char* weft_info = WEFT_BIN_DIR "/weft-info";

TEST(Info, ShowsEveryCapabilityAndSetting) {
  const auto result = run_command({weft_info}, {.environment = {"WEFT_SPIN_US=77"}});
  ASSERT_EQ(result.status, 0) << result;
  const Context context;
  ASSERT_FALSE(context.capabilities().empty());
  for (const auto& capability : context.capabilities()) EXPECT_THAT(result.out, HasSubstr(capability.name));
  for (const auto& setting : context.settings().describe()) EXPECT_THAT(result.out, HasSubstr(setting.variable + "="));
  EXPECT_THAT(result.out, HasSubstr("WEFT_SPIN_US=77  (default: "));
}

TEST(Info, ShowsTheTopologyThatHwlocSees) {
  const auto result =
      run_command({weft_info}, {.environment = {"HWLOC_SYNTHETIC=pack:2 l2:3(size=1048576) core:1 pu:2"}});
  EXPECT_THAT(result.out,
              testing::ContainsRegex("packages +2\n +cores +6\n +hardware threads +12\n +L2 caches +6 x 1 MiB"));
}

TEST(Info, NamesABadSetting) {
  const auto result = run_command({weft_info}, {.environment = {"WEFT_SPIN_US=soon"}});
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("WEFT_SPIN_US"));
}

}  // namespace
}  // namespace weft::test
