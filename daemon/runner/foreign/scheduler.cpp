// How jobs start and end. monitor.cpp has the looks in between.
#include "foreign/scheduler.hpp"

#include "base/invariant.hpp"

namespace jobmill::foreign {
namespace {

// Until max_threads is set. Two runners live side by side during a reload, and together they stay
// under the 100 connections that PostgreSQL allows.
constexpr std::uint32_t kMostThreads = 1000;
constexpr std::uint32_t kMostCoroutines = 4000;
constexpr std::uint32_t kMostWithConnections = 36;
constexpr std::uint32_t kSpareWithConnections = 4;

// A coroutine's time includes the way there and back, and must not pass for light work.
constexpr Duration kLeastForCoroutine = std::chrono::microseconds(50);

constexpr Duration kBatchTime = std::chrono::milliseconds(25);

}  // namespace

Scheduler::Scheduler(const pool::Settings& settings, const pool::Machine& machine,
                     Catalogue catalogue, Staff& staff, Listener& listener)
    : catalogue_(std::move(catalogue)),
      staff_(staff),
      listener_(listener),
      supply_meter_(machine),
      admission_(*machine.board, machine.row, supply_meter_.cores()) {
  const pool::Supply supply = supply_meter_.count(Clock::now());
  admission_.set_supply(supply_meter_.cores(), supply);
  memory_.width = pool::width_for(0, books_.cores());
  configure(settings);
}

void Scheduler::configure(const pool::Settings& settings) {
  settings_ = settings;
  thread_ceiling_ = pool::ceiling_of(settings);
  if (const bool is_automatic = settings.spare_threads > 0; is_automatic) {
    thread_ceiling_ = std::max(kMostThreads, pool::floor_of(settings));
    if (catalogue_.holds_connections) {
      thread_ceiling_ = std::max(kMostWithConnections, pool::floor_of(settings));
      settings_.spare_threads = kSpareWithConnections;
    }
    const bool has_coroutines =
        std::ranges::contains(catalogue_.tasks, Way::kLoop, &TaskEntry::way);
    settings_.max_threads = thread_ceiling_ + (has_coroutines ? kMostCoroutines : 0);
  }
  staff_.set_most_threads(thread_ceiling_ + pool::spare_threads_of(settings_));
  if (is_classic()) admission_.withdraw();
  next_look_ = {};
}

void Scheduler::submit(Job& job) {
  const bool goes_in_batches = is_classic() || books_.kind(job.kind).profile.is_light();
  backlog_.push(job, goes_in_batches ? pool::Backlog::kAnyone : job.seat);
}

std::vector<pool::Work*> Scheduler::withdraw_recalled() {
  return backlog_.withdraw([](const pool::Work& work) {
    const Job& job = static_cast<const Job&>(work);
    return job.slot->recalled(job.fields.ticket);
  });
}

pool::Crew Scheduler::crew() {
  const std::uint32_t ceiling = pool::ceiling_of(settings_);
  return {busy(), std::min(memory_.width, ceiling), ceiling, pool::spare_threads_of(settings_),
          this};
}

bool Scheduler::is_at_ceiling(Way way, std::uint32_t spare) {
  if (busy() >= pool::ceiling_of(settings_) + spare) return true;
  return busy(way) >= (way == Way::kLoop ? kMostCoroutines : thread_ceiling_) + spare &&
         (way != Way::kLoop || settings_.spare_threads > 0);
}

Demand Scheduler::demand_of(const pool::Line& line) {
  const pool::Profile& profile = books_.kind(line.kind).profile;
  return {.way = catalogue_.tasks.at(line.kind).way,
          .load = is_classic() ? 0 : books_.predict(line.first()),
          .may_be_long = !profile.is_known() || profile.computes_long()};
}

pool::Verdict Scheduler::judge(const pool::Line& line, bool is_newcomer) {
  const Demand demand = demand_of(line);
  if (is_at_ceiling(demand.way, is_newcomer ? pool::spare_threads_of(settings_) : 0)) {
    return {.holdup = pool::Holdup::kCeiling};
  }
  if (staff_.place_for(demand, now_) == nullptr) return {.holdup = pool::Holdup::kGrowing};
  return {1};
}

pool::Opening Scheduler::find_opening() {
  if (!is_classic()) return admission_.find_opening(backlog_, crew(), now_);
  for (pool::Line* const line : backlog_.lines()) {
    if (judge(*line, false).count > 0) return {line, 1};
  }
  return {};
}

void Scheduler::dispatch(Instant now) {
  now_ = now;
  // Work that blocked a while ago vouches for nothing now.
  if (now - looked_at_ > 2 * pool::kAttentiveInterval) {
    memory_.width = std::min(memory_.width, pool::width_for(busy(), books_.cores()));
  }
  while (!backlog_.empty()) {
    const pool::Opening opening = find_opening();
    if (opening.count == 0) break;
    start(*opening.line, opening.ground);
  }
  if (!is_classic() && (!backlog_.empty() || admission_.has_news())) {
    admission_.announce(backlog_, crew(), now);
  }
  if (!backlog_.empty() && !memory_.is_urgent) look_soon(now);
}

// A way there and back takes as long as a hundred small jobs, so batches are longer than in a pool
// of our own threads. None takes so much of what waits that another core would have nothing.
std::size_t Scheduler::batch_size(const pool::Line& line, Way way) {
  constexpr std::size_t kLargestBatch = 512;
  constexpr std::size_t kMostBytes = 256 * kKiB;
  constexpr double kComputing = 0.9;
  const pool::Profile& profile = books_.kind(line.kind).profile;
  if (way == Way::kLoop) return 1;
  std::size_t most = settings_.batch;
  if (most == 0 && profile.is_known() && profile.runnable_share() >= kComputing) {
    const std::size_t in_time = kBatchTime / profile.wall_time();
    const bool is_brief = profile.wall_time() * line.queue.size() < kBatchTime / 32;
    most =
        std::min({in_time, kLargestBatch, line.queue.size() / (is_brief ? 1 : 2 * books_.cores())});
  }
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (const pool::Entry& entry : line.queue) {
    const Job& job = static_cast<const Job&>(*entry.work);
    bytes += job.line.size();
    if (count == most || bytes > kMostBytes || !job.may_be_batched()) break;
    ++count;
  }
  return std::max<std::size_t>(count, 1);
}

void Scheduler::start(pool::Line& line, pool::Ground ground) {
  const Demand demand = demand_of(line);
  Interpreter* const place = staff_.place_for(demand, now_);
  invariant(place != nullptr, "a line has an opening only if there is a place for it");
  auto stint = std::make_unique<Stint>();
  stint->way = demand.way;
  stint->claim = books_.open(line, line.first(), ground, now_);
  backlog_.take(line, batch_size(line, demand.way), taken_);
  for (const pool::Entry& entry : taken_) {
    Job& job = static_cast<Job&>(*entry.work);
    if (!listener_.begin(job, now_)) continue;
    job.stint = stint.get();
    job.place_in_backlog = entry.ticket;
    stint->jobs.push_back(&job);
    if (job.has_timeout()) stint->shortest_timeout = std::min(stint->shortest_timeout, job.timeout);
  }
  if (stint->jobs.empty()) {
    books_.close(stint->claim, {.now = now_, .is_void = true});
    return;
  }

  stint->unfinished = stint->jobs.size();
  stint->expected = books_.kind(line.kind).profile.wall_time() * stint->jobs.size();
  stint->index = stints_.size();
  ++busy(stint->way);
  staff_.seat(*place, *stint);
  has_had_claims_ |= !stint->claim.is_light;
  const bool is_batch = stint->jobs.size() > 1;
  // A batch cannot be slow before its time is up.
  const Duration until_look = is_batch ? stint->expected : pool::kAttentiveInterval;
  next_look_ = std::min(
      next_look_, now_ + std::clamp(until_look, pool::kWatchInterval, pool::kAttentiveInterval));
  Job& first = *stint->jobs.front();
  stints_.push_back(std::move(stint));
  send_after_go(first, now_);
}

void Scheduler::send_after_go(Job& job, Instant now) {
  Stint* const stint = job.stint;
  if (stint == nullptr || stint->sending != 0) return;
  if (job.fields.awaits_go != 0) {
    if (!job.ordered(link::kGo | link::kCancel)) return;
    job.slot->started_at.store(now, std::memory_order_relaxed);
  }
  // Before the batch, so that the interpreter does not begin them.
  stint->for_each_job([&](Job& each) {
    if (each.ordered(link::kCancel)) stint->cancel(each, now);
  });
  stint->home->send(*stint, now);
}

void Scheduler::leave(Job& job) {
  Stint& stint = *std::exchange(job.stint, nullptr);
  --stint.unfinished;
  set_excused(stint, false);
  if (job.cancelled_at) stint.home->tell("forget", job.number());
  job.cancelled_at.reset();
}

void Scheduler::note_end(Job& job, bool has_failed, Instant now) {
  Stint& stint = *job.stint;
  leave(job);
  stint.has_failure |= has_failed;
  if (stint.way != Way::kLoop) return;
  const Duration length = std::max(now - stint.sent_at, kLeastForCoroutine);
  const pool::Ending::Usage usage{.cpu = std::min(stint.claim.computing, length),
                                  .has_slept = true,
                                  .faults = Lookout::kFaultsOfAnyCoroutine};
  Staff::note_run(*stint.home, job.kind);
  close(stint, {.now = now, .length = length, .has_failed = has_failed, .usage = usage});
}

void Scheduler::take_back(Job& job, Instant now) {
  Stint& stint = *job.stint;
  leave(job);
  job.wait_clock().begin_wait(stint.sent_at);
  const pool::Entry entry{&job, job.place_in_backlog};
  backlog_.put_back(*stint.claim.line, {&entry, 1});
  if (stint.way == Way::kLoop) close(stint, {.now = now, .is_void = true});
}

void Scheduler::note_idle(Stint& stint, const Account& account, Instant now) {
  if (stint.unfinished > 0) throw link::Corrupt("its interpreter has lost a job");
  if (account.jobs == 0) {
    close(stint, {.now = now, .is_void = true});
    return;
  }
  Staff::note_run(*stint.home, stint.claim.line->kind);
  close(stint, {.now = now,
                .length = account.wall,
                .pieces = static_cast<std::int64_t>(std::min(account.jobs, stint.jobs.size())),
                .has_failed = stint.has_failure,
                .usage = pool::Ending::Usage{account.cpu, account.has_slept, account.faults}});
}

void Scheduler::close(Stint& stint, const pool::Ending& ending) {
  books_.close(stint.claim, ending);
  if (!ending.is_void) {
    ahead_.note_ends(books_.kind(stint.claim.line->kind).profile.wall_time(), ending.pieces);
    completed_ += ending.pieces;
  }
  --busy(stint.way);
  stint.home->unseat(stint, ending.now);
  const std::size_t index = stint.index;
  std::swap(stints_[index], stints_.back());
  stints_[index]->index = index;
  stints_.pop_back();
}

void Scheduler::set_excused(Stint& stint, bool is_excused) {
  if (stint.is_excused == is_excused) return;
  stint.is_excused = is_excused;
  if (is_excused) {
    books_.remove(stint.claim);
    stint.home->load -= stint.claim.load;
    --busy(stint.way);
  } else {
    books_.add(stint.claim);
    stint.home->load += stint.claim.load;
    ++busy(stint.way);
  }
}

std::size_t Scheduler::lookahead() const {
  const std::uint32_t ceiling = pool::ceiling_of(settings_);
  const double workers = std::min(std::max(busy(), books_.cores()), ceiling);
  const std::size_t usual =
      ahead_.jobs_for(workers, std::min(memory_.width, ceiling), settings_.batch);
  // A batch takes only half of a core's share of what waits, so two must wait for each core.
  return std::max(usual, ahead_.jobs_in(2 * kBatchTime, books_.cores()));
}

}  // namespace jobmill::foreign
