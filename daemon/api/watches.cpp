#include "api/watches.hpp"

#include "base/json_object.hpp"
#include "protocol/params.hpp"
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
  caller.service().engine.set_watched(filter.user, true);
  std::vector<Watch>& alike = by_user_[filter.user][filter.tag.value_or("")];
  alike.push_back({&caller, std::string(call_id.empty() ? "null" : call_id), std::move(filter)});
}

void Watches::resume(Caller& caller) {
  if (!caller.has_missed_jobs) return;
  caller.has_missed_jobs = false;
  for (auto& [user, by_tag] : by_user_) {
    for (auto& [tag, watches] : by_tag) {
      for (Watch& watch : watches) {
        if (watch.caller != &caller || watch.missed == 0) continue;
        JsonObject params;
        params.raw("id", watch.call_id).scalar("count", watch.missed);
        caller.notify("missed", params.close());
        watch.missed = 0;
      }
    }
  }
}

void Watches::end(Caller& caller) {
  const auto has_none = [](const auto& entry) { return entry.second.empty(); };
  allowances_[caller.identity().user()].watches -= caller.watches;
  for (auto& [user, by_tag] : by_user_) {
    for (auto& [tag, watches] : by_tag) {
      std::erase_if(watches, [&caller](const Watch& watch) { return watch.caller == &caller; });
    }
    std::erase_if(by_tag, has_none);
    if (by_tag.empty()) caller.service().engine.set_watched(user, false);
  }
  std::erase_if(by_user_, has_none);
}

void Watches::tell(engine::JobView job, const engine::Failure* failure) {
  if (is_guest(job.route())) return;
  const std::string& tag = job.options().tag;
  for (const auto user : {std::optional(job.user()), std::optional<engine::UserId>()}) {
    const auto found = by_user_.find(user);
    if (found == by_user_.end()) continue;
    ByTag& by_tag = found->second;
    if (const auto any = by_tag.find(""); any != by_tag.end()) tell(any->second, job, failure);
    const auto own = tag.empty() ? by_tag.end() : by_tag.find(tag);
    if (own != by_tag.end()) tell(own->second, job, failure);
  }
}

void Watches::tell(std::vector<Watch>& watches, engine::JobView job,
                   const engine::Failure* failure) {
  engine::Filter::Facts facts = job.facts();
  if (failure != nullptr) facts.error_kind = failure->kind;
  if (facts.state >= engine::State::kSucceeded) facts.finished = WallTime::max();
  for (Watch& watch : watches) {
    if (!watch.filter.matches(facts)) continue;
    if (may_tell(watch)) {
      tell(watch, job, failure);
      continue;
    }
    ++watch.missed;
    watch.caller->has_missed_jobs = true;
    watch.caller->on_wait_over();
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
  if (failure != nullptr) params.raw("error", failure_json(*failure));
  watch.caller->notify("job", params.close());
}

}  // namespace jobmill::api
