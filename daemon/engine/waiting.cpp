// Jobs that wait for a condition: a time, their prerequisites, or the end of a stuck attempt.
#include <fmt/core.h>

#include <jobmill/bytes.hpp>

#include "base/text.hpp"
#include "engine/engine.hpp"

namespace jobmill::engine {
namespace {

bool ended_badly(const Prerequisite& prerequisite) {
  return is_finished(prerequisite.state) && prerequisite.state != State::kSucceeded;
}

}  // namespace

std::optional<Failure> failed_prerequisite(const Job& job) {
  const auto& prerequisites = job.rare->prerequisites;
  std::size_t bytes = 0;
  for (std::size_t place = 0; place < prerequisites.size(); ++place) {
    const Prerequisite& prerequisite = prerequisites[place];
    if (prerequisite.value) bytes += prerequisite.value->size();
    if (!ended_badly(prerequisite)) continue;
    const std::string& id = job.options->after[place];
    const bool failed = prerequisite.state == State::kFailed;
    return Failure{.kind = Kind::kDependency,
                   .message = fmt::format("its prerequisite {} {}", quoted_name(id),
                                          failed ? "failed" : "was cancelled"),
                   .prerequisite = id};
  }
  if (bytes <= kMostPrerequisiteBytes) return std::nullopt;
  return Failure{Kind::kTooLarge, "the values of its prerequisites have more than " +
                                      format_size(kMostPrerequisiteBytes)};
}

std::string prerequisites_json(const Job& job) {
  if (!job.rare) return {};
  if (job.rare->prerequisites.empty()) return job.rare->given_prerequisites;
  std::string json;
  auto id = job.options->after.begin();
  for (const Prerequisite& prerequisite : job.rare->prerequisites) {
    json += fmt::format(R"({}{{"request_id":{},"state":"succeeded","attempts":{},"value":{}}})",
                        json.empty() ? '[' : ',', json_string(*id++), prerequisite.attempts,
                        *prerequisite.value);
  }
  return json + ']';
}

void Engine::settle() {
  output_tails.release_due(now_, batch_);
  while (!timers_.empty() && timers_.begin()->first <= now_) on_timer(*timers_.begin()->second);
  while (!date_timers_.empty() && date_timers_.begin()->first <= wall_) {
    on_timer(*date_timers_.begin()->second);
  }
  // A job that ends in one of these steps can free room or wake others, so go round again.
  for (std::size_t jobs = SIZE_MAX; table_.size() < jobs || !to_advance_.empty();) {
    jobs = table_.size();
    admit_parked();
    for (const Serial serial : std::exchange(to_advance_, {})) {
      Job* job = table_.find(serial);
      if (job != nullptr && job->phase == Phase::kWaiting) advance(*job);
    }
    update_backlog();
    reorder_at_ = Instant::max();
    for (Plugin& plugin : queue_.plugins()) dispatch(plugin);
  }
}

Instant Engine::next_deadline() const {
  Instant earliest = queue_.next_rate_opening(now_);
  if (store_starts_at_ > now_) earliest = std::min(earliest, store_starts_at_);
  if (!timers_.empty()) earliest = std::min(earliest, timers_.begin()->first);
  return std::min({earliest, reorder_at_, output_tails.next_release()});
}

WallTime Engine::next_date() const {
  return date_timers_.empty() ? WallTime::max() : date_timers_.begin()->first;
}

void Engine::link_prerequisites(Job& job, std::vector<Prerequisite> prerequisites) {
  if (prerequisites.empty()) return;
  Details& details = job.details();
  details.prerequisites = std::move(prerequisites);
  for (std::size_t place = 0; place < details.prerequisites.size(); ++place) {
    Prerequisite& prerequisite = details.prerequisites[place];
    if (Job* other = table_.find(prerequisite.serial)) {
      prerequisite.state = State::kWaiting;
      other->details().dependents.emplace_back(job.serial, place);
      ++details.unfinished_prerequisites;
    } else if (!is_finished(prerequisite.state)) {
      prerequisite.state = State::kCancelled;  // it was refused, or has expired
    } else {
      prerequisite.value = share_value(prerequisite.serial, *prerequisite.value);
    }
  }
}

// One copy serves all dependents, and counts against the queue for as long as any holds it.
std::shared_ptr<const std::string> Engine::share_value(Serial serial, std::string_view value) {
  if (value.empty()) return nullptr;
  if (auto shared = shared_values_[serial].lock()) return shared;
  queue_.shared_bytes += value.size();
  std::shared_ptr<const std::string> made(new std::string(value),
                                          [this, serial](const std::string* text) {
                                            queue_.shared_bytes -= text->size();
                                            shared_values_.erase(serial);
                                            delete text;
                                          });
  shared_values_[serial] = made;
  return made;
}

void Engine::wake_dependents(Job& job, const Outcome& outcome, bool only_durable) {
  if (!job.rare || job.rare->dependents.empty()) return;
  const auto value = share_value(job.serial, outcome.value);
  for (const auto& [serial, place] : job.rare->dependents) {
    Job* dependent = table_.find(serial);
    if (dependent == nullptr || (only_durable && !dependent->durable)) continue;
    Prerequisite& prerequisite = dependent->rare->prerequisites[place];
    if (is_finished(prerequisite.state)) continue;  // it has been told before
    prerequisite = {job.serial, outcome.state, job.attempts, value};
    if (--dependent->rare->unfinished_prerequisites == 0 || ended_badly(prerequisite)) {
      to_advance_.push_back(serial);
    }
  }
}

// Takes a job in Phase::kWaiting as far as it can go.
void Engine::advance(Job& job) {
  if (job.stop == Stop::kCancel) {
    finish(job, {State::kCancelled});
    return;
  }
  if (!job.durable && (shutting_down_ || job.lane->plugin == nullptr)) {
    fail(job,
         {Kind::kInterrupted, shutting_down_ ? "the daemon stopped before the job could run"
                                             : "its task was removed before the job could run"});
    return;
  }
  bool waits = stuck_.contains(job.serial);
  if (job.rare) {
    if (auto failure = failed_prerequisite(job)) {
      fail(job, std::move(*failure));
      return;
    }
    Details& details = *job.rare;
    const auto& due = details.history.due;
    if (due && !details.timer && !details.date_timer && *due > wall_) {
      // Only a date follows the wall clock when that is stepped.
      if (due == job.options->at) {
        details.date_timer = date_timers_.emplace(*due, &job);
      } else {
        set_timer(job, now_ + (*due - wall_));
      }
    }
    waits = waits || details.timer || details.date_timer || details.unfinished_prerequisites > 0;
  }
  if (waits) {
    set_state(job, State::kWaiting);
  } else {
    enqueue(job);
  }
}

void Engine::set_timer(Job& job, Instant time) {
  clear_timer(job);
  job.details().timer = timers_.emplace_hint(timers_.end(), time, &job);
}

void Engine::clear_timer(Job& job) {
  if (!job.rare) return;
  if (const auto timer = std::exchange(job.rare->timer, {})) timers_.erase(*timer);
  if (const auto timer = std::exchange(job.rare->date_timer, {})) date_timers_.erase(*timer);
}

void Engine::on_timer(Job& job) {
  clear_timer(job);
  if (job.phase == Phase::kParked) {
    refuse(job, queue_full(*job.lane));
  } else if (job.phase == Phase::kWaiting) {
    job.rare->history.due.reset();
    advance(job);
  } else if (job.stop == Stop::kNone) {
    check_timeout(job);
  } else {
    abandon(job);
  }
}

}  // namespace jobmill::engine
