#include "settings/settings.hpp"

#include <gmock/gmock.h>

namespace jobmill::settings {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

Settings read(const std::string& text) { return parse(text, "/etc/x/s.yaml"); }

TEST(Settings, APluginsPoolStartsFromTheSharedOneWhereverThatStands) {
  const Settings settings =
      read("plugins: {p: {pool: {max_threads: 1}}}\npool: {idle_timeout: 1m, min_threads: 4x}");
  EXPECT_EQ(settings.pool_of("p").idle_timeout, 1min);
  EXPECT_EQ(settings.pool_of("p").min_threads, pool::Amount{1});
  EXPECT_EQ(settings.pool_of("other").min_threads, (pool::Amount{4, true}));
}

TEST(Settings, TasksGetLimitsAndDefaultsAndCommandsAreNotRerun) {
  const Settings settings = read(
      "tasks: {t: {rate: 10/m, timeout: 2m}, d: {rerun: yes}}\ncommands: {c: {argv: [x]}, d: "
      "{argv: [x]}}");
  EXPECT_EQ(settings.policy_of("t").interval, 6s);
  EXPECT_EQ(settings.policy_of("t").defaults.timeout, 2min);
  EXPECT_EQ(settings.policy_of("c").defaults.rerun, false);
  EXPECT_EQ(settings.policy_of("d").defaults.rerun, true);
}

TEST(Settings, AFileSavedOnWindowsGivesTheSame) {
  const Settings settings = read("\xef\xbb\xbfstate_dir: here\r\n\r\nqueue:\r\n  capacity: 5");
  EXPECT_EQ(settings.state_dir, "/etc/x/here");
  EXPECT_EQ(settings.queue.capacity, 5U);
}

TEST(Settings, EachMistakeNamesItsLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"\n\nqueu: {}", "s.yaml:3: unknown key 'queu'; did you mean 'queue'?"},
      {"pool:\n  idle_timeout: soon", "s.yaml:2: pool.idle_timeout: 'soon' is not a duration"},
      {"pool: {min_threads: 9, max_threads: 3}", "above max_threads"},
      {"log: {level: info}\nlog: {}", "s.yaml:2: log: this key is given twice"},
      {"socket: {mode: '0999'}", "octal"},
      {"tasks:\n  t:\n    retries: -1", "s.yaml:3: tasks.t.retries:"},
      {"log: {}\n---\nqueue: {}", "s.yaml:2: a second document"},
      {R"({"log": {}},)", "a second document"},
      {"schedules:\n  s:\n    cron: */5 * * * *", "in quotes"},
      {"schedules:\n  s:\n    cron: @daily", "in quotes"},
      {"schedules: {s: {cron: '@daily', task: t, cluster: true}}", "needs a cluster section"},
      {"schedules: {s: {cron: '@daily', task: c}}\ncommands: {c: {argv: [x, '{path}']}}",
       "s.yaml:1: schedules.s: the argument 'path' is missing"},
      {"queue:\n\tcapacity: 5", "not tabs"},
      {"tasks: {t: {rate: fast}}", "not a rate"},
      {"commands: {c: {argv: [x, {path}]}}", "in quotes"},
      {"commands: {c: {argv: ['{program}']}}", "cannot come from the arguments"},
      {"schedules:\n  s:\n    task: t\n    cron: '61 * * * *'",
       "s.yaml:4: schedules.s.cron: '61' is no minute"},
      {"schedules: {s: {cron: '@daily', task: t, timezone: Mars/Olympus}}", "no time zone"},
      {"schedules: {s: {cron: '@daily'}}", "'task' is missing"},
      {"plugins: {p: {env_file: /no/such}}", "cannot read /no/such"},
      {"plugins: {p: {settings: &a [*a]}}", "too large"},
      {"cluster: {tasks: [t]}", "needs a url"},
      {"queue: [", "not valid YAML"},
  };
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { read(mistake.first); }, ThrowsMessage<Error>(HasSubstr(mistake.second)));
  }
}

TEST(Settings, AnEnvFileNeverShowsItsLines) {
  EXPECT_THAT(
      [] { parse_env_file("A=1\nsecret", "f"); },
      ThrowsMessage<Error>(testing::AllOf(HasSubstr("f:2:"), testing::Not(HasSubstr("secret")))));
}

}  // namespace
}  // namespace jobmill::settings
