#include "server/events.hpp"

#include "protocol/json_object.hpp"
#include "protocol/params.hpp"
#include "protocol/records.hpp"
#include "protocol/users.hpp"

namespace jobmill::server {

Error timed_out() { return {Reason::kTimeout, "not finished yet; wait again, or for longer"}; }

void Events::listen(engine::Job& job, const Reply& reply, Listener listener, Instant deadline) {
  const Session* session = reply.session().get();
  if (session == nullptr) return;
  job.observed = true;
  const Key key{job.serial, ++last_number_};
  Waiter& waiter = waiters_.emplace(key, Waiter{reply, session, std::move(listener)}).first->second;
  by_session_.emplace(session, key);
  if (deadline == Instant::max()) return;
  waiter.timer = std::make_unique<io::Timer>(loop_, [this, key, reply] {
    reply.error(timed_out());
    remove(waiters_.find(key));
  });
  waiter.timer->start_at(deadline);
}

void Events::watch(Session& session, std::string_view call_id, engine::Filter filter) {
  constexpr std::size_t kMostWatches = 100;
  if (session.watches == kMostWatches) {
    throw Error(Reason::kTooLarge, fmt::format("a connection may have {} watches", kMostWatches));
  }
  ++session.watches;
  session.service().engine.watching = true;
  watchers_.push_back(
      {&session, std::string(call_id.empty() ? "null" : call_id), std::move(filter)});
}

void Events::forget(Session& session) {
  std::erase_if(watchers_, [&](const Watcher& watcher) { return watcher.session == &session; });
  session.service().engine.watching = !watchers_.empty();
  auto own = by_session_.lower_bound({&session, {}});
  while (own != by_session_.end() && own->first == &session) {
    engine::Job* job = session.service().engine.table().find(own->second.first);
    if (job != nullptr && job->rare) {
      job->rare->input.remove_if(
          [&](const engine::Input& input) { return input.sender == &session; });
    }
    remove(waiters_.find((own++)->second));
  }
}

void Events::refuse_all(const Error& error) {
  for (auto waiter = waiters_.begin(); waiter != waiters_.end(); waiter = remove(waiter)) {
    waiter->second.reply.error(error);
  }
}

void Events::on_state(const engine::Job& job) {
  tell_waiters({Event::kState, job});
  tell_watchers(job, nullptr);
}

void Events::on_outcome(const engine::Job& job, const engine::Outcome& outcome) {
  tell_waiters({Event::kOutcome, job, &outcome});
  tell_watchers(job, outcome.failure);
}

void Events::on_refused(const engine::Job& job, const Error& error) {
  tell_waiters({Event::kRefused, job, nullptr, &error});
}

void Events::on_output_stored(const engine::Job& job) { tell_waiters({Event::kOutputStored, job}); }

void Events::on_input_taken(const engine::Job& job, std::uint64_t receipt) {
  tell_waiters({.type = Event::kInputTaken, .job = job, .receipt = receipt});
}

void Events::on_attempt_failed(const engine::Job& job, const engine::Failure& failure) {
  failure_log_.write(job, failure);
}

std::string Events::callback_args(std::string_view given, const engine::Record& parent) {
  return protocol::callback_args(given, parent);
}

void Events::tell_waiters(const Event& event) {
  auto waiter = waiters_.lower_bound({event.job.serial, 0});
  while (waiter != waiters_.end() && waiter->first.first == event.job.serial) {
    const bool done = waiter->second.listener(event) || event.is_last();
    waiter = done ? remove(waiter) : std::next(waiter);
  }
}

void Events::tell_watchers(const engine::Job& job, const engine::Failure* failure) {
  for (Watcher& watcher : watchers_) {
    if (!engine::matches(watcher.filter, job, failure)) continue;
    if (watcher.missed > 0 || watcher.session->is_backed_up()) {
      ++watcher.missed;
      continue;
    }
    protocol::JsonObject params;
    params.raw("id", watcher.call_id).text("request_id", job.request_id());
    params.text("task", job.lane->task->name).text("user", protocol::user_name(job.lane->user->id));
    params.text("state", name_of(job.state)).scalar("attempts", job.attempts);
    params.text("at", protocol::format_time(watcher.session->service().engine.wall()));
    params.text_if_any("tag", job.options->tag);
    if (failure != nullptr) params.raw("error", protocol::failure_json(*failure));
    watcher.session->notify(
        [&](ByteBuffer& out) { protocol::write_notification(out, "job", params.close()); });
  }
}

void Events::resume_watches(Session& session) {
  for (Watcher& watcher : watchers_) {
    if (watcher.session != &session || watcher.missed == 0) continue;
    protocol::JsonObject params;
    params.raw("id", watcher.call_id).scalar("count", std::exchange(watcher.missed, 0));
    session.notify(
        [&](ByteBuffer& out) { protocol::write_notification(out, "missed", params.close()); });
  }
}

std::map<Events::Key, Events::Waiter>::iterator Events::remove(
    std::map<Key, Waiter>::iterator waiter) {
  by_session_.erase({waiter->second.session, waiter->first});
  return waiters_.erase(waiter);
}

}  // namespace jobmill::server
