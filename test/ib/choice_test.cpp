// What the verbs transport decides without a device.

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <cstdlib>

#include "ib/discovery.hpp"
#include "ib/locality.hpp"
#include "ib/queue_pair.hpp"
#include "test/support/payload.hpp"
#include "test/support/ranks.hpp"

namespace weft::ib {
namespace {

using test::throws;
using testing::ElementsAre;

const std::vector<std::string> present{"mlx5_0", "mlx5_1"};

TEST(Wishes, AreReadAsPeopleTypeThem) {
  const auto wishes = parse_wishes(" MLX5_1:2:3, ,mlx5_0\tmlx5_0:1,", present);
  ASSERT_EQ(wishes.size(), 3U);
  EXPECT_THAT(wishes[0], testing::FieldsAre("mlx5_1", 2U, 3U));
  EXPECT_THAT(wishes[1], testing::FieldsAre("mlx5_0", std::nullopt, std::nullopt));
  EXPECT_THAT(wishes[2], testing::FieldsAre("mlx5_0", 1U, std::nullopt));
}

TEST(Wishes, ThatAreWrongSayWhatIsRight) {
  EXPECT_TRUE(throws(Errc::bad_setting, "has mlx5_0, mlx5_1", [] { parse_wishes("mlx4_0", present); }));
  EXPECT_TRUE(throws(Errc::bad_setting, "has none", [] { parse_wishes("mlx4_0", {}); }));
  for (const char* text : {"mlx5_0:", "mlx5_0:x", "mlx5_0:-1", "mlx5_0::1", "mlx5_0:1:2:3", "mlx5_0:99999999999"})
    EXPECT_TRUE(throws(Errc::bad_setting, "DEVICE[:PORT[:GID]]", [&] { parse_wishes(text, present); })) << text;
}

TEST(Choice, PrefersInfiniBandThenSpeedThenNearness) {
  std::vector<Candidate> ports{{.device = "roce", .rate_gbps = 400, .distance = 1},
                               {.device = "slow", .infiniband = true, .rate_gbps = 100, .distance = 1},
                               {.device = "far", .infiniband = true, .rate_gbps = 200, .distance = 64},
                               {.device = "near", .infiniband = true, .rate_gbps = 200, .distance = 16}};
  for (; !ports.empty(); ports.pop_back()) EXPECT_EQ(&choose(ports, true, 1), &ports.back());
}

TEST(Choice, DealsEqualPortsOnlyWhenAsked) {
  const std::vector<Candidate> ports{{.device = "a"}, {.device = "b"}};
  EXPECT_EQ(choose(ports, false, 3).device, "a");
  EXPECT_EQ(choose(ports, true, 2).device, "a");
  EXPECT_EQ(choose(ports, true, 3).device, "b");
}

TEST(Locality, TellsTheSameNodeFromTheSamePackageAndAnother) {
  test::run_ranks({.ranks = 1, .environment = {"HWLOC_SYNTHETIC=package:2 numa:2 core:16 pu:1"}}, [](test::Rank&) {
    cpu_set_t cpus{};
    CPU_SET(33, &cpus);
    const std::vector<std::string> masks{"0000ffff,00000000", "ffff0000,00000000", "00000000,0000ffff", ""};
    EXPECT_THAT(distances(masks, cpus), ElementsAre(16, 32, 64, 64));
  });
}

TEST(Timeout, AllTriesFitAndFillOverHalf) {
  for (const std::size_t timeout_ms : {10, 500, 8000, 3'600'000}) {
    const double all_tries_ms =
        7 * 0.004096 * static_cast<double>(std::uint64_t{1} << ack_timeout_exponent(timeout_ms));
    EXPECT_LE(all_tries_ms, timeout_ms);
    EXPECT_GT(all_tries_ms * 2, timeout_ms);
  }
}

TEST(Settings, OutOfRangeAreRefused) {
  const auto refused = [](std::size_t Settings::* field, std::size_t value, std::string_view words) {
    Settings settings;
    settings.*field = value;
    return throws(Errc::bad_setting, words, [&] { const Context context{settings}; });
  };
  EXPECT_TRUE(refused(&Settings::ib_service_level, 16, "WEFT_IB_SERVICE_LEVEL=16 is not from 0 to 15"));
  EXPECT_TRUE(refused(&Settings::ib_traffic_class, 256, "WEFT_IB_TRAFFIC_CLASS=256"));
  EXPECT_TRUE(refused(&Settings::ib_timeout_ms, 0, "WEFT_IB_TIMEOUT_MS=0"));
}

TEST(NoDevice, IsPassedOverInSilence) {
  if (!device_names().empty()) GTEST_SKIP() << "this host has an RDMA device";
  testing::internal::CaptureStderr();
  for (const std::string transports : {"ib,tcp", "ib"}) {
    test::run_ranks({.environment = {"WEFT_TRANSPORTS=" + transports}}, [&](test::Rank& rank) {
      const Context context;
      const Worker worker{context};
      const auto trade = [&] {
        worker.peer(1 - rank.index).send({}, Tag{0}).wait();
        worker.receive({}, Tag{0}).wait();
      };
      if (transports == "ib") {
        EXPECT_TRUE(throws(Errc::unreachable, "ib: this host has no RDMA device", trade));
      } else {
        trade();
      }
      EXPECT_EQ(::dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD), nullptr);
    });
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace weft::ib
