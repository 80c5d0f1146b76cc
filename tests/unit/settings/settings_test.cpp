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

TEST(Settings, TasksGetLimitsAndDefaultsAndCommandsRerunOnlyWithARetry) {
  const Settings settings = read(
      "tasks: {t: {rate: 10/m, timeout: 2m}, d: {rerun: yes}}\ncommands: {c: {argv: [x]}, d: "
      "{argv: [x]}}");
  EXPECT_EQ(settings.policy_of("t").interval, 6s);
  EXPECT_EQ(settings.policy_of("t").defaults.timeout, 2min);
  EXPECT_EQ(settings.policy_of("c").rerun_of({}), engine::Rerun::kWithRetry);
  EXPECT_EQ(settings.policy_of("d").defaults.rerun, true);
}

TEST(Settings, ResourcesAreCountsOrListsAndAutoIsTheMachines) {
  const Settings settings = read(
      "tasks: {t: {needs: {gpu: 1, memory: 4GiB, cpus: 0.5}}}\n"
      "resources: {cpus: auto, memory: 8GiB, gpu: [0, b], licences: 4}");
  EXPECT_EQ(settings.resources.cpus, std::nullopt);
  EXPECT_EQ(settings.resources.on({.cpus = 3}),
            (engine::Supplies{
                {"cpus", 3}, {"memory", 8 * kGiB}, {"gpu", 2, {"0", "b"}}, {"licences", 4}}));
  EXPECT_EQ(settings.policy_of("t").defaults.needs,
            (engine::Needs{{"cpus", 0.5}, {"gpu", 1}, {"memory", 4 * kGiB}}));
  EXPECT_THAT([] { parse("tasks: {t: {needs: {cpus: 4}}}", "s.yaml", {}, {.cpus = 3}); },
              ThrowsMessage<Error>(HasSubstr("there is only 3")));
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
      {"resources: {cpus: 0}", "resources.cpus: must be auto, or a number"},
      {"resources:\n  memory: lots", "s.yaml:2: resources.memory: 'lots' is not a size"},
      {"resources: {gpu-a: 1}", "letters, digits and _"},
      {"resources: {gpu: 1, GPU: 1}", "JOBMILL_RESOURCE_GPU"},
      {"resources: {Memory: 1}", "JOBMILL_RESOURCE_MEMORY"},
      {"resources: {gpu: [0, 0]}", "listed twice"},
      {"resources: {gpu: ['0,1']}", "no comma"},
      {"resources: {gpu: 1}\ntasks: {t: {needs: {gpu: 0.5}}}", "a whole number"},
      {"resources: {gpu: 1}\ntasks:\n  t:\n    needs:\n      gpu: 2",
       "s.yaml:5: tasks.t.needs.gpu: it needs 2"},
      {"schedules:\n  s:\n    cron: '@daily'\n    task: t\n    on_finish: {task: u, needs: {cpu: "
       "1}}",
       "s.yaml:5: schedules.s.on_finish.needs.cpu: unknown resource 'cpu'; did you mean 'cpus'?"},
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
      {"commands:\n  c:\n    description: \"open\nqueue: {}\n", "a quote above this line"},
      {"plugins: {p: {settings: !!int abc}}", "does not fit its tag"},
      {std::string("state_dir: a\0nb", 15), "NUL"},
      {"log: {}\rqueue: {}\n", "CR alone"},
      {"tasks: {t: {rate: 5/0s}}", "no length"},
      {"retention: {max_bytes: 1.5}", "add a unit"},
      {"state_dir: ~/jobs", "only a shell expands"},
      {R"(state_dir: "a\0b")", "expected a path"},
      {"plugins: {p: {settings: !include other.yaml}}", "the tag '!include'"},
      {"plugins: {p: {settings: {zip: 01234}}}", "settings.zip: '01234' starts with 0"},
      {"plugins: {p: {settings: .inf}}", "JSON has no number"},
      {"plugins: {p: {settings: {<<: 5}}}", "expected keys with values"},
  };
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { read(mistake.first); }, ThrowsMessage<Error>(HasSubstr(mistake.second)));
  }
}

std::string plugin_settings(const std::string& yaml) {
  return read("plugins: {p: {settings: " + yaml + "}}").plugin("p").settings;
}

TEST(Settings, AMapsOwnKeysWinOverMergedOnesAndEarlierOverLater) {
  EXPECT_EQ(
      plugin_settings("[&x {a: 1, b: 1}, &y {b: 2, c: 2}, {<<: [*x, *y], a: 3, d: {'<<': 4}}]"),
      R"([{"a":1,"b":1},{"b":2,"c":2},{"a":3,"d":{"<<":4},"b":1,"c":2}])");
  EXPECT_EQ(plugin_settings("&self {a: 1, <<: *self}"), R"({"a":1})");
  const Settings settings =
      read("commands:\n  one: &c {argv: [x], cwd: /a}\n  two:\n    <<: *c\n    cwd: /b");
  EXPECT_EQ(settings.commands.at("two").description, "Runs x");
  EXPECT_EQ(settings.commands.at("two").cwd, "/b");
}

TEST(Settings, PlainValuesMeanWhatYamlSays) {
  EXPECT_EQ(plugin_settings("[True, FALSE, +5, .5, -1., 1e3, 0x1F, 0o17, ~, !!int '5']"),
            "[true,false,5,0.5,-1.0,1e3,31,15,null,5]");
  EXPECT_EQ(plugin_settings("[no, '5', !!str 5, 1.2.3, 0xZ, 1e, +, ., 2030-01-01]"),
            R"(["no","5","5","1.2.3","0xZ","1e","+",".","2030-01-01"])");
  EXPECT_EQ(read("socket: {mode: 0660}\ncommands: {c: {argv: [chmod, 0644]}}").socket.mode, 0660U);
}

TEST(Settings, AnEnvFileIsReadAsSystemdReadsIt) {
  const std::vector<std::pair<std::string, std::string>> values{
      {R"(A="two\$words \"q\" \\ \n")", R"(two$words "q" \ \n)"},
      {R"(A='as\$it "is"')", R"(as\$it "is")"},
      {R"(A = bare\ \$ "x"#y  )", R"(bare $ "x"#y)"},
      {"A=\"one\r\ntwo\\\r\nthree\"\r\n", "one\ntwothree"},
      {"; note\n# note\nA=one\\\ntwo", "onetwo"},
      {"A=first\nexport  A=", ""},
  };
  for (const auto& [text, value] : values) {
    EXPECT_EQ(parse_env_file(text, "f"), (Environment{{"A", value}})) << text;
  }
  for (const char* bad : {"A=\"open", "A='open\nB=1\n", "A=\"open\nB=\"2\"", "A=\"x\" # note",
                          "A=x # note", "A=1\rB=2", "A=\xe9", "A B=1"}) {
    EXPECT_THAT([&] { parse_env_file(std::string("Z=1\n") + bad, "f"); },
                ThrowsMessage<Error>(HasSubstr("f:2: ")))
        << bad;
  }
}

TEST(Settings, AnEnvFileNeverShowsItsLines) {
  EXPECT_THAT(
      [] { parse_env_file("A=1\nsecret", "f"); },
      ThrowsMessage<Error>(testing::AllOf(HasSubstr("f:2:"), testing::Not(HasSubstr("secret")))));
}

}  // namespace
}  // namespace jobmill::settings
