#include "parts/stations.hpp"

#include <algorithm>

namespace jobmill::engine {

Attempt& Station::occupy(Job& job) {
  if (free_slots_.empty()) {
    free_slots_.push_back(slots_.size());
    slots_.emplace_back();
  }
  job.slot = free_slots_.back();
  job.station = *number;
  free_slots_.pop_back();
  ++job_count_;
  std::vector<Presence>& presences = job.lane->presences;
  if (presences.size() <= job.station) presences.resize(job.station + 1);
  ++presences[job.station].jobs;
  slots_[job.slot] = {.job = &job, .in_use = true};
  return slots_[job.slot];
}

void Station::leave(std::uint32_t slot) {
  set_beyond_credit(slot, false);
  --slots_[slot].job->lane->presences[*number].jobs;
  slots_[slot].job = nullptr;
  if (slots_[slot].stuck == 0) slots_[slot].share.reset();
  --job_count_;
}

void Station::set_beyond_credit(std::uint32_t slot, bool is_beyond) {
  Attempt& attempt = slots_[slot];
  if (attempt.is_beyond_credit == is_beyond) return;
  attempt.is_beyond_credit = is_beyond;
  const int change = is_beyond ? 1 : -1;
  attempt.job->lane->presences[*number].beyond_credit += change;
  beyond_credit_ += change;
}

void Station::free(std::uint32_t slot) {
  invariant(in_use(slot), "a slot is freed once");
  invariant(slots_[slot].job == nullptr, "a job leaves its slot before that is freed");
  slots_[slot].in_use = false;
  slots_[slot].share.reset();
  free_slots_.push_back(slot);
}

void Station::forget_slots() {
  invariant(slots_in_use() == 0, "only free slots are forgotten");
  slots_ = std::vector<Attempt>();
  free_slots_ = std::vector<std::uint32_t>();
}

void Stations::add(Station& station) {
  auto hole = std::ranges::find(by_number_, nullptr);
  if (hole == by_number_.end()) hole = by_number_.insert(hole, nullptr);
  invariant(by_number_.size() <= UINT16_MAX, "an executor's number fits its field");
  *hole = &station;
  station.number = static_cast<std::uint16_t>(hole - by_number_.begin());
  station.group.stations.push_back(&station);
}

void Stations::remove(Station& station) {
  invariant(station.job_count() == 0, "no job stays in an executor that is gone");
  if (!station.number) return;
  by_number_[*station.number] = nullptr;
  station.number.reset();
  std::erase(station.group.stations, &station);
}

void Stations::note_stuck(const Job& job) {
  attempt_of(job).stuck = job.serial;
  stuck_[job.serial] = {&job.lane->task, job.key()};
  ++job.lane->task.sent;
  if (job.key() != nullptr) ++job.key()->sent;
}

std::optional<Stations::Stuck> Stations::release_stuck(Serial job) {
  const auto entry = stuck_.extract(job);
  if (!entry) return std::nullopt;
  const Stuck& stuck = entry.mapped();
  --stuck.task->sent;
  if (stuck.key) --stuck.key->sent;
  return stuck;
}

}  // namespace jobmill::engine
