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
    if (job.rare) job.rare->input.clear();
  }

  Client& client;
  intrusive::list<Job, intrusive::member_hook<Job, ListHook, &Job::requester_hook>> jobs;
  JobQueue held;   // its queued jobs, while it is stalled
  Account parked;  // its jobs that wait for room
  bool is_stalled = false;
};

}  // namespace jobmill::engine
