#include "flows/spawning.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "parts/turn_cycles.hpp"

namespace jobmill::engine {
namespace {

void check_is_ours(const Job& job, std::string_view what) {
  if (!is_guest(job.lane->route)) return;
  throw Error(fmt::format(
      "a cluster job cannot have {}, since only its owner stores anything of it", what));
}

void check_size(std::string_view text, std::size_t limit, std::string_view what) {
  if (text.size() <= limit) return;
  throw Error(Reason::kTooLarge,
              fmt::format("{} may have {}, and not {}; pass large data as a file", what,
                          format_size(limit), format_size(text.size())));
}

Fingerprint fingerprint_of(const Child& child) {
  return fingerprint(child.args, fingerprint("\n", fingerprint(child.task)));
}

void inherit(const Job& parent, bool is_operators, const TaskPolicy& policy, Options& options) {
  const Options& parents = *parent.options;
  // Many programs load code from their folder, and any user can choose the parent's.
  if (options.cwd.empty() && (is_operators || !policy.is_command)) options.cwd = parents.cwd;
  policy.complete(options);
  if (options.tag.empty()) options.tag = parents.tag;
  if (!options.priority) options.priority = parents.priority;
  options.lineage = parent.brood()->lineage();
}

}  // namespace

Verdict& verdict_of(Job& job) {
  if (job.verdict() == nullptr) job.extras().verdict = std::make_unique<Verdict>();
  return *job.verdict();
}

bool Spawning::spawn(const Authority& authority, Job& parent, const Child& child) {
  check_is_ours(parent, "children");
  if (!may_go_on(parent)) return false;
  const Fingerprint print = fingerprint_of(child);
  if (parent.brood() != nullptr && parent.brood()->match(print)) return true;
  check(authority, parent, child);
  if (child.may_end_run && !has_room_for_child_of(parent)) {
    end_run(parent, Awaits::kRoom);
    return false;
  }
  if (parent.brood() == nullptr) {
    parent.extras().brood = std::make_unique<Brood>(parts_.families, parent);
    parent.recharge();
  }
  Task& task = parts_.lanes.task(child.task);
  inherit(parent, parts_.ledger.is_operator(parent.lane->user.id), task.policy, *child.options);
  Job& made = admission_.spawn_child(parent, task, child, print);
  parent.brood()->add(print, made.serial);
  if (!made.is_durable()) waiting_.accept(made);
  return true;
}

void Spawning::check(const Authority& authority, const Job& parent, const Child& child) {
  const Options& options = *child.options;
  check_size(child.args, kLargestChildArgs, "a child's arguments");
  if (options.remote && !parent.is_durable()) {
    throw Error("a child for the cluster needs a durable parent");
  }
  intake_.check_job(authority, {child.task, child.args, options});

  if (parent.options->lineage && parent.options->lineage->ancestors.size() >= kDeepestTree) {
    throw Error(Reason::kTooLarge, fmt::format("a tree of jobs may be {} deep", kDeepestTree));
  }
  const Family* family = parent.brood() != nullptr ? &parent.brood()->family() : parent.family();
  if (family != nullptr && family->root().counts.tree.made >= kLargestTree) {
    throw Error(Reason::kTooLarge, fmt::format("a tree may have {} jobs", kLargestTree));
  }
  if (options.key.empty()) return;
  Lane& lane = parts_.lanes.lane(parent.lane->user.id, parts_.lanes.task(child.task),
                                 Admission::route_of(options));
  const auto key = lane.keys.find(options.key);
  if (key != lane.keys.end() && would_wait_for_itself(parts_, parent, **key)) {
    throw Error(Reason::kConflict,
                fmt::format("the ordered key {} of {} is held by this job's own tree, or by one "
                            "that waits for it, so the child could "
                            "never start",
                            quoted_name(options.key), quoted_name(child.task)));
  }
}

bool Spawning::has_room_for_child_of(Job& parent) {
  const Account& user = parent.lane->user.account;
  Extras* extras = parent.find_extras();
  const bool may_overdraw = extras != nullptr && std::exchange(extras->may_overdraw, false);
  const std::size_t cargo = parent.cargo() != nullptr ? parent.cargo()->bytes() : 0;
  if (parts_.ledger.has_room_for_children(user, cargo)) return true;
  if (!may_overdraw || !parts_.ledger.is_beyond_overdraft(user, cargo)) return may_overdraw;
  throw Error(
      Reason::kQueueFull,
      "your share of the queue is full of jobs that cannot end yet, so there is no room for "
      "more children; raise queue.max_bytes or queue.max_disk");
}

bool Spawning::gather(Job& parent) {
  if (!may_go_on(parent)) return false;
  if (!parts_.families.has_unfinished_children(parent.serial)) return true;
  if (parent.extras().story.gathers >= kMostGathers) {
    throw Error(Reason::kTooLarge,
                fmt::format("an attempt may wait for its children {} times", kMostGathers));
  }
  end_run(parent, Awaits::kChildren);
  return false;
}

std::optional<Receipt> Spawning::checkpoint(Job& job, std::string_view data) {
  check_is_ours(job, "a checkpoint");
  // After a spawn that made no child, a checkpoint would have the next run pass over it.
  if (job.verdict() != nullptr && job.verdict()->ends_run) return std::nullopt;
  check_size(data, std::min(kLargestCheckpoint, parts_.ledger.limits().max_disk / 8),
             "a checkpoint");
  Checkpoint checkpoint{std::string(data)};
  if (job.brood() != nullptr) job.brood()->note_checkpoint(checkpoint);
  job.extras().checkpoint = checkpoint.data;
  if (job.is_durable()) job.extras().story.checkpoint_bytes = checkpoint.bytes();
  job.recharge();
  return job.is_durable() ? parts_.journal.add_checkpoint(job, std::move(checkpoint)) : 0;
}

bool Spawning::may_go_on(Job& job) {
  // The cancel of its tree may not have come to it yet.
  if (job.family() != nullptr && job.family()->is_doomed()) attempts_.stop(job, Stop::kCancel);
  if (job.is_cancelled) end_run(job, Awaits::kNothing);
  return job.verdict() == nullptr || !job.verdict()->ends_run;
}

void Spawning::end_run(Job& job, Awaits awaits) {
  Verdict& verdict = verdict_of(job);
  verdict.awaits = awaits;
  verdict.ends_run = true;
  job.recharge();
}

// The newest go first. They are the deepest, and so the nearest to giving room back.
void Spawning::review_room() {
  constexpr int kWokenInRound = 16;
  parts_.lanes.for_each_user([this](User& user) {
    for (int woken = 0; woken < kWokenInRound && has_parent_to_wake(user); ++woken) {
      Job& job = *parts_.table.find(*user.awaiting_room.rbegin());
      user.awaiting_room.erase(job.serial);
      job.extras().may_overdraw = true;
      if (job.phase == Phase::kWaiting) waiting_.advance(job);
    }
  });
}

bool Spawning::has_parent_to_wake() const {
  bool has_one = false;
  parts_.lanes.for_each_user([&](const User& user) { has_one |= has_parent_to_wake(user); });
  return has_one;
}

bool Spawning::has_parent_to_wake(const User& user) const {
  if (user.awaiting_room.empty() || parts_.is_shutting_down) return false;
  return parts_.ledger.has_ample_room(user.account) || !can_make_room(user);
}

// Whether any of the user's jobs gets on without those that wait.
bool Spawning::can_make_room(const User& user) const {
  return std::ranges::any_of(parts_.lanes.all(), [&user](const Lane& lane) {
    const std::size_t behind_others = lane.task.policy.per_key.is_ordered ? lane.held_by_key : 0;
    return &lane.user == &user && lane.jobs > lane.counts[State::kWaiting] + behind_others;
  });
}

}  // namespace jobmill::engine
