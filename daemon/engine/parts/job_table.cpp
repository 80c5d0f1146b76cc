#include "parts/job_table.hpp"

#include "parts/lanes.hpp"

namespace jobmill::engine {
namespace {

const std::string* schedule_of(const Job& job) {
  const Story* story = job.story();
  return story != nullptr && !story->schedule.empty() ? &story->schedule : nullptr;
}

}  // namespace

JobTable::Name JobTable::name_in(const Job* job) { return {job->lane->user.id, job->name()}; }

JobTable::UniqueKey JobTable::key_of(const Job& job) {
  return {job.lane->user.id, job.lane->task.name, job.options->unique_key};
}

Job& JobTable::add(JobPointer owned) {
  Job& job = *owned.release();
  const Serial last = by_serial_.empty() ? job.serial : by_serial_.rbegin()->serial;
  if (last <= job.serial) {
    const Serial earlier = serial_to_fold_at(last, job.serial);
    if (earlier != 0 && earlier > by_serial_.begin()->serial) by_serial_.lower_bound(earlier);
    by_serial_.push_back(job);
  } else {
    by_serial_.insert(job);
  }
  if (job.name_size > 0 && !is_guest(job.lane->route)) by_name_.insert(&job);
  if (!job.options->unique_key.empty()) by_key_.emplace(std::pair(key_of(job), job.serial), &job);
  if (const std::string* schedule = schedule_of(job)) ++chains_[{job.lane->user.id, *schedule}];
  if (job.options->has_callbacks()) {
    for (const std::string_view id : job.options->callback_ids()) {
      reserved_.emplace(Name(job.lane->user.id, id), &job);
    }
  }
  return job;
}

void JobTable::destroy(Job& job) { take_out(job); }

Job& JobTable::replace(Job& old, JobPointer job) {
  const JobPointer gone = take_out(old);
  job->take_over(old);
  return add(std::move(job));
}

JobPointer JobTable::take_out(Job& job) {
  JobPointer owned(&job);
  by_serial_.erase(by_serial_.iterator_to(job));
  if (job.name_size > 0 && !is_guest(job.lane->route)) by_name_.erase(&job);
  release_key(job);
  if (const std::string* schedule = schedule_of(job)) {
    const auto chain = chains_.find({job.lane->user.id, *schedule});
    if (--chain->second == 0) chains_.erase(chain);
  }
  if (!job.options->has_callbacks()) return owned;
  for (const std::string_view id : job.options->callback_ids()) {
    const auto [first, last] = reserved_.equal_range(Name(job.lane->user.id, id));
    reserved_.erase(
        std::find_if(first, last, [&job](const auto& entry) { return entry.second == &job; }));
  }
  return owned;
}

void JobTable::shrink() {
  by_name_.rehash(0);
  Job::release_spare_memory();
}

bool JobTable::is_reserved(UserId user, std::string_view request_id) const {
  return reserved_.contains(Name(user, request_id));
}

Job* JobTable::find(Serial serial) {
  const auto found = by_serial_.find(serial);
  return found != by_serial_.end() ? &*found : nullptr;
}

Job* JobTable::find(UserId user, std::string_view request_id) {
  if (const auto found = by_name_.find(Name(user, request_id)); found != by_name_.end()) {
    return *found;
  }
  const auto serial = GeneratedId::parse(request_id);
  Job* job = serial ? find(*serial) : nullptr;
  if (job == nullptr || job->name_size > 0 || is_guest(job->lane->route)) return nullptr;
  return job->lane->user.id == user ? job : nullptr;
}

Job* JobTable::find_by_key(UserId user, std::string_view task, std::string_view unique_key) {
  const UniqueKey key{user, task, unique_key};
  const auto beyond = by_key_.upper_bound({key, UINT64_MAX});
  if (beyond == by_key_.begin() || std::prev(beyond)->first.first != key) return nullptr;
  return std::prev(beyond)->second;
}

void JobTable::release_key(const Job& job) {
  if (!job.options->unique_key.empty()) by_key_.erase({key_of(job), job.serial});
}

Job* JobTable::next_above(Serial serial) {
  const auto found = by_serial_.upper_bound(serial);
  return found != by_serial_.end() ? &*found : nullptr;
}

Job* JobTable::next_below(Serial serial) {
  const auto found = by_serial_.lower_bound(serial);
  return found != by_serial_.begin() ? &*std::prev(found) : nullptr;
}

Job* JobTable::after(Job& job) {
  const auto next = std::next(by_serial_.iterator_to(job));
  return next != by_serial_.end() ? &*next : nullptr;
}

Job* JobTable::before(Job& job) {
  const auto place = by_serial_.iterator_to(job);
  return place != by_serial_.begin() ? &*std::prev(place) : nullptr;
}

}  // namespace jobmill::engine
