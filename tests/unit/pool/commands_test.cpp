#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "support.hpp"

namespace jobmill::pool {
namespace {

class CommandsTest : public PoolTest {
 protected:
  void TearDown() override {
    {
      const std::scoped_lock lock(mutex_);
      is_over_ = true;
      for (const pid_t leader : leaders_) ::kill(-leader, SIGKILL);
    }
    PoolTest::TearDown();
    for (const pid_t leader : leaders_) ::waitpid(leader, nullptr, 0);
  }

  void submit_commands(int count, const char* script) {
    submit(count, [this, script] {
      Pool::set_delegate(Pool::kBusy);
      const pid_t leader = spawn(script);
      if (leader == 0) return;
      Pool::set_delegate(leader);
      siginfo_t ending{};
      ::waitid(P_PID, leader, &ending, WEXITED | WNOWAIT);  // its id stays ours until TearDown
    });
  }

 private:
  pid_t spawn(const char* script) {
    const std::scoped_lock lock(mutex_);
    if (is_over_) return 0;
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    const std::array<const char*, 4> words{"sh", "-c", script, nullptr};
    pid_t leader = 0;
    EXPECT_EQ(::posix_spawn(&leader, "/bin/sh", nullptr, &attributes,
                            const_cast<char* const*>(words.data()), environ),
              0);
    ::posix_spawnattr_destroy(&attributes);
    if (leader > 0) leaders_.push_back(leader);
    return leader;
  }

  std::mutex mutex_;
  std::vector<pid_t> leaders_;
  bool is_over_ = false;
};

class ComputingCommandsTest : public CommandsTest,
                              public testing::WithParamInterface<const char*> {};

TEST_P(ComputingCommandsTest, RunAFewAtATime) {
  start();
  submit_commands(24, GetParam());
  ASSERT_TRUE(all_done());
  EXPECT_LE(most_running, 3 * kCores);
}

INSTANTIATE_TEST_SUITE_P(Scripts, ComputingCommandsTest,
                         testing::Values("i=0; while [ $i -lt 10000 ]; do i=$((i + 1)); done",
                                         "head -c 10000000 /dev/zero | md5sum | cat >/dev/null",
                                         "(head -c 10000000 /dev/zero | md5sum &) | cat >/dev/null",
                                         "for i in $(seq 30); do /bin/true; done"));

TEST_F(CommandsTest, AJobInSystemCountsAsItsChildDoes) {
  start();
  submit(24, [] {
    // NOLINTNEXTLINE(bugprone-command-processor)
    EXPECT_EQ(std::system("head -c 10000000 /dev/zero | md5sum >/dev/null"), 0);
  });
  ASSERT_TRUE(all_done());
  EXPECT_LE(most_running, 6 * kCores);
}

TEST_F(CommandsTest, AJobThatReadsFromItsChildCountsAsTheChildDoes) {
  if (::access("/proc/thread-self/children", R_OK) != 0) GTEST_SKIP() << "the kernel lists none";
  start();
  submit(24, [] {
    // NOLINTNEXTLINE(bugprone-command-processor)
    FILE* const sum = ::popen("head -c 10000000 /dev/zero | md5sum", "re");
    while (std::fgetc(sum) != EOF) continue;
    EXPECT_EQ(::pclose(sum), 0);
  });
  ASSERT_TRUE(all_done());
  EXPECT_LE(most_running, 6 * kCores);
}

TEST_F(CommandsTest, SleepingCommandsAllStart) {
  start();
  submit_commands(60, "sleep 600 | cat");
  EXPECT_TRUE(eventually([&] { return pool->report().blocked == 60; }));
}

TEST_F(CommandsTest, SleepingCommandsDoNotVouchForComputingOnes) {
  start();
  submit_commands(40, "sleep 0.1");
  ASSERT_TRUE(all_done());
  most_running = 0;
  submit_commands(24, "head -c 10000000 /dev/zero | md5sum >/dev/null");
  ASSERT_TRUE(all_done());
  EXPECT_LE(most_running, 3 * kCores);
}

}  // namespace
}  // namespace jobmill::pool
