#include "pool/cores.hpp"

#include <gtest/gtest.h>
#include <sched.h>

#include <filesystem>
#include <fstream>

namespace jobmill::pool {
namespace {

class QuotaTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text << '\n';
  }

  const std::string root = testing::TempDir() + "quota-" + std::to_string(::getpid());
};

TEST_F(QuotaTest, IsAbsentWithoutCgroups) { EXPECT_EQ(cpu_quota(root), std::nullopt); }

TEST_F(QuotaTest, VersionTwoTakesTheTightestAncestor) {
  write("/proc/self/cgroup", "0::/system.slice/jobmill.service");
  write("/proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
  write("/sys/fs/cgroup/system.slice/jobmill.service/cpu.max", "max 100000");
  EXPECT_EQ(cpu_quota(root), std::nullopt);
  write("/sys/fs/cgroup/system.slice/jobmill.service/cpu.max", "400000 100000");
  EXPECT_EQ(cpu_quota(root), 4);
  write("/sys/fs/cgroup/system.slice/cpu.max", "150000 100000");
  EXPECT_EQ(cpu_quota(root), 1.5);
}

TEST_F(QuotaTest, VersionOneInAContainerThatMountsItsOwnGroup) {
  write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/");
  write("/proc/self/mountinfo",
        "36 30 0:31 / /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "37 30 0:32 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(cpu_quota(root), std::nullopt);
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(cpu_quota(root), 0.5);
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

}  // namespace
}  // namespace jobmill::pool
