#include <gtest/gtest.h>
#include <malloc.h>

#include <cstdlib>
#include <fstream>

#include "core/base/block_pool.hpp"
#include "core/os/cpu.hpp"
#include "test/support/payload.hpp"

namespace weft::detail {
namespace {

using test::throws;

TEST(BlockPool, ABlockServesItsWholeClassAndWastesLittle) {
  BlockPool pool;
  for (std::size_t size = 64; size <= BlockPool::largest_bytes; size += 1 + (size / 50)) {
    void* block = pool.allocate(size);
    ASSERT_GE(::malloc_usable_size(block), size);
    ASSERT_LE(::malloc_usable_size(block), size + (size / 4) + (size < 100'000 ? 32 : 4096));
    pool.deallocate(block, size);
  }
  pool.deallocate(pool.allocate(BlockPool::largest_bytes), BlockPool::largest_bytes);
}

TEST(BlockPool, SteadyTrafficReusesItsBlocks) {
  BlockPool pool;
  void* first = pool.allocate(1000);
  pool.deallocate(first, 1000);
  const std::unique_ptr<char[]> rival{new char[1024]};
  EXPECT_EQ(pool.allocate(1000), first);
  pool.deallocate(first, 1000);
}

TEST(BlockPool, AFloodsMemoryGoesBack) {
  const auto in_use = [] { return ::mallinfo2().uordblks + ::mallinfo2().hblkhd; };
  BlockPool pool;
  const std::size_t before = in_use();
  std::vector<void*> blocks(64);
  for (void*& block : blocks) block = pool.allocate(1 << 20);
  for (void* block : blocks) pool.deallocate(block, 1 << 20);
  EXPECT_LT(in_use(), before + (9 << 20));
}

Settings with(const char* variable, const char* value) {
  ::setenv(variable, value, 1);
  const std::unique_ptr<const char, int (*)(const char*)> unset{variable, ::unsetenv};
  return Settings::from_environment();
}

TEST(Settings, AreReadAsPeopleTypeThem) {
  EXPECT_EQ(with("WEFT_SPIN_US", " 7\r\n").spin_us, 7);
  EXPECT_EQ(with("WEFT_SPIN_US", "").spin_us, Settings{}.spin_us);
  for (const char* size : {"2097152", "2048k", "2M", "2 MiB", "2mb"})
    EXPECT_EQ(with("WEFT_CREDIT_POOL_BYTES", size).credit_pool_bytes, 2 << 20) << size;
  for (const char* word : {"0", "no", "OFF", "False"}) EXPECT_FALSE(with("WEFT_MEMBARRIER", word).membarrier) << word;
  for (const char* word : {"1", "Yes", "on", "TRUE"}) EXPECT_TRUE(with("WEFT_MEMBARRIER", word).membarrier) << word;
}

TEST(Settings, AMistakeIsAnsweredWithTheNearestValidWord) {
  EXPECT_TRUE(throws(Errc::bad_setting, "mean WEFT_TRANSPORTS?", [] { with("WEFT_TRANSPORT", "shm"); }));
  EXPECT_TRUE(throws(Errc::bad_setting, "mean WEFT_SPIN_US?", [] { with("WEFT_spin_us", "1"); }));
  EXPECT_TRUE(throws(Errc::bad_setting, "mean false?", [] { with("WEFT_MEMBARRIER", "flase"); }));
  EXPECT_TRUE(throws(Errc::bad_setting, "mean shm?", [] { Context{with("WEFT_TRANSPORTS", "shm, shmem")}; }));
}

TEST(Settings, ABadNumberIsNamed) {
  for (const char* value : {"-1", "1.5", "ten", "5k", "0x10", "1000000001", "99999999999999999999999"})
    EXPECT_TRUE(throws(Errc::bad_setting, std::string{"WEFT_SPIN_US="} + value, [&] { with("WEFT_SPIN_US", value); }));
  for (const char* value : {"M", "1Q", "17179869184G"})
    EXPECT_TRUE(throws(Errc::bad_setting, value, [&] { with("WEFT_CREDIT_POOL_BYTES", value); }));
}

TEST(Settings, ANumberOutOfRangeIsRefusedFromTheStructToo) {
  for (const auto field : {&Settings::spin_us, &Settings::credit_pool_bytes, &Settings::late_peer_warning_s}) {
    Settings settings;
    settings.*field = SIZE_MAX;
    EXPECT_TRUE(throws(Errc::bad_setting, std::to_string(SIZE_MAX), [&] { Context{settings}; }));
  }
}

TEST(Settings, AnUnusableSocketFolderIsNamed) {
  for (const std::string& folder : {std::string{"/no/such/folder"}, std::string(200, 'x')}) {
    try {
      const Context context{with("WEFT_SOCKET_DIR", folder.c_str())};
      ADD_FAILURE() << folder << " was accepted";
    } catch (const std::system_error& error) {
      EXPECT_NE(std::string_view{error.what()}.find("WEFT_SOCKET_DIR"), std::string_view::npos) << error.what();
    }
  }
}

TEST(Settings, WhatIsDescribedReadsBack) {
  const Settings changed = with("WEFT_CREDIT_POOL_BYTES", "3M");
  for (const SettingInfo& info : changed.describe()) {
    const bool is_changed = info.variable == "WEFT_CREDIT_POOL_BYTES";
    EXPECT_EQ(with(info.variable.c_str(), info.value.c_str()) == changed, is_changed) << info.variable;
    EXPECT_FALSE(info.meaning.empty());
  }
}

class Cgroups : public testing::Test {
 protected:
  Cgroups() { std::filesystem::create_directories(root / "job/step/task"); }
  ~Cgroups() override { std::filesystem::remove_all(root); }
  void write(const char* file, const char* text) const { std::ofstream{root / file} << text << '\n'; }

  const std::filesystem::path root = testing::TempDir() + "weft-cgroups-" + std::to_string(::getpid());
};

TEST_F(Cgroups, TheTightestQuotaOfAnyAncestorCounts) {
  write("job/step/task/cpu.max", "max 100000");
  EXPECT_EQ(cgroup_quota(root, "/job/step/task"), std::nullopt);
  write("job/step/cpu.max", "400000 100000");
  write("job/cpu.max", "75000 50000");
  EXPECT_EQ(cgroup_quota(root, "/job/step/task"), 1.5);
}

TEST_F(Cgroups, VersionOneCountsToo) {
  write("job/cpu.cfs_quota_us", "-1");
  write("job/cpu.cfs_period_us", "100000");
  EXPECT_EQ(cgroup_quota(root, "/job"), std::nullopt);
  write("job/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(cgroup_quota(root, "/job"), 0.5);
}

TEST_F(Cgroups, AContainerThatSeesOnlyItsOwnGroupFindsItAtTheRoot) {
  write("cpu.max", "200000 100000");
  EXPECT_EQ(cgroup_quota(root, "/docker/0123"), 2.0);
  EXPECT_EQ(cgroup_quota(root, "/"), 2.0);
}

}  // namespace
}  // namespace weft::detail
