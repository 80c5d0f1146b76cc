// `delete`: removes finished jobs with their output.
#include "api/lookup.hpp"
#include "api/methods.hpp"
#include "base/json_object.hpp"
#include "base/text.hpp"

namespace jobmill::api {
namespace {

struct Range {
  engine::Serial before = store::kAboveAll;
  engine::Serial least = 0;
};

Routine<store::Deletion> delete_all(Call& call, const engine::Filter& filter, Range range,
                                    bool is_dry_run) {
  co_await take_turn(call);
  if (!is_dry_run) call.persist();
  store::Deletion whole{.resume_at = range.before};
  while (whole.resume_at) {
    const auto step = std::make_shared<store::Deletion>();
    const auto erase = [=, before = *whole.resume_at](store::Eraser& eraser) {
      *step = eraser.erase_matching(filter, before, range.least, is_dry_run);
    };
    Pending<std::string> done(call);
    call.service().store.erase(call.user(), erase, done.giver());
    const std::string error = co_await done;
    if (!error.empty()) {
      throw Error(Reason::kStorage,
                  fmt::format("it stopped after {} jobs: {}", whole.count, error));
    }
    whole = {whole.count + step->count, whole.needed + step->needed, step->resume_at};
  }
  co_return whole;
}

}  // namespace

Routine<> delete_job(Call& call, protocol::Params params) {
  const bool is_dry_run = params.flag("dry_run");
  const Found found = co_await find_job(call, params);
  if (found.job) {
    throw Error(Reason::kConflict, "the job " + quoted_name(found.job->request_id()) +
                                       " has not finished; cancel it first");
  }
  const engine::Record& job = *found.record;
  const engine::Filter any;
  const Range only{job.serial + 1, job.serial};
  const store::Deletion deletion = co_await delete_all(call, any, only, is_dry_run);
  if (deletion.needed > 0) {
    throw Error(Reason::kConflict,
                "an unfinished job has " + quoted_name(job.request_id()) +
                    " as a prerequisite or a child; wait for that one, or cancel it");
  }
  if (deletion.count == 0) {
    throw Error(Reason::kConflict, "the job has just been retried or deleted");
  }
  call.answer(JsonObject().text("request_id", job.request_id()).scalar("count", 1).close());
}

Routine<> delete_jobs(Call& call, protocol::Params params) {
  const bool is_dry_run = params.flag("dry_run");
  const engine::Filter filter = filter_in(call, params, false);
  const Range all;
  const store::Deletion deletion = co_await delete_all(call, filter, all, is_dry_run);
  JsonObject result;
  result.scalar("count", deletion.count);
  if (deletion.needed > 0) {
    result.scalar("skipped", deletion.needed)
        .text("cause", "an unfinished job has it as a prerequisite or a child");
  }
  call.answer(result.close());
}

}  // namespace jobmill::api
