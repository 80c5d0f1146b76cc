#include "pool/admission.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <random>

#include "support.hpp"

namespace jobmill::pool {
namespace {

// Two pools on one board, with two cores between them.
class AdmissionTest : public testing::Test {
 protected:
  enum Sort : std::uint32_t { kLong, kLight, kSleepy, kShort, kNew, kOtherNew };
  static constexpr std::uint32_t kCores = 2;

  struct Side {
    Side(const Board& board, std::uint32_t row) : admission(board, row, kCores) {}

    Profile& profile(Sort sort) { return admission.books().kind(sort).profile; }

    Admission admission;
    Backlog backlog;
    std::deque<Claim> claims;
    Crew crew{.width = 500, .ceiling = 500};
  };

  void SetUp() override {
    board.head().rows_in_use = 2;
    for (Side* side : {&ours, &theirs}) {
      side->profile(kLong).learn_cpu_time(1s, 1s);
      side->profile(kLong).learn_wall_time(1s);
      side->profile(kLight).learn_wall_time(200ns);
      side->profile(kShort).learn_wall_time(500us);
      side->profile(kSleepy).learn_wall_time(5ms);
      for (int look = 0; look < 100; ++look) side->profile(kSleepy).learn_state(false, false, 100);
    }
  }

  void queue(Side& side, Sort sort, int count, std::uint8_t seat = 0, int priority = 0) {
    for (; count > 0; --count) {
      Job& job = jobs.emplace_back(nullptr, sort);
      job.seat = seat;
      job.priority = priority;
      side.backlog.push(job, seat);
    }
    opening(side);
  }

  Opening opening(Side& side) {
    return side.admission.announce(side.backlog, side.crew, now += 1us);
  }

  // Starts all that may start, and gives how many.
  int start_all(Side& side) {
    int count = 0;
    std::vector<Entry> batch;
    for (Opening next = opening(side); next.count > 0; next = opening(side), ++count) {
      Books& books = side.admission.books();
      side.claims.push_back(books.open(*next.line, next.line->first(), next.ground, now));
      side.backlog.take(*next.line, 1, batch);
      ++side.crew.busy;
    }
    return count;
  }

  void finish_oldest(Side& side) {
    side.admission.books().remove(side.claims.front());
    side.claims.pop_front();
    --side.crew.busy;
    opening(side);
  }

  void fill_cores(Side& side) {
    queue(side, kLong, kCores);
    ASSERT_EQ(start_all(side), kCores);
  }

  Descriptor memory = Board::create();
  Board board{memory.get()};
  Side ours{board, 0};
  Side theirs{board, 1};
  Instant now = Instant() + 1h;
  std::deque<Job> jobs;
};

TEST_F(AdmissionTest, ManySleepersLetAnotherUserGoNextAtOnce) {
  queue(ours, kSleepy, 100);
  ASSERT_EQ(start_all(ours), 100);
  queue(ours, kSleepy, 100);
  queue(ours, kSleepy, 1, 1);
  EXPECT_EQ(opening(ours).line->first().seat, 1);
}

TEST_F(AdmissionTest, ManySleepersStopAtTheWidthAndAtTheBudget) {
  for (int look = 0; look < 20; ++look) ours.profile(kSleepy).learn_state(true, false, 100);
  const Load each = ours.profile(kSleepy).load();
  const auto in_budget = static_cast<int>((kCores * kWholeCore + each - 1) / each);
  ASSERT_LT(in_budget, 400);
  ours.crew.width = 40;
  queue(ours, kSleepy, 400);
  EXPECT_EQ(start_all(ours), 40);
  ours.crew.width = 500;
  EXPECT_EQ(start_all(ours), in_budget - 40);
}

TEST_F(AdmissionTest, ManySleepersSoonNoticeThatTheCoresAreTaken) {
  for (int look = 0; look < 20; ++look) ours.profile(kSleepy).learn_state(true, false, 100);
  queue(ours, kSleepy, 40);
  ASSERT_EQ(start_all(ours), 40);
  queue(ours, kSleepy, 100);
  ASSERT_GT(opening(ours).count, 0);
  fill_cores(theirs);
  now += 1ms;
  EXPECT_EQ(opening(ours).ground, Ground::kShort);
}

TEST_F(AdmissionTest, UnknownWorkIsTakenToCompute) {
  queue(ours, kNew, 100);
  EXPECT_EQ(start_all(ours), kCores);
}

TEST_F(AdmissionTest, SleepyWorkFitsByTheHundredUntilItComputes) {
  queue(ours, kSleepy, 300);
  EXPECT_EQ(opening(ours).count, 300);
  for (int job = 0; job < 10; ++job) ours.profile(kSleepy).learn_cpu_time(1ms, 1ms);
  EXPECT_EQ(opening(ours).count, kCores);
}

TEST_F(AdmissionTest, ShortAndNewWorkPassAnotherPoolsHogsAndLongWorkDoesNot) {
  fill_cores(theirs);
  queue(ours, kLong, 5);
  EXPECT_EQ(start_all(ours), 0);
  queue(ours, kNew, 1);
  EXPECT_EQ(start_all(ours), 1);
  queue(ours, kOtherNew, 5);
  EXPECT_EQ(start_all(ours), 0);
  queue(ours, kShort, 50);
  EXPECT_EQ(start_all(ours), spare_cores(kCores));
  queue(ours, kLight, 1);
  EXPECT_EQ(start_all(ours), 1);
}

TEST_F(AdmissionTest, OnlySoManyPassHoweverManyUsersAsk) {
  fill_cores(theirs);
  for (std::uint8_t seat = 1; seat < 20; ++seat) queue(ours, kLong, 5, seat);
  EXPECT_EQ(start_all(ours), 2 * spare_cores(kCores));
}

TEST_F(AdmissionTest, AFreeCoreIsLeftForTheHigherPriorityOfAnotherPool) {
  queue(ours, kLong, kCores, 0, 9);
  ASSERT_EQ(start_all(ours), kCores);
  queue(ours, kLong, 5, 0, 1);
  queue(theirs, kLong, 1, 0, 5);
  ASSERT_EQ(start_all(theirs), 0);
  finish_oldest(ours);
  EXPECT_EQ(start_all(ours), 0);
  EXPECT_EQ(start_all(theirs), 1);
  finish_oldest(ours);
  EXPECT_EQ(start_all(ours), 1);
}

TEST_F(AdmissionTest, APoolThatHasStoppedPostingHoldsNothingForLong) {
  fill_cores(theirs);
  queue(ours, kLong, 5);
  EXPECT_EQ(start_all(ours), 0);
  now += 3s;
  EXPECT_EQ(start_all(ours), kCores);
}

TEST_F(AdmissionTest, ARowOfNoiseHoldsNoLightWorkAndNoOtherForLong) {
  std::mt19937 chance(1);  // NOLINT(bugprone-random-generator-seed): the run must repeat
  for (int round = 0; round < 200; ++round) {
    auto* bytes = reinterpret_cast<unsigned char*>(&board.row(1));
    std::generate_n(bytes, sizeof(Row), [&] { return static_cast<unsigned char>(chance()); });
    board.row(1).posted_at = now;
    queue(ours, kLight, 1);
    ASSERT_EQ(start_all(ours), 1);
    queue(ours, kLong, 1);
    now += 3s;
    ASSERT_EQ(start_all(ours), 1);
    while (!ours.claims.empty()) finish_oldest(ours);
  }
}

TEST_F(AdmissionTest, LightWorkWakesOneWorker) {
  queue(ours, kLight, 2000);
  EXPECT_EQ(start_all(ours), 1);
}

TEST_F(AdmissionTest, LightWorkIsInHandUntilItIsWorthAnotherWorker) {
  queue(ours, kLight, 2);
  EXPECT_EQ(ours.admission.light_backlog_in_hand(*ours.backlog.lines().front()), 0);
  ASSERT_EQ(start_all(ours), 1);
  const std::size_t in_hand = ours.admission.light_backlog_in_hand(*ours.backlog.lines().front());
  queue(ours, kLight, static_cast<int>(in_hand - 1 - ours.backlog.size()));
  EXPECT_EQ(ours.admission.count_for_light_work(ours.backlog, ours.crew), 0);
  queue(ours, kLight, 1);
  EXPECT_EQ(ours.admission.count_for_light_work(ours.backlog, ours.crew), 1);
}

TEST_F(AdmissionTest, BatchesAreSizedByTimeAndOneSlowOneChangesLittle) {
  EXPECT_EQ(ours.profile(kNew).batch_size(), 1);
  EXPECT_EQ(ours.profile(kSleepy).batch_size(), 1);
  EXPECT_EQ(ours.profile(kLight).batch_size(), 250);
  ours.profile(kLight).learn_wall_time(3ms);
  EXPECT_TRUE(ours.profile(kLight).is_light());
}

TEST_F(AdmissionTest, AJobThatCameAloneSetsNoLimitForThoseBehindIt) {
  queue(ours, kSleepy, 40);
  ASSERT_EQ(start_all(ours), 40);
  now += Precedent::kLife;
  queue(ours, kSleepy, 1);
  ASSERT_EQ(start_all(ours), 1);
  queue(ours, kSleepy, 5);
  EXPECT_EQ(start_all(ours), 5);
}

TEST(Precedent, LetsAJobTakeThePlaceOfAnotherForAMoment) {
  Line line;
  line.queue.resize(100);
  const Instant start;
  const Precedent precedent(line, 39, 500, 1, start);
  EXPECT_EQ(precedent.count(line, 39, 500, start), 1);
  EXPECT_EQ(precedent.count(line, 40, 500, start), 0);
  EXPECT_EQ(precedent.count(line, 41, 500, start), 0);
  EXPECT_EQ(precedent.count(line, 39, 500, start + Precedent::kLife), std::nullopt);
  EXPECT_EQ(precedent.count(line, 39, 499, start), std::nullopt);
  EXPECT_EQ(precedent.count(Line(), 39, 500, start), std::nullopt);
}

TEST(Backlog, GivesWorkThatHasNeedsAlone) {
  std::deque<Job> jobs(8);
  jobs[3].declared.memory = 1;
  jobs[4].declared.cores = 1;
  Backlog backlog;
  for (Job& job : jobs) backlog.push(job, 0);
  std::vector<std::size_t> sizes;
  for (std::vector<Entry> batch; !backlog.empty(); sizes.push_back(batch.size())) {
    backlog.take(*backlog.lines().front(), 100, batch);
  }
  EXPECT_EQ(sizes, (std::vector<std::size_t>{3, 1, 1, 3}));
}

RC_GTEST_PROP(Backlog, GivesWorkInOrderWhateverIsPutBack, ()) {
  const auto kinds = *rc::gen::container<std::vector<std::uint32_t>>(rc::gen::inRange(0U, 3U));
  std::deque<Job> jobs;
  std::vector<Work*> given(kinds.size());
  std::ranges::transform(kinds, given.begin(),
                         [&](std::uint32_t kind) { return &jobs.emplace_back(nullptr, kind); });
  Backlog backlog;
  for (Work* work : given) backlog.push(*work, 0);

  std::vector<Work*> started;
  std::vector<Entry> batch;
  while (!backlog.empty()) {
    Line& line = *backlog.lines().front();
    const auto most = *rc::gen::inRange<std::size_t>(1, 8);
    backlog.take(line, most, batch);
    RC_ASSERT(batch.size() <= most);
    const auto run = *rc::gen::inRange<std::size_t>(1, batch.size() + 1);
    for (const auto& entry : std::span(batch).first(run)) started.push_back(entry.work);
    backlog.put_back(line, std::span(batch).subspan(run));
  }
  RC_ASSERT(started == given);
}

}  // namespace
}  // namespace jobmill::pool
