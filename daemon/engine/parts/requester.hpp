// The engine's side of one client.
#pragma once

#include "parts/job_queue.hpp"

namespace jobmill::engine {

struct Requester {
  explicit Requester(Client& port) : client(port) {}

  void attach(Job& job) {
    job.requester = this;
    jobs.push_back(job);
  }

  void detach(Job& job) {
    jobs.erase(jobs.iterator_to(job));
    job.requester = nullptr;
    if (job.phase == Phase::kParked || job.phase == Phase::kStoring) count_unaccepted(job, -1);
    if (Extras* extras = job.find_extras()) {
      extras->input.clear();
      job.recharge();
    }
  }

  void replace(Job& old, Job& job) {
    job.requester = this;
    jobs.insert(jobs.erase(jobs.iterator_to(old)), job);
    old.requester = nullptr;
  }

  void count_unaccepted(const Job& job, int change) {
    const std::size_t texts = job.call_id_size + job.args_size + job.options.kept().stored_bytes;
    const Extras* extras = job.find_extras();
    const std::size_t values = extras != nullptr ? extras->links.bytes_brought : 0;
    std::size_t& bytes = job.phase == Phase::kParked ? parked_bytes : storing_bytes;
    bytes += change * (sizeof job + texts + values);
  }

  Client& client;
  intrusive::list<Job, intrusive::member_hook<Job, ListHook, &Job::requester_hook>> jobs;
  JobQueue held;  // its queued jobs, while it is stalled
  std::size_t parked_bytes = 0;
  std::size_t storing_bytes = 0;
  bool is_stalled = false;
};

inline bool has_stalled_client(const Job& job) {
  return job.requester != nullptr && job.requester->is_stalled;
}

}  // namespace jobmill::engine
