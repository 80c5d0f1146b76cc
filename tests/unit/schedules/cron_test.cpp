#include "schedules/cron.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "base/error.hpp"

namespace jobmill::schedules {
namespace {

using namespace std::chrono_literals;

cctz::time_zone zone_named(const std::string& name) {
  cctz::time_zone zone;
  EXPECT_TRUE(cctz::load_time_zone(name, &zone));
  return zone;
}

std::vector<std::string> runs(std::string_view expression, cctz::civil_second from, int count,
                              const std::string& zone_name = "UTC") {
  const cctz::time_zone zone = zone_named(zone_name);
  WallTime time = cctz::convert(from, zone);
  std::vector<std::string> times;
  while (count-- > 0) {
    time = Cron(expression).next_after(time, Zone::named(zone_name));
    times.push_back(cctz::format("%F %R %Z", time, zone));
  }
  return times;
}

using Times = std::vector<std::string>;

TEST(Cron, ReadsNamesRangesStepsAndNicknames) {
  const cctz::civil_second friday(2027, 1, 1);
  EXPECT_EQ(runs("@daily", friday, 1), Times{"2027-01-02 00:00 UTC"});
  EXPECT_EQ(runs("10-30/20  9 * * SAT-sun", friday, 3),
            (Times{"2027-01-02 09:10 UTC", "2027-01-02 09:30 UTC", "2027-01-03 09:10 UTC"}));
  EXPECT_EQ(runs("0 0 29 feb *", friday, 2),
            (Times{"2028-02-29 00:00 UTC", "2032-02-29 00:00 UTC"}));
  EXPECT_EQ(runs("0 0 5 * 7", friday, 2), (Times{"2027-01-03 00:00 UTC", "2027-01-05 00:00 UTC"}));
}

TEST(Cron, LIsTheLastDayOfEachMonth) {
  EXPECT_EQ(runs("0 23 L * *", cctz::civil_second(2028, 1, 1), 3, "Asia/Tokyo"),
            (Times{"2028-01-31 23:00 JST", "2028-02-29 23:00 JST", "2028-03-31 23:00 JST"}));
  EXPECT_EQ(runs("0 0 15,L feb *", cctz::civil_second(2027, 1, 1), 2),
            (Times{"2027-02-15 00:00 UTC", "2027-02-28 00:00 UTC"}));
}

TEST(Cron, AStepStartsAgainInEachMonthAndAStarMakesBothDayFieldsCount) {
  EXPECT_EQ(runs("0 0 */10 * *", cctz::civil_second(2027, 1, 20), 3),
            (Times{"2027-01-21 00:00 UTC", "2027-01-31 00:00 UTC", "2027-02-01 00:00 UTC"}));
  EXPECT_EQ(runs("0 0 */2 * mon", cctz::civil_second(2027, 1, 1), 2),
            (Times{"2027-01-11 00:00 UTC", "2027-01-25 00:00 UTC"}));
  EXPECT_EQ(runs("0 0 1-31/2 * mon", cctz::civil_second(2027, 1, 1), 2),
            (Times{"2027-01-03 00:00 UTC", "2027-01-04 00:00 UTC"}));
}

TEST(Cron, AnIntervalKeepsToRealTimeWheneverItIsAsked) {
  const Times expected{"2027-03-28 01:00 CET", "2027-03-28 03:30 CEST", "2027-03-28 05:00 CEST"};
  for (const int minute : {0, 59}) {
    EXPECT_EQ(runs("@every 90m", cctz::civil_second(2027, 3, 28, 0, minute), 3, "Europe/Paris"),
              expected);
  }
}

TEST(Cron, RefusesWhatCannotRun) {
  for (const char* bad : {"", "* * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "0 0 30 2 *",
                          "@reboot", "1, * * * *", "L * * * *", "0 0 * * L", "0 0 1-L * *",
                          "@every", "@every 0s", "@every 500ms", "@every soon"}) {
    EXPECT_THROW(Cron{bad}, Error) << bad;
  }
}

TEST(Cron, ADailyTimeRunsOnceOnBothDaysThatClocksChange) {
  EXPECT_EQ(runs("30 2 * * *", cctz::civil_second(2027, 3, 27, 12), 2, "Europe/Paris"),
            (Times{"2027-03-28 03:00 CEST", "2027-03-29 02:30 CEST"}));
  EXPECT_EQ(runs("30 2 * * *", cctz::civil_second(2027, 10, 30, 12), 2, "Europe/Paris"),
            (Times{"2027-10-31 02:30 CEST", "2027-11-01 02:30 CET"}));
}

TEST(Cron, EveryMinuteHasNoGapWhenClocksChange) {
  const cctz::time_zone zone = zone_named("Europe/Paris");
  const Cron cron("* * * * *");
  for (const cctz::civil_second night :
       {cctz::civil_second(2027, 3, 28, 1), cctz::civil_second(2027, 10, 31, 1)}) {
    const WallTime start = cctz::convert(night, zone);
    for (WallTime time = start; time < start + 4h; time += 1min) {
      ASSERT_EQ(cron.next_after(time, Zone::named(zone.name())), time + 1min);
    }
  }
}

TEST(Cron, FollowsZonesFarFromUtcAndChangesAtMidnight) {
  EXPECT_EQ(runs("0 0 * * *", cctz::civil_second(2027, 1, 1, 23), 1, "Pacific/Kiritimati"),
            Times{"2027-01-02 00:00 +14"});
  EXPECT_EQ(runs("59 23 * * *", cctz::civil_second(2027, 1, 1, 23), 1, "Pacific/Pago_Pago"),
            Times{"2027-01-01 23:59 SST"});
  EXPECT_EQ(runs("30 23 * * *", cctz::civil_second(2018, 2, 17, 12), 2, "America/Sao_Paulo"),
            (Times{"2018-02-17 23:30 -02", "2018-02-18 23:30 -03"}));
}

RC_GTEST_PROP(Cron, AgreesWithLookingAtEveryMinute, ()) {
  const auto some = [](int end) {
    return *rc::gen::nonEmpty(rc::gen::resize(
        5, rc::gen::container<std::set<int>>(rc::gen::resize(100, rc::gen::inRange(0, end)))));
  };
  const std::set<int> minutes = some(60);
  const std::set<int> hours = some(24);
  const std::set<int> weekdays = some(7);
  const WallTime start(std::chrono::seconds(*rc::gen::arbitrary<std::uint32_t>()));
  WallTime expected = std::chrono::floor<std::chrono::minutes>(start);
  while (true) {
    expected += 1min;
    const auto day = std::chrono::floor<std::chrono::days>(expected);
    const auto minute = static_cast<int>((expected - day) / 1min);
    if (minutes.contains(minute % 60) && hours.contains(minute / 60) &&
        weekdays.contains(static_cast<int>(std::chrono::weekday(day).c_encoding()))) {
      break;
    }
  }
  const Cron cron(fmt::format("{} {} * * {}", fmt::join(minutes, ","), fmt::join(hours, ","),
                              fmt::join(weekdays, ",")));
  RC_ASSERT(cron.next_after(start, Zone::named("UTC")) == expected);
}

}  // namespace
}  // namespace jobmill::schedules
