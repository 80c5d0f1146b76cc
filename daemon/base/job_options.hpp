// The one table of job options. The protocol, the records, the store, the settings, the CLI and
// the cluster each go through it, with a function for each form.
#pragma once

#include <string_view>

namespace jobmill {

// How an option's value is written.
namespace form {
struct Integer {};
struct Count {};     // not negative
struct Seconds {};   // a duration
struct Limit {};     // a duration of more than zero
struct Time {};      // RFC 3339
struct Deadline {};  // either of those two
struct Choice {};    // true, false or left out
struct Switch {};    // off if left out
struct Label {};     // 1 to 255 bytes
struct Folder {};    // an absolute path
struct Backoff {};   // {"initial": ..., "max": ...}
struct Ids {};       // a list of request_ids
struct Amounts {};   // {"gpu": 1, ...}
struct Callback {};  // a task with its arguments and options
}  // namespace form

struct JobOption {
  // Where it has a place, beyond a call.
  enum Use : unsigned {
    kTaskDefault = 1U << 0U,  // under `tasks` in the settings
    kSchedule = 1U << 1U,     // under `schedules`
    kHost = 1U << 2U,         // it goes along to the host that runs the job
    kOneJob = 1U << 3U,       // a command that makes many jobs has no flag for it
    kNamesJobs = 1U << 4U,    // a child cannot have it
    kSettings = kTaskDefault | kSchedule,
  };

  std::string_view name;  // its flag is the same, with dashes, and for Amounts singular
  unsigned uses;
  std::string_view placeholder;
  std::string_view help;
  std::string_view help_for_no = {};  // for the --no- flag of a Choice

  constexpr bool has(Use use) const { return (uses & use) != 0; }
};

// Calls visit(option, form, member). `member` finds the value in an engine::Options.
template <typename Visit>
void for_each_job_option(Visit&& visit) {  // NOLINT(misc-no-recursion): callbacks nest
  using enum JobOption::Use;
  const auto row = [&visit](const JobOption& option, auto form,
                            auto member) {  // NOLINT(misc-no-recursion)
    visit(option, form, member);
  };
  row({"priority", kSettings | kHost, "N", "Higher starts first"}, form::Integer(),
      [](auto& all) { return &all.priority; });
  row({"timeout", kSettings | kHost, "DURATION", "The limit for one attempt"}, form::Limit(),
      [](auto& all) { return &all.timeout; });
  row({"retries", kSettings, "N", "Further attempts after a failure"}, form::Count(),
      [](auto& all) { return &all.retries; });
  row({"backoff", kSettings, "FIRST[,MAX]", "The wait before a retry, such as 1s,5m"},
      form::Backoff(), [](auto& all) { return &all.backoff; });
  row({"rerun", kSettings | kHost, "", "Run it again if interrupted", "Fail it if interrupted"},
      form::Choice(), [](auto& all) { return &all.rerun; });
  row({"delay", kSchedule, "DURATION", "Start after this long"}, form::Seconds(),
      [](auto& all) { return &all.delay; });
  row({"at", 0, "TIME", "Start at this RFC 3339 time"}, form::Time(),
      [](auto& all) { return &all.at; });
  row({"expires", kSettings, "WHEN", "Start no attempt after this long, or this time"},
      form::Deadline(), [](auto& all) { return &all.expires; });
  row({"cluster", kSchedule, "", "Let other hosts run it"}, form::Switch(),
      [](auto& all) { return &all.remote; });
  row({"needs", kSettings | kHost, "NAME=AMOUNT",
       "Start only with this much, as gpu=1; repeatable"},
      form::Amounts(), [](auto& all) { return &all.needs; });
  row({"tag", kSettings, "NAME", "A name for a group of jobs"}, form::Label(),
      [](auto& all) { return &all.tag; });
  row({"key", kSchedule, "KEY", "Whose job it is; a task's keys take turns"}, form::Label(),
      [](auto& all) { return &all.key; });
  row({"unique_key", kSchedule | kOneJob, "KEY", "Join an unfinished job with this key"},
      form::Label(), [](auto& all) { return &all.unique_key; });
  row({"debounce", JobOption::kOneJob, "DURATION",
       "With a unique key: start this long after the last submit"},
      form::Seconds(), [](auto& all) { return &all.debounce; });
  row({"cwd", kSettings | kHost, "FOLDER", "Where relative paths start; default here"},
      form::Folder(), [](auto& all) { return &all.cwd; });
  row({"after", kNamesJobs, "ID", "Start once this job has succeeded; repeatable"}, form::Ids(),
      [](auto& all) { return &all.after; });
  row({"after_finished", kNamesJobs, "ID", "The same, whatever its outcome"}, form::Ids(),
      [](auto& all) { return &all.after_finished; });
  row({"on_success", kSchedule, "JOB", "Run next: a task, or job options as JSON"},
      form::Callback(), [](auto& all) { return &all.callbacks[0]; });
  row({"on_failure", kSchedule, "JOB", "The same, after a failure"}, form::Callback(),
      [](auto& all) { return &all.callbacks[1]; });
  row({"on_finish", kSchedule, "JOB", "The same, after any outcome"}, form::Callback(),
      [](auto& all) { return &all.callbacks[2]; });
}

}  // namespace jobmill
