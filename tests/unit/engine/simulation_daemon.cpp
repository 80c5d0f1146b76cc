// The events of the daemon itself: its start and end, its disk, its clock and its settings.
#include "heap.hpp"
#include "simulation.hpp"

namespace jobmill::engine::simulation {
void Simulation::set_policies() {
  engine_->set_policies([this](std::string_view task) -> TaskPolicy {
    if (task == "narrow") return {.concurrency = kConcurrency, .per_key = {1, kKeyInterval}};
    if (task == "rated") return {.interval = kInterval};
    return {.per_key = {.is_ordered = orders_keys_}};
  });
}

// The first group has two serving runners, and the second has one.
void Simulation::start_daemon(bool last_one_died) {
  first_serial_ += 100'000;
  engine_ = std::make_unique<Engine>(*this, first_serial_);
  engine_->set_time(Instant(elapsed_), WallTime(elapsed_));
  engine_->set_watched(std::nullopt, true);
  engine_->set_limits(limits_);
  set_policies();
  change_resources();

  groups_ = {engine_->add_group(), engine_->add_group(), engine_->add_group()};
  engine_->assign_remote_jobs(groups_[kRemoteGroup]);
  runners_.emplace_back(*this, kRemoteGroup, Role::kServing).window = 2;
  runners_.emplace_back(*this, 0, Role::kServing);
  for (std::size_t group = 0; group < kRemoteGroup; ++group) {
    runners_.emplace_back(*this, group, Role::kServing);
    runners_.emplace_back(*this, group, Role::kQuarantine);
  }
  assign_tasks(0);
  for (int count = 0; count < 3; ++count) callers_.emplace_back(*this);

  for (const auto& [task, mark] : disk_.task_marks) engine_->recover(mark);
  for (const KeyMark& mark : disk_.key_marks) engine_->recover(mark);
  for (const auto& [serial, row] : disk_.rows()) {
    if (!is_finished(row.record.state)) engine_->recover(disk_.load(serial), last_one_died);
  }
}

// Afterwards only what is on disk counts.
void Simulation::end_daemon() {
  if (one_in(2)) callers_.clear();
  runners_.clear();
  callers_.clear();
  batch_.reset();
  fetches_.clear();
  destroy_engine();
  last_rated_start_.reset();
  last_starts_of_keys_.clear();

  for (auto& [serial, fate] : fates_) {
    if (!disk_.has(serial)) fate.acknowledged = false;  // attached jobs go with their connection
    fate.latest_args.reset();
  }
  for (const auto& [serial, row] : disk_.rows()) {
    Fate& fate = fates_[serial];
    fate.acknowledged = true;
    if (is_finished(row.record.state)) fate.outcome = row.record.state;
  }
}

// What that frees is what the engine really held. Only its frame is in no ledger.
void Simulation::destroy_engine() {
  constexpr std::size_t kForEngine = 12 * kKiB;
  constexpr std::size_t kForLane = 3 * kKiB;
  engine_->audit();
  engine_->take_fetches();
  engine_->shrink();
  std::size_t frame = kForEngine;
  for (const LaneFigures& lane : engine_->lane_figures()) {
    frame += kForLane + lane.last_error.size();
  }
  const std::size_t charged = engine_->memory_held();
  const std::size_t before = heap_in_use();
  engine_.reset();
  Engine(*this, 0).shrink();  // the blocks of jobs are kept for the next engine
  EXPECT_LE(before - heap_in_use(), charged + frame) << "it held memory that was not charged";
}

void Simulation::fetch() {
  for (Fetch& wanted : engine_->take_fetches()) fetches_.push_back(std::move(wanted));
  if (fetches_.empty()) return;
  const auto next = std::next(fetches_.begin(), below(fetches_.size()));
  engine_->fetched(disk_.filled(std::move(*next)));
  fetches_.erase(next);
  sight("a fetch");
}

void Simulation::kill_daemon() {
  if (batch_ && one_in(2)) disk_.write(*batch_);
  end_daemon();
  start_daemon(true);
}

void Simulation::await_restart() { engine_->set_awaits_restart(one_in(3)); }

void Simulation::begin_shutdown() { engine_->begin_shutdown(); }

void Simulation::continue_shutdown() {
  if (!engine_->is_shutting_down()) return;
  if (engine_->jobs_sent_here() > 0) {
    if (one_in(2)) engine_->stop_running_jobs();
    return;
  }
  while (batch_ || engine_->has_changes() || engine_->has_work_left()) {
    use_disk();
    settle();
  }
  for (const JobView job : all_jobs()) {
    EXPECT_TRUE(job.is_durable() || job.route() == Route::kRemote) << "a caller got no answer";
  }
  sight("a clean stop");
  end_daemon();
  start_daemon(false);
}

void Simulation::use_disk() {
  if (!batch_) {
    if (engine_->has_changes()) batch_ = engine_->take_batch();
    return;
  }
  Batch batch = std::move(*batch_);
  batch_.reset();
  if (!is_healthy_ && one_in(12)) {
    engine_->batch_failed(std::move(batch), "full");
    batch_ = engine_->take_batch();  // the store tries again, with or without changes
    return;
  }
  disk_.write(batch);
  if (engine_->has_changes() && one_in(2)) batch_ = engine_->take_batch();
  engine_->batch_committed(batch);
}

void Simulation::pass_time() {
  elapsed_ += std::chrono::milliseconds(below(is_healthy_ ? 100 : 700));
  engine_->set_time(Instant(elapsed_), WallTime(elapsed_));
}

void Simulation::pause() {
  const auto task = one_in(2) ? std::optional(pick(kTasks)) : std::nullopt;
  engine_->set_paused(task, one_in(3));
}

void Simulation::reconfigure() {
  authority_.forbidden = one_in(4) ? pick(kTasks) : "";
  assign_tasks(one_in(4) ? std::nullopt : std::optional<std::size_t>(below(kRemoteGroup)));
  engine_->fail_orphans();
  // Jobs that were sent before an order held would seem to break it.
  if (engine_->jobs_sent_here() == 0) orders_keys_ = one_in(2);
  set_policies();
  engine_->shrink();
}

void Simulation::change_resources() {
  std::vector<std::string> gpus;
  for (const char* item : {"0", "1", "2"}) {
    if (!one_in(4)) gpus.emplace_back(item);
  }
  supply(std::move(gpus));
}

void Simulation::supply(std::vector<std::string> gpus) {
  Supplies supplies{{"cpus", kCores}};
  const auto count = static_cast<double>(gpus.size());
  if (count > 0) supplies.push_back({"gpu", count, std::move(gpus)});
  engine_->set_resources(std::move(supplies));
}

void Simulation::assign_tasks(std::optional<std::size_t> group_of_narrow) {
  group_of_task_ = {{"plain", 0}, {"rated", 1}};
  if (group_of_narrow) group_of_task_["narrow"] = *group_of_narrow;
  std::map<std::string, Assignment> assignments;
  for (const auto& [task, group] : group_of_task_) {
    assignments.emplace(task, Assignment{groups_[group]});
  }
  engine_->assign_tasks(assignments);
}

}  // namespace jobmill::engine::simulation
