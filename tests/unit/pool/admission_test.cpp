#include "pool/admission.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "support.hpp"

namespace jobmill::pool {
namespace {

class AdmissionTest : public testing::Test {
 protected:
  enum Kind : std::uint32_t { kLong, kLight, kSleepy, kNew };
  static constexpr std::uint32_t kCores = 2;

  void SetUp() override {
    admission.profile(kLong).learn_cpu_time(1s, 1s);
    admission.profile(kLong).learn_wall_time(1s);
    admission.profile(kLight).learn_wall_time(200ns);
    admission.profile(kSleepy).learn_wall_time(5ms);
    for (int look = 0; look < 100; ++look) admission.profile(kSleepy).learn_state(false, 100);
  }

  void queue(Kind kind, int count) {
    for (; count > 0; --count) {
      Work* const work = &jobs.emplace_back(nullptr, kind);
      backlog.push({&work, 1});
    }
  }
  void begin(Kind kind) { admission.add(admission.predict(kind)); }
  Opening opening() { return admission.find_opening(backlog, kCores); }

  Admission admission;
  Backlog backlog;
  std::deque<Job> jobs;
};

TEST_F(AdmissionTest, UnknownWorkIsTakenToCompute) {
  queue(kNew, 100);
  EXPECT_EQ(opening().count, kCores);
}

TEST_F(AdmissionTest, SleepyWorkFitsByTheHundredUntilItComputes) {
  queue(kSleepy, 300);
  EXPECT_EQ(opening().count, 300);
  for (int job = 0; job < 10; ++job) admission.profile(kSleepy).learn_cpu_time(1ms, 1ms);
  EXPECT_EQ(opening().count, kCores);
}

TEST_F(AdmissionTest, ShortAndNewWorkPassHogsAndLongWorkDoesNot) {
  begin(kLong);
  begin(kLong);
  queue(kLong, 5);
  EXPECT_EQ(opening().count, 0);
  queue(kNew, 5);
  EXPECT_EQ(opening().kind, kNew);
  begin(kNew);
  EXPECT_EQ(opening().count, 0);
  queue(kLight, 5);
  EXPECT_EQ(opening().kind, kLight);
  EXPECT_EQ(opening().count, 1);
}

TEST_F(AdmissionTest, LightWorkWakesOneWorker) {
  queue(kLight, 2000);
  EXPECT_EQ(admission.find_opening_worth_waking(backlog, kCores).count, 1);
  begin(kLight);
  EXPECT_EQ(admission.find_opening_worth_waking(backlog, kCores).count, 0);
}

TEST_F(AdmissionTest, BatchesAreSizedByTimeAndOneSlowOneChangesLittle) {
  EXPECT_EQ(admission.profile(kNew).batch_size(), 1);
  EXPECT_EQ(admission.profile(kSleepy).batch_size(), 1);
  EXPECT_EQ(admission.profile(kLight).batch_size(), 250);
  admission.profile(kLight).learn_wall_time(3ms);
  EXPECT_TRUE(admission.profile(kLight).is_light());
}

RC_GTEST_PROP(Backlog, GivesWorkInOrderWhateverIsPutBack, ()) {
  const auto kinds = *rc::gen::container<std::vector<std::uint32_t>>(rc::gen::inRange(0U, 3U));
  std::deque<Job> jobs;
  std::vector<Work*> given(kinds.size());
  std::ranges::transform(kinds, given.begin(),
                         [&](std::uint32_t kind) { return &jobs.emplace_back(nullptr, kind); });
  Backlog backlog;
  backlog.push(given);

  std::vector<Work*> started;
  std::vector<Backlog::Entry> batch;
  while (!backlog.empty()) {
    const std::uint32_t kind = backlog.kinds().front();
    const auto most = *rc::gen::inRange<std::size_t>(1, 8);
    backlog.take(kind, most, batch);
    RC_ASSERT(batch.size() <= most);
    const auto run = *rc::gen::inRange<std::size_t>(1, batch.size() + 1);
    for (const auto& entry : std::span(batch).first(run)) started.push_back(entry.work);
    backlog.put_back(kind, std::span(batch).subspan(run));
  }
  RC_ASSERT(started == given);
}

}  // namespace
}  // namespace jobmill::pool
