// The one table of methods. The daemon lets callers in by it, and jobmill-web describes the API
// from it.
#pragma once

#include <array>
#include <string_view>

namespace jobmill {

enum class Access {
  kAnyone,  // it touches no job
  kRead,    // the caller's own jobs, and everyone's from the role viewer up
  kSteer,   // the caller's own jobs, and everyone's from the role support up
  kOwn,     // the caller's own jobs, and everyone's for an operator
  kJobs,    // only a running job
  kOperators,
  kOperatorsIfAnyParameter,
};

struct MethodInfo {
  std::string_view name;
  Access access;
  bool is_logged;  // as a change, with who made it
  // Words such as `limit:integer`, with `!` after one that is required. A word with no type stands
  // for a set: `job` for the options of a job, `schedule` for those that a schedule may have, and
  // `filter`.
  std::string_view params;
  std::string_view result;  // the name of a schema in web/server/schemas.json
  std::string_view summary;
};

// What the word `filter` stands for.
inline constexpr std::string_view kFilterParams =
    "task:string state:strings tag:string user:user key:string parent:string error_kind:string "
    "since:time before:time finished_since:time";

inline constexpr auto kMethods = [] {
  using enum Access;
  return std::to_array<MethodInfo>({
      {"run", kOwn, true, "job durable:boolean", "Outcome", "Run a job, and give its outcome"},
      {"submit", kOwn, true, "job", "Acceptance", "Store a durable job"},
      {"get", kRead, false, "request_id:string! user:user", "Record", "Give a job's record"},
      {"wait", kRead, false, "request_id:string filter timeout:number", "OutcomeOrCounts",
       "Wait for a job, or for all that match"},
      {"cancel", kSteer, true, "request_id:string filter dry_run:boolean", "RecordOrCount",
       "Cancel a job, or all that match"},
      {"retry", kSteer, true, "request_id:string filter dry_run:boolean", "RecordOrCount",
       "Reopen a failed or cancelled job, or all that match"},
      {"delete", kOwn, true, "request_id:string filter dry_run:boolean", "Count",
       "Remove a finished job, or all that match"},
      {"update", kSteer, true,
       "request_id:string! user:user priority:integer delay:number at:time args:any", "Record",
       "Change a job that is not running"},
      {"logs", kRead, false, "request_id:string! user:user after_seq:integer follow:boolean",
       "Logs", "Stream a durable job's stored output"},
      {"input", kOwn, false, "request_id:string! data:any eof:boolean", "Empty",
       "Give input to a job that this connection runs"},
      {"list", kRead, false, "filter limit:integer cursor:string", "Page",
       "List jobs, newest first"},
      {"count", kRead, false, "filter", "StateCounts", "Count the jobs in each state"},
      {"watch", kRead, false, "filter", "Watching", "Stream the changes of jobs' states"},
      {"tasks", kRead, false, "", "Tasks", "List the tasks"},
      {"keys", kRead, false, "task:string user:user limit:integer", "Keys",
       "List the keys that have the most unfinished jobs"},
      {"plugins", kRead, false, "", "Plugins", "List the plugins, and why any did not load"},
      {"stats", kRead, false, "format:string", "StatsOrText", "Give counts, rates and pools"},
      {"schedules", kRead, false, "user:user", "Schedules", "List the schedules"},
      {"schedules.set", kOwn, true,
       "name:string! user:user cron:string! timezone:string catch_up:boolean schedule", "Schedule",
       "Store a schedule"},
      {"schedules.remove", kOwn, true, "name:string! user:user", "Removed", "Remove a schedule"},
      {"schedules.run", kOwn, true, "name:string! user:user", "Acceptance", "Start a run now"},
      {"pause", kOperators, true, "task:string", "Paused",
       "Start no more jobs of a task, or of any"},
      {"resume", kOperators, true, "task:string", "Paused", "Undo a pause"},
      {"configure", kOperatorsIfAnyParameter, true,
       "pool:object queue:object results:object plugin:string", "Sizes",
       "Read the sizes of pools and queues, or change them until a reload"},
      {"workers.add", kOperators, true, "count:integer! plugin:string", "Threads", "Add workers"},
      {"workers.dismiss", kOperators, true, "count:integer! plugin:string join:boolean", "Threads",
       "Dismiss workers"},
      {"reload", kOperators, true, "", "Reloaded", "Read the settings and plugins again"},
      {"backup", kOperators, true, "", "Backup", "Stream a copy of the store"},
      {"restart", kOperators, true, "now:boolean", "Restart", "Start the installed daemon"},
      {"tokens", kOperators, false, "", "Tokens", "List the tokens"},
      {"tokens.create", kOperators, true,
       "name:string! role:string! user:user tasks:strings expires:number", "Token",
       "Make a token, and give its secret this once"},
      {"tokens.revoke", kOperators, true, "name:string!", "Empty", "End a token at once"},
      {"tokens.login", kOperators, true, "name:string!", "Login",
       "Give a code for one login with a token's rights"},
      {"tokens.redeem", kAnyone, false, "code:string!", "Session",
       "Exchange that code for a session"},
      {"tokens.logout", kAnyone, false, "", "Empty", "End the session that this connection uses"},
      {"authenticate", kAnyone, false, "token:string!", "Identity",
       "Replace this connection's rights with a token's"},
      {"whoami", kAnyone, false, "", "Identity", "Say who the caller is, and what they may call"},
      {"job.spawn", kJobs, false, "job", "Object", "Make a child of the running job"},
      {"job.gather", kJobs, false, "", "Object", "Wait for its children"},
      {"job.outcomes", kJobs, false, "cursor:string", "Object", "List its children's outcomes"},
      {"job.checkpoint", kJobs, false, "data:any!", "Object", "Keep a value for its later runs"},
      {"job.last_checkpoint", kJobs, false, "", "Object", "Give that value"},
      {"job.progress", kJobs, false, "fraction:number! note:string", "Empty", "Set its progress"},
      {"job.result", kJobs, false, "value:any!", "Empty", "Set its value"},
      {"job.fail", kJobs, false, "message:string! permanent:boolean retry_after:number", "Empty",
       "Fail its attempt"},
  });
}();

// What the secret of an access token starts with, and that of a job's token never does.
inline constexpr std::string_view kAccessTokenStart = "jm_";

}  // namespace jobmill
