// `restart`, and how a restart is shown.
#include "api/methods.hpp"
#include "api/stats.hpp"
#include "base/invariant.hpp"
#include "base/json_object.hpp"

namespace jobmill::api {
namespace {

constexpr std::size_t kMostAwaitedShown = 10;

std::string awaited_json(engine::JobView job) {
  JsonObject object;
  object.text("request_id", job.request_id()).text("task", job.task().name);
  return object.text("state", name_of(job.state())).close();
}

}  // namespace

std::string restart_json(const RestartStatus& status, const Identity& viewer, bool sees_all) {
  constexpr std::array kStateNames{"waiting", "draining", "abandoned"};
  std::vector<engine::JobView> shown;
  for (const engine::JobView job : status.awaited) {
    if (shown.size() == kMostAwaitedShown) break;
    if (sees_all || job.user() == viewer.user()) shown.push_back(job);
  }
  JsonObject object;
  object.text("state", kStateNames.at(static_cast<std::size_t>(status.state)));
  object.scalar("waiting_for", status.awaited.size()).list("jobs", shown, awaited_json);
  if (viewer.is_operator()) object.text_if_any("error", status.error);
  return object.close();
}

Routine<> restart(Call& call, protocol::Params params) {
  const bool now = params.flag("now");
  params.finish();
  Pending<std::optional<Error>> done(call);
  call.service().surroundings.restart(now, done.giver());
  const std::optional<Error> refusal = co_await done;
  if (refusal) throw Error(*refusal);
  const std::optional<RestartStatus> status = call.service().surroundings.restart_status();
  invariant(status.has_value(), "a restart that was not refused is under way");
  call.answer(restart_json(*status, call.identity(), true));
}

}  // namespace jobmill::api
