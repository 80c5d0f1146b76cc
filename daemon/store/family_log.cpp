#include "store/family_log.hpp"

#include <fmt/ranges.h>

namespace jobmill::store {

FamilyLog::Change& FamilyLog::change_for(const engine::Record& child) {
  Change& change = changes_[child.options->lineage->parent()];
  if (!change.lineage) change.lineage = child.options->lineage;
  return change;
}

void FamilyLog::add(const engine::Record& child, Fingerprint print) {
  database_.run("INSERT INTO children VALUES (?, ?, ?)", child.serial,
                child.options->lineage->parent(), print);
  ++change_for(child).count.made;
}

void FamilyLog::note_finished(const engine::Record& child, std::size_t bytes) {
  Change& change = change_for(child);
  ++change.count.ended_as(child.state);
  change.outcome_bytes += static_cast<std::int64_t>(bytes);
}

void FamilyLog::note_reopened(const engine::Record& child, engine::State was, std::size_t bytes) {
  Change& change = change_for(child);
  --change.count.ended_as(was);
  change.outcome_bytes -= static_cast<std::int64_t>(bytes);
}

// Only a spawn makes a row, so none comes back for an ancestor that has been erased.
void FamilyLog::write_counts() {
  std::map<engine::Serial, engine::Headcount> trees;
  for (const auto& [parent, change] : changes_) {
    const engine::Headcount& count = change.count;
    if (count.made > 0) {
      database_.run("INSERT OR IGNORE INTO families VALUES (?, 0, 0, 0, 0, 0, 0, 0, 0, 0)", parent);
    }
    database_.run(
        "UPDATE families SET outcome_bytes = outcome_bytes + ?, children = children + ?, "
        "children_succeeded = children_succeeded + ?, children_failed = children_failed + ?, "
        "children_cancelled = children_cancelled + ? WHERE job = ?",
        change.outcome_bytes, count.made, count.succeeded, count.failed, count.cancelled, parent);
    for (const engine::Serial ancestor : change.lineage->ancestors) trees[ancestor] += count;
  }
  for (const auto& [job, count] : trees) {
    database_.run(
        "UPDATE families SET tree = tree + ?, tree_succeeded = tree_succeeded + ?, "
        "tree_failed = tree_failed + ?, tree_cancelled = tree_cancelled + ? WHERE job = ?",
        count.made, count.succeeded, count.failed, count.cancelled, job);
  }
  changes_.clear();
}

void FamilyLog::set_checkpoint(engine::Serial job, const engine::Checkpoint& checkpoint) {
  database_.run("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", job,
                checkpoint.last_child, fmt::format("[{}]", fmt::join(checkpoint.unmatched, ",")),
                checkpoint.data);
}

void FamilyLog::erase_checkpoint(engine::Serial job) {
  database_.run("DELETE FROM checkpoints WHERE job = ?", job);
}

// A parent that is retried makes such a child anew, and must not count it twice. One that
// came before the parent's checkpoint is not made again, so it stays counted.
void FamilyLog::erase_child(engine::Serial job, engine::State state) {
  Query row = database_.query(
      "SELECT parent FROM children CROSS JOIN finished ON serial = parent "
      "WHERE job = ?1 AND state > 3 AND NOT EXISTS "
      "(SELECT 1 FROM checkpoints WHERE checkpoints.job = parent AND last_child >= ?1)",
      job);
  if (row.step()) {
    const engine::Serial parent = row.integer(0);
    Change& change = changes_[parent];
    if (!change.lineage) {
      change.lineage = std::make_shared<engine::Lineage>(engine::Lineage{{parent}});
    }
    --change.count.made;
    --change.count.ended_as(state);
  }
  database_.run("DELETE FROM children WHERE job = ?", job);
}

void FamilyLog::erase_parent(engine::Serial job) {
  database_.run("DELETE FROM families WHERE job = ?", job);
  erase_checkpoint(job);
}

}  // namespace jobmill::store
