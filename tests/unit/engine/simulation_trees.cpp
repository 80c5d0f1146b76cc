// Some jobs are parents. Each run of one makes the same spawns, and then gathers.
#include "simulation.hpp"

namespace jobmill::engine::simulation {
namespace {

constexpr std::string_view kKeyOfLeaves = "leaf";

int children_wanted(JobView job) {
  const auto& lineage = job.options().lineage;
  if (job.route() == Route::kRemote || is_guest(job.route())) return 0;
  if (job.options().key == kKeyOfLeaves || (lineage && lineage->ancestors.size() > 1)) return 0;
  return job.serial() % 5 == 0 ? static_cast<int>(1 + job.serial() % 4) : 0;
}

}  // namespace

// Takes the run one step further. False if it has nothing more to do as a parent.
bool Simulation::act_as_parent(FakeRunner& runner, std::uint32_t slot) {
  const std::optional<RunId> id = runner.handle.run_in(slot);
  std::optional<Run> run = id ? engine_->find(*id) : std::nullopt;
  const int wanted = run ? children_wanted(run->job()) : 0;
  if (wanted == 0) return false;
  const Serial serial = run->job().serial();
  std::optional<int>& spawns = runner.attempts.at(slot).spawns;
  if (!spawns) spawns = spawns_at_checkpoint(*run);
  try {
    if (*spawns < wanted) {
      if (spawn_next(*run, *spawns)) return true;
    } else if (run->gather()) {
      check_gathered(*run, wanted);
      return false;
    } else {
      sight("a gather that waits");
    }
    ++fates_[serial].runs_told_to_end;
  } catch (const Error& refusal) {
    run->spoil(refusal);
  }
  runner.fail(slot);
  return true;
}

// False if the run is to end. Children come in equal pairs.
bool Simulation::spawn_next(Run& run, int& spawns) {
  const Serial kind = run.job().serial() + spawns / 2;
  const std::string args(kind % 7 == 0 ? 8 * kKiB : 1, '1');
  Options options;
  if (kind % 2 == 0) options.key = kKeyOfLeaves;
  const Serial next = engine_->next_serial();
  if (!run.spawn(FakeAuthority(), {kTasks[kind % kTasks.size()], args, &options, true})) {
    if (!is_told_to_stop(run.job())) sight("a parent out of room");
    return false;
  }
  sight(engine_->next_serial() > next ? "a child" : "a repeated spawn");
  ++spawns;
  return !one_in(3) || run.checkpoint(std::to_string(spawns)).has_value();
}

int Simulation::spawns_at_checkpoint(const Run& run) {
  if (!run.last_checkpoint().empty()) return std::stoi(std::string(run.last_checkpoint()));
  const Story* story = run.job().story();
  if (story == nullptr || story->checkpoint_bytes == 0) return 0;
  sight("a stored checkpoint");
  return std::stoi(disk_.rows().at(run.job().serial()).checkpoint->data);
}

void Simulation::check_gathered(const Run& run, int wanted) {
  sight("a gather that returns");
  if (!run.job().is_durable()) {
    EXPECT_EQ(run.children().made, wanted) << "a child was lost or doubled";
    EXPECT_EQ(run.children().unfinished(), 0);
    return;
  }
  const std::vector<Serial>& children = disk_.rows().at(run.job().serial()).children;
  EXPECT_EQ(std::ssize(children), wanted) << "a child was lost or doubled";
  for (const Serial child : children) {
    EXPECT_TRUE(fates_[child].was_reopened || !disk_.is_open(child)) << "a child was not awaited";
  }
}

void Simulation::check_cancels_reach_trees(const std::vector<JobView>& jobs) {
  const auto was_reopened = [this](Serial job) { return fates_[job].was_reopened; };
  const auto is_cancelled = [this](Serial serial) {
    const std::optional<JobView> job = engine_->find(serial);
    return job ? is_told_to_stop(*job) : fates_[serial].outcome == State::kCancelled;
  };
  for (const JobView job : jobs) {
    const auto& lineage = job.options().lineage;
    if (!lineage || was_reopened(job.serial())) continue;
    if (std::ranges::any_of(lineage->ancestors, was_reopened)) continue;
    if (std::ranges::none_of(lineage->ancestors, is_cancelled)) continue;
    sight("a cancelled tree");
    EXPECT_TRUE(is_told_to_stop(job) || job.is_ending()) << "a cancel did not reach a descendant";
  }
}

}  // namespace jobmill::engine::simulation
