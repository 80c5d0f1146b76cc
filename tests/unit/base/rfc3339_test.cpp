#include "base/rfc3339.hpp"

#include <gtest/gtest.h>

namespace jobmill {
namespace {

std::string in_utc(std::string_view text) {
  const auto time = parse_rfc3339(text);
  return time ? format_rfc3339(*time) : "refused";
}

TEST(Rfc3339, WritesUtc) {
  const WallTime time(std::chrono::microseconds(1'709'210'096'007'890));
  EXPECT_EQ(format_rfc3339(time), "2024-02-29T12:34:56.007890Z");
  EXPECT_EQ(format_rfc3339(time, TimeDigits::kMilliseconds), "2024-02-29T12:34:56.007Z");
  EXPECT_EQ(parse_rfc3339(format_rfc3339(time)), time);
  EXPECT_EQ(format_rfc3339(WallTime(std::chrono::microseconds(-1))), "1969-12-31T23:59:59.999999Z");
}

TEST(Rfc3339, ReadsEverySpellingOfOneTime) {
  for (const char* text :
       {"2030-01-31T12:00:00Z", "2030-01-31t12:00:00z", "2030-01-31 12:00:00Z",
        "2030-01-31T17:30:00+05:30", "2030-01-31T08:30:00-0330", "2030-2-1T1:0:0+13",
        "2030-01-31T11:59:60.5Z", "2030-01-31T12:00:00.000000999999999999999999Z"}) {
    EXPECT_EQ(in_utc(text), "2030-01-31T12:00:00.000000Z") << text;
  }
  EXPECT_EQ(in_utc("2030-01-31T12:00:00.25Z"), "2030-01-31T12:00:00.250000Z");
}

TEST(Rfc3339, RefusesWhatIsNoTime) {
  for (const char* text :
       {"", "tomorrow", "2030-01-31", "2030-01-31T12:00:00", "2030-01-31T12:00Z",
        "2030-02-29T12:00:00Z", "2030-00-01T12:00:00Z", "2030-01-31T24:00:00Z",
        "2030-01-31T12:00:00.Z", "2030-01-31T12:00:00+24:00",
        "2030-01-31T12:00:00+01:", "2030-01-31T12:00:00Zx", "12030-01-31T12:00:00Z"}) {
    EXPECT_EQ(in_utc(text), "refused") << text;
  }
}

}  // namespace
}  // namespace jobmill
