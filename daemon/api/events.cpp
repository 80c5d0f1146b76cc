#include "api/events.hpp"

namespace jobmill::api {

Error timed_out() { return {Reason::kTimeout, "not finished yet; wait again, or for longer"}; }

Error not_stored(const std::string& cause) {
  return {Reason::kStorage, "it is in force, but a restart now would undo it: " + cause};
}

void Listening::needs_store() { call_.service().events.need_store_.insert(this); }

Listening::~Listening() {
  call_.service().events.need_store_.erase(this);
  for (const Key& key : keys_) call_.service().events.waiters_.erase(key);
}

void Listening::add(engine::JobView job, Listener listener) {
  Events& events = call_.service().events;
  call_.engine().observe(job);
  const Key key{job.serial(), ++events.last_number_};
  events.waiters_.emplace(key, Events::Waiter{this, std::move(listener)});
  keys_.insert(key);
}

Routine<> Listening::finish(Instant deadline) {
  if (keys_.empty()) co_return;
  is_awaited_ = true;
  io::Loop& loop = call_.service().loop;
  std::optional<io::Timer> timer;
  if (deadline != Instant::max()) {
    timer.emplace(loop, [&loop, give = done_.giver()] { loop.post([give] { give(false); }); });
    timer->start_at(deadline);
  }
  const bool is_in_time = co_await done_;
  if (!is_in_time) throw timed_out();
}

// The call goes on later, since the engine is in the middle of its work.
void Listening::drop(const Key& key) {
  keys_.erase(key);
  if (!keys_.empty() || !is_awaited_) return;
  call_.service().loop.post([give = done_.giver()] { give(true); });
}

void Events::refuse_all(const Error& error) {
  for (const auto& [key, waiter] : waiters_) waiter.listening->call_.refuse(error);
}

void Events::on_state(engine::JobView job) {
  tell_waiters({Event::kState, job});
  watches_.tell(job, nullptr);
}

void Events::on_outcome(engine::JobView job, const engine::Outcome& outcome) {
  tell_waiters({Event::kOutcome, job, &outcome});
  watches_.tell(job, outcome.failure);
}

void Events::on_refused(engine::JobView job, const Error& error) {
  tell_waiters({Event::kRefused, job, nullptr, &error});
}

void Events::on_output_stored(engine::JobView job) { tell_waiters({Event::kOutputStored, job}); }

void Events::on_stored(engine::JobView job, engine::Receipt receipt) {
  tell_waiters({.type = Event::kStored, .job = job, .receipt = receipt});
}

void Events::on_input_taken(engine::JobView job, std::uint64_t receipt) {
  tell_waiters({.type = Event::kInputTaken, .job = job, .receipt = receipt});
}

void Events::on_attempt_failed(engine::JobView job, const engine::Failure& failure) {
  failure_log_.write(job, failure);
}

void Events::on_rerun(engine::JobView job, const engine::Failure& cause) {
  failure_log_.write_rerun(job, cause);
}

void Events::on_commit_failed(const std::string& cause) {
  for (Listening* listening : need_store_) listening->call_.refuse(not_stored(cause));
  need_store_.clear();
}

void Events::tell_waiters(const Event& event) {
  const engine::Serial serial = event.job.serial();
  auto waiter = waiters_.lower_bound({serial, 0});
  while (waiter != waiters_.end() && waiter->first.first == serial) {
    if (waiter->second.listener(event) || event.is_last()) {
      waiter->second.listening->drop(waiter->first);
      waiter = waiters_.erase(waiter);
    } else {
      ++waiter;
    }
  }
}

}  // namespace jobmill::api
