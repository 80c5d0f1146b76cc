#include "model.hpp"

#include <algorithm>

namespace jobmill::pool {
namespace {

constexpr Duration kTick = std::chrono::microseconds(500);
constexpr Settings kDefaults{.spare_threads = 64};

}  // namespace

Model::Model(const Hardware& hardware, std::uint32_t pools, std::uint32_t seed,
             std::optional<std::uint32_t> fixed_size)
    : hardware_(hardware), fixed_size_(fixed_size), chance_(seed) {
  board_.head().rows_in_use = pools;
  for (std::uint32_t row = 0; row < pools; ++row) {
    runners_.emplace_back(board_, row, hardware.cores);
  }
}

ModelJob& Model::add(std::uint32_t pool, std::uint32_t kind, std::vector<Phase> phases,
                     Duration arrival) {
  ModelJob& job = jobs_.emplace_back();
  job.kind = kind;
  job.phases = std::move(phases);
  job.arrival = kDawn + arrival;
  pool_of_job_.push_back(pool);
  return job;
}

Duration Model::run(Duration limit) {
  std::size_t arrived = 0;
  for (; ended_ < jobs_.size() && now_ < kDawn + limit; now_ += kTick) {
    for (; arrived < jobs_.size() && jobs_[arrived].arrival <= now_; ++arrived) {
      Runner& runner = runners_[pool_of_job_[arrived]];
      runner.backlog.push(jobs_[arrived], jobs_[arrived].seat);
      runner.next_look = std::min(runner.next_look, now_ + kTick);
    }
    std::size_t running = 0;
    std::size_t runnable = 0;
    for (Runner& runner : runners_) {
      if (!fixed_size_ && now_ >= runner.next_look) look(runner);
      start_jobs(runner);
      running += runner.running.size();
      runnable += std::ranges::count_if(runner.running, &Running::is_runnable);
    }
    running_by_tick.push_back(running);
    runnable_by_tick.push_back(runnable);
    most_running = std::max(most_running, running);
    most_runnable = std::max(most_runnable, runnable);

    serve();
    const double share =
        hardware_.cores / static_cast<double>(std::max<std::size_t>(runnable, hardware_.cores));
    for (Runner& runner : runners_) {
      for (Running& job : runner.running) advance(job, share);
      end_jobs(runner);
    }
  }
  return now_ - kDawn;
}

std::size_t Model::failures() const { return std::ranges::count_if(jobs_, &ModelJob::has_failed); }

bool Model::books_are_empty() {
  return std::ranges::all_of(runners_, [](Runner& runner) {
    const Use& use = runner.admission.books().use();
    return use.load == 0 && use.hogs == 0 && use.short_passers == 0 && use.trial_passers == 0 &&
           use.promised == Amounts();
  });
}

Crew Model::crew_of(const Runner& runner, std::uint32_t width) {
  return {static_cast<std::uint32_t>(runner.running.size()), width, kDefaults.max_threads,
          kDefaults.spare_threads};
}

void Model::start_jobs(Runner& runner) {
  std::vector<Entry> batch;
  while (true) {
    Opening opening;
    if (!fixed_size_) {
      opening = runner.admission.announce(runner.backlog, crew_of(runner, runner.width), now_);
    } else if (!runner.backlog.empty()) {
      opening = {runner.backlog.lines().front(), 1};
    }
    if (opening.count == 0) return;
    if (runner.running.size() >= fixed_size_.value_or(runner.threads)) {
      runner.next_look = now_;
      return;
    }
    const Claim claim =
        runner.admission.books().open(*opening.line, opening.line->first(), opening.ground, now_);
    runner.backlog.take(*opening.line, 1, batch);
    auto* job = static_cast<ModelJob*>(batch.front().work);
    job->start = now_;
    runner.running.push_back({job, claim});
    runner.next_look = std::min(runner.next_look, now_ + kAttentiveInterval);
  }
}

// As the monitor does: a few workers at random, and some of those that claim a whole core.
void Model::look(Runner& runner) {
  constexpr std::size_t kRandomLooks = 8;
  Books& books = runner.admission.books();
  Observation seen{.now = now_, .cores = hardware_.cores, .threads = runner.threads};
  std::vector<Running*> order;
  std::vector<Claim*> claims;
  Reading reading;
  for (Running& job : runner.running) {
    order.push_back(&job);
    claims.push_back(&job.claim);
    reading.used[kMemory] += job.bytes;
  }
  std::ranges::shuffle(order, chance_);
  std::size_t looks = 0;
  for (Running* job : order) {
    const bool is_random = looks < kRandomLooks;
    if (looks == kRandomLooks + 2UL * hardware_.cores) break;
    if (!is_random && job->claim.load < kWholeCore) continue;
    ++looks;
    const Sight sight{.activity = job->is_runnable() ? Activity::kRunnable : Activity::kBlocked,
                      .faults = job->bytes / 4096};
    if (is_random) {
      books.learn_from_sample(job->job->kind, sight.activity);
      ++seen.sampled;
      seen.blocked += job->is_runnable() ? 0 : 1;
    }
    seen.core_freed |= books.correct(job->claim, sight, now_);
  }
  seen.busy = runner.running.size();
  reading.runnable = 1.0 * seen.busy * (seen.sampled - seen.blocked) / std::max(seen.sampled, 1U);
  seen.fills_cores = reading.runnable >= hardware_.cores;
  runner.admission.review(claims, runner.backlog, reading, now_);
  Supply supply;
  supply.limit[kMemory] = hardware_.memory;
  supply.free[kMemory] = hardware_.memory - memory_used_;
  runner.admission.set_supply(hardware_.cores, supply);

  seen.work_waited = !runner.backlog.empty();
  seen.completed = std::exchange(runner.completed, 0);
  seen.has_claims = seen.busy > 0;
  runner.admission.observe(runner.backlog, crew_of(runner, runner.width), seen);
  const Decision decision = decide(kDefaults, seen, runner.memory);
  runner.memory = decision.memory;
  runner.width = decision.width;
  runner.threads += decision.add;
  runner.next_look = now_ + decision.next_look.value_or(std::chrono::hours(1));
}

// First come, first served.
void Model::serve() {
  while (being_served_ < hardware_.server_places) {
    Running* first = nullptr;
    for (Runner& runner : runners_) {
      for (Running& job : runner.running) {
        if (!job.is_in(Phase::kCall) || job.is_served) continue;
        if (job.place_in_queue == 0) job.place_in_queue = ++calls_;
        if (first == nullptr || job.place_in_queue < first->place_in_queue) first = &job;
      }
    }
    if (first == nullptr) return;
    first->is_served = true;
    ++being_served_;
  }
}

// Whoever finds the lock held sleeps, for longer each time, and gives up in the end.
void Model::poll(Running& job) {
  constexpr Duration kLongestSleep = std::chrono::milliseconds(100);
  if (now_ < job.next_poll) return;
  if (now_ >= lock_is_free_from_) {
    lock_is_free_from_ = Instant::max();
    job.is_served = true;
  } else if (now_ - *job.job->start > hardware_.lock_patience) {
    job.job->has_failed = true;
    job.phase = job.job->phases.size();
  } else {
    job.next_poll = now_ + std::min(kTick * (2 << std::min(job.polls++, 8)), kLongestSleep) +
                    kTick * (chance_() % 4);
  }
}

void Model::advance(Running& job, double share_of_core) {
  if (job.is_in(Phase::kPoll) && !job.is_served) poll(job);
  if (job.is_over()) return;
  const Phase& phase = job.job->phases[job.phase];
  if (job.is_runnable()) {
    const Duration got = from_seconds(to_seconds(kTick) * share_of_core);
    const auto bytes = static_cast<std::int64_t>(
        static_cast<double>(phase.bytes) * to_seconds(std::min(got, phase.length - job.done)) /
        to_seconds(phase.length));
    job.done += got;
    job.cpu += got;
    job.waited += kTick - got;
    job.bytes += bytes;
    memory_used_ += bytes;
    peak_memory = std::max(peak_memory, memory_used_);
  } else {
    job.has_slept = true;
    if (phase.type == Phase::kSleep || job.is_served) job.done += kTick;
  }
  if (job.done < phase.length) return;
  if (phase.type == Phase::kCall) --being_served_;
  if (phase.type == Phase::kPoll) lock_is_free_from_ = now_ + kTick;
  ++job.phase;
  job.done = {};
  job.is_served = false;
  job.place_in_queue = 0;
}

void Model::end_jobs(Runner& runner) {
  const Instant end = now_ + kTick;
  runner.running.remove_if([&](const Running& job) {
    if (!job.is_over()) return false;
    const Ending ending{
        .now = end,
        .length = end - *job.job->start,
        .has_failed = job.job->has_failed,
        .usage = Ending::Usage{job.cpu, job.has_slept, job.bytes / 4096, job.waited}};
    runner.admission.books().close(job.claim, ending);
    job.job->end = end;
    memory_used_ -= job.bytes;
    ++runner.completed;
    ++ended_;
    return true;
  });
}

}  // namespace jobmill::pool
