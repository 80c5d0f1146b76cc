#include <gmock/gmock.h>

#include <cstdlib>

#include "base/rfc3339.hpp"
#include "cli/formats.hpp"
#include "cli/stats_view.hpp"

namespace jobmill::cli {
namespace {

using testing::Contains;
using testing::HasSubstr;

class View : public testing::Test {
 protected:
  View() { ::setenv("NO_COLOR", "1", 1); }
};

constexpr std::string_view kStats = R"({"version":"1","uptime":5,"queued":40,"threads":8,
  "store":{"ok":false,"error":"the disk is full"},
  "cluster":{"connected":false,"backlog":7,"outstanding":2,"running":0,"error":"timed out"},
  "pools":[{"plugin":"quiet","running":0,"blocked":0,"why":"It is idle."},
           {"plugin":"images","running":2,"blocked":0,
            "why":"Jobs of 'resize' wait for a core. Each has been seen to use 100% of a core."}],
  "tasks":[{"name":"idle","held_by":null},
           {"name":"resize","queued":40,"held_by":"cpu","last_error":"\u001b[2J 漢字"}]})";

TEST_F(View, TableAlignsWideCharactersAndEscapesControls) {
  Table table({"NAME", ">N", "NOTE"});
  table.add({{"漢字"}, {"100"}, {"a\x1b"}});
  table.add({{""}, {"1"}, {""}});
  EXPECT_THAT(table.lines(kAnyWidth),
              testing::ElementsAre("NAME    N  NOTE", "漢字  100  a\\x1b", "-       1"));
  EXPECT_EQ(table.lines(14)[1], "漢字  100  a\\…");
}

TEST_F(View, AmountsStayShort) {
  EXPECT_EQ(format_amount(0.25001), "0.3");
  EXPECT_EQ(format_amount(9999), "9999");
  EXPECT_EQ(format_amount(56'700), "56.7k");
  EXPECT_EQ(format_amount(999'999), "1M");
}

TEST_F(View, TimesSurviveARoundTrip) {
  const std::string time = '"' + format_rfc3339(wall_now() - std::chrono::hours(48)) + '"';
  EXPECT_EQ(format_age(JsonView(time)), "2d");
  EXPECT_EQ(format_local_time(JsonView(R"("2030-01-01T02:00:00.5+02:00")")),
            format_local_time(JsonView(R"("2030-01-01T00:00:00Z")")));
}

TEST_F(View, SparklineShowsTheNewestValues) {
  EXPECT_EQ(sparkline({100, 0, 1, 6}, 3), "▁▂▇");
  EXPECT_EQ(sparkline({0}, 3), "  ▁");
}

TEST_F(View, SummarySaysWhatIsWrong) {
  const Lines lines = summary_lines(JsonView(kStats), kAnyWidth);
  EXPECT_THAT(lines, Contains(HasSubstr("the disk is full")));
  EXPECT_THAT(lines, Contains(HasSubstr("not connected, 7 backlog, 2 outstanding")));
  EXPECT_THAT(lines, Contains(HasSubstr("resize has 40 queued: jobs use all the cores")));
}

TEST_F(View, SummaryExplainsBusyPoolsInFull) {
  const Lines lines = summary_lines(JsonView(kStats), 60);
  EXPECT_THAT(lines, Contains("pool     images: Jobs of 'resize' wait for a core. Each has"));
  EXPECT_THAT(lines, Contains("         been seen to use 100% of a core."));
  EXPECT_THAT(lines, testing::Not(Contains(HasSubstr("idle."))));
}

TEST_F(View, FrameFitsAnyTerminal) {
  ObjectText jobs;
  for (int job = 0; job < 30; ++job) jobs.append("jobs", R"({"request_id":"a","progress":{}})");
  TopView view;
  view.add_sample(JsonView(kStats), Instant());
  for (std::size_t columns = 1; columns < 140; columns += 3) {
    for (const std::size_t rows : {1, 12, 19, 24, 60}) {
      const Lines frame = view.frame(JsonView(kStats), jobs["jobs"], {columns, rows});
      EXPECT_LE(frame.size(), rows);
      for (const std::string& line : frame) {
        EXPECT_LE(display_width(line), columns) << line;
        EXPECT_EQ(line.find('\x1b'), std::string::npos);
      }
    }
  }
}

}  // namespace
}  // namespace jobmill::cli
