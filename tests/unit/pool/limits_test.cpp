#include "pool/limits.hpp"

#include <gtest/gtest.h>
#include <sched.h>

#include <filesystem>
#include <fstream>

#include "pool/supply_meter.hpp"

namespace jobmill::pool {
namespace {

class LimitsTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text << '\n';
  }

  const std::string root = testing::TempDir() + "quota-" + std::to_string(::getpid());
};

TEST_F(LimitsTest, IsAbsentWithoutCgroups) { EXPECT_EQ(Limits(root).cpu_quota(), std::nullopt); }

TEST_F(LimitsTest, VersionTwoTakesTheTightestAncestor) {
  write("/proc/self/cgroup", "0::/system.slice/jobmill.service");
  write("/proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
  write("/sys/fs/cgroup/system.slice/jobmill.service/cpu.max", "max 100000");
  EXPECT_EQ(Limits(root).cpu_quota(), std::nullopt);
  write("/sys/fs/cgroup/system.slice/jobmill.service/cpu.max", "400000 100000");
  EXPECT_EQ(Limits(root).cpu_quota(), 4);
  write("/sys/fs/cgroup/system.slice/cpu.max", "150000 100000");
  EXPECT_EQ(Limits(root).cpu_quota(), 1.5);
}

TEST_F(LimitsTest, VersionOneInAContainerThatMountsItsOwnGroup) {
  write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/");
  write("/proc/self/mountinfo",
        "36 30 0:31 / /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "37 30 0:32 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(Limits(root).cpu_quota(), std::nullopt);
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(Limits(root).cpu_quota(), 0.5);
}

TEST_F(LimitsTest, MemoryIsTheLeastThatAnyLevelHasFreeAndCacheCountsAsFree) {
  write("/proc/meminfo", "MemTotal:  1000 kB\nMemFree:  10 kB\nMemAvailable:  600 kB");
  EXPECT_EQ(Limits(root).supply().limit[kMemory], 1000 * 1024);
  EXPECT_EQ(Limits(root).supply().free[kMemory], 600 * 1024);

  write("/proc/self/cgroup", "0::/slice/unit");
  write("/proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
  write("/sys/fs/cgroup/slice/unit/memory.max", "max");
  write("/sys/fs/cgroup/slice/unit/memory.high", "5000");
  write("/sys/fs/cgroup/slice/unit/memory.current", "4000");
  write("/sys/fs/cgroup/slice/unit/memory.stat", "anon 1000\ninactive_file 2000\nactive_file 500");
  EXPECT_EQ(Limits(root).supply().limit[kMemory], 5000);
  EXPECT_EQ(Limits(root).supply().free[kMemory], 3500);

  write("/sys/fs/cgroup/slice/memory.max", "9000");
  write("/sys/fs/cgroup/slice/memory.current", "8900");
  EXPECT_EQ(Limits(root).supply().limit[kMemory], 5000);
  EXPECT_EQ(Limits(root).supply().free[kMemory], 100);
}

TEST_F(LimitsTest, VersionOneHasMemoryAndProcessesToo) {
  write("/proc/self/cgroup", "8:pids:/job\n4:memory:/job");
  write("/proc/self/mountinfo",
        "36 30 0:31 / /sys/fs/cgroup/pids rw - cgroup cgroup rw,pids\n"
        "37 30 0:32 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory");
  write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  write("/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "8000");
  write("/sys/fs/cgroup/memory/job/memory.usage_in_bytes", "3000");
  write("/sys/fs/cgroup/memory/job/memory.stat", "inactive_file 7\ntotal_inactive_file 1000");
  write("/sys/fs/cgroup/pids/job/pids.max", "60");
  write("/sys/fs/cgroup/pids/job/pids.current", "25");
  const Supply supply = Limits(root).supply();
  EXPECT_EQ(supply.free[kMemory], 6000);
  EXPECT_EQ(supply.limit[kProcesses], 60);
  EXPECT_EQ(supply.free[kProcesses], 35);
}

TEST(Cores, FollowAffinity) {
  cpu_set_t before;
  ASSERT_EQ(::sched_getaffinity(0, sizeof before, &before), 0);
  cpu_set_t one{};
  CPU_SET(::sched_getcpu(), &one);
  ASSERT_EQ(::sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(usable_cores(), 1);
  ::sched_setaffinity(0, sizeof before, &before);
}

template <Stock Short>
Supply supply_that_lacks() {
  Supply supply;
  supply.free[Short] = 100;
  return supply;
}

TEST(SupplyMeter, CountsSoonerWhereLittleIsFree) {
  const auto is_soon_due = [](Supply (*count_supply)()) {
    SupplyMeter meter({.count_supply = count_supply});
    const Instant now = Clock::now();
    meter.count(now);
    return meter.is_due(now + std::chrono::milliseconds(20));
  };
  EXPECT_FALSE(is_soon_due([] { return Supply(); }));
  EXPECT_TRUE(is_soon_due(supply_that_lacks<kMemory>));
  EXPECT_TRUE(is_soon_due(supply_that_lacks<kProcesses>));
}

}  // namespace
}  // namespace jobmill::pool
