#include "api/watches.hpp"

#include "base/json_object.hpp"
#include "protocol/params.hpp"
#include "protocol/records.hpp"
#include "protocol/users.hpp"

namespace jobmill::api {
namespace {

constexpr std::size_t kMostWatchesForConnection = 100;
constexpr std::size_t kMostWatchesForUser = 1000;

// A burst of jobs times many watches would keep the daemon from everyone else.
constexpr std::size_t kFewWatches = 8;
constexpr std::size_t kMostToldInRound = 10'000;

}  // namespace

void Watches::add(Caller& caller, std::string_view call_id, engine::Filter filter) {
  Allowance& allowance = allowances_[caller.identity().user()];
  if (caller.watches == kMostWatchesForConnection || allowance.watches == kMostWatchesForUser) {
    throw Error(Reason::kTooLarge, fmt::format("a connection may have {} watches, and a user {}",
                                               kMostWatchesForConnection, kMostWatchesForUser));
  }
  ++caller.watches;
  ++allowance.watches;
  const std::optional<engine::UserId> subject = filter.user;
  caller.service().engine.set_watched(subject, true);
  by_subject_[subject].push_back(
      {&caller, std::string(call_id.empty() ? "null" : call_id), std::move(filter)});
}

void Watches::resume(Caller& caller) {
  if (!caller.has_missed_jobs) return;
  caller.has_missed_jobs = false;
  for (auto& [subject, watches] : by_subject_) {
    for (Watch& watch : watches) {
      if (watch.caller != &caller || watch.missed == 0) continue;
      JsonObject params;
      params.raw("id", watch.call_id).scalar("count", watch.missed);
      caller.notify("missed", params.close());
      watch.missed = 0;
    }
  }
}

void Watches::end(Caller& caller) {
  allowances_[caller.identity().user()].watches -= caller.watches;
  for (auto& [subject, watches] : by_subject_) {
    std::erase_if(watches, [&caller](const Watch& watch) { return watch.caller == &caller; });
    if (watches.empty()) caller.service().engine.set_watched(subject, false);
  }
  std::erase_if(by_subject_, [](const auto& entry) { return entry.second.empty(); });
}

void Watches::tell(engine::JobView job, const engine::Failure* failure) {
  for (const auto subject : {std::optional(job.user()), std::optional<engine::UserId>()}) {
    const auto found = by_subject_.find(subject);
    if (found == by_subject_.end()) continue;
    for (Watch& watch : found->second) {
      if (!job.matches(watch.filter, failure)) continue;
      if (may_tell(watch)) {
        tell(watch, job, failure);
        continue;
      }
      ++watch.missed;
      watch.caller->has_missed_jobs = true;
      watch.caller->on_wait_over();
    }
  }
}

bool Watches::may_tell(const Watch& watch) {
  const Caller& caller = *watch.caller;
  if (watch.missed > 0 || caller.is_backed_up()) return false;
  Allowance& allowance = allowances_[caller.identity().user()];
  if (allowance.watches <= kFewWatches) return true;
  const Instant round = caller.service().engine.now();
  if (allowance.round != round) allowance = {allowance.watches, round};
  return ++allowance.told_in_round <= kMostToldInRound;
}

void Watches::tell(Watch& watch, engine::JobView job, const engine::Failure* failure) {
  JsonObject params;
  params.raw("id", watch.call_id).text("request_id", job.request_id());
  params.text("task", job.task().name).text("user", protocol::user_name(job.user()));
  params.text("state", name_of(job.state())).scalar("attempts", job.attempts());
  params.text("at", protocol::format_time(watch.caller->service().engine.wall()));
  params.text_if_any("tag", job.options().tag);
  if (failure != nullptr) params.raw("error", protocol::failure_json(*failure));
  watch.caller->notify("job", params.close());
}

}  // namespace jobmill::api
