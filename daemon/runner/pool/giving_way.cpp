#include "pool/state.hpp"

namespace jobmill::pool {

// It would do nothing for a worker that waits for a program.
bool Pool::State::is_of_crowd(const Worker& worker, Instant now) {
  constexpr Duration kLeastAge = std::chrono::milliseconds(100);
  return worker.is_busy && worker.may_be_in_crowd && worker.delegate == 0 &&
         now - worker.since >= kLeastAge;
}

void Pool::State::follow_crowd(Lock& lock, const Observation& seen) {
  const bool was_there = crowd_.niceness() > 0;
  crowd_.review({books_.cores(), is_classic() ? 0 : busy_, seen.sampled, seen.lasting});
  if (crowd_.niceness() == 0) {
    if (was_there) end_crowd(lock);
    return;
  }
  make_crowd_nicer(lock, seen.now);
  if (was_there) return;
  lock.unlock();
  niceness_.watch_for_heirs();  // only now, since until then this thread had little of a core
  lock.lock();
}

void Pool::State::make_crowd_nicer(Lock& lock, Instant now) {
  const int niceness = crowd_.niceness();
  std::vector<std::pair<Worker*, std::uint64_t>> turns;
  for (const auto& worker : workers_) {
    if (is_of_crowd(*worker, now) && worker->niceness != niceness) {
      turns.emplace_back(worker.get(), worker->turn);
    }
  }
  if (turns.empty()) return;
  lock.unlock();
  for (const auto& [worker, turn] : turns) {
    if (!worker->may_be_in_crowd || !niceness_.add(worker->thread, niceness)) continue;
    worker->niceness = niceness;
    if (!worker->may_be_in_crowd) restore_priority(*worker);  // it may hold the lock by now
  }
  lock.lock();
  for (const auto& [worker, turn] : turns) {
    if (!worker->may_be_in_crowd || worker->turn != turn) restore_priority(*worker);
  }
}

void Pool::State::end_crowd(Lock& lock) {
  lock.unlock();
  niceness_.restore_all();
  lock.lock();
  for (const auto& worker : workers_) worker->niceness = 0;
}

void Pool::State::restore_priority(Worker& worker) {
  if (worker.niceness.exchange(0) != 0) niceness_.restore(worker.thread);
}

}  // namespace jobmill::pool
