// Who is whose child, the counts of each tree, and checkpoints. All of it happens in the caller's
// transaction. A job's counts stay when its children's records go.
#pragma once

#include <map>

#include "engine/batch.hpp"
#include "store/sqlite.hpp"

namespace jobmill::store {

class FamilyLog {
 public:
  explicit FamilyLog(Connection& database) : database_(database) {}

  // These three take a child. `bytes` is what its finished row takes.
  void add(const engine::Record& child, Fingerprint print);
  void note_finished(const engine::Record& child, std::size_t bytes);
  void note_reopened(const engine::Record& child, engine::State was, std::size_t bytes);

  // A transaction ends with one of these.
  void write_counts();
  void forget_counts() { changes_.clear(); }

  void set_checkpoint(engine::Serial job, const engine::Checkpoint& checkpoint);
  void erase_checkpoint(engine::Serial job);

  void erase_child(engine::Serial job, engine::State state);
  void erase_parent(engine::Serial job);

 private:
  // For the children of one job.
  struct Change {
    std::shared_ptr<const engine::Lineage> lineage;
    engine::Headcount count;
    std::int64_t outcome_bytes = 0;
  };

  Change& change_for(const engine::Record& child);

  Connection& database_;
  std::map<engine::Serial, Change> changes_;  // by parent
};

}  // namespace jobmill::store
