// What a job knows of the children that it has made. Its code may run again from the top, or from
// its checkpoint, and a spawn that it then repeats must make no second child.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>

#include "engine/batch.hpp"
#include "parts/families.hpp"

namespace jobmill::engine {

class Brood {
 public:
  Brood(Families& families, const Job& parent, const StoredBrood& stored = {});

  // True if an earlier run has made this child. It counts as spawned from now on.
  bool match(Fingerprint child);
  void add(Fingerprint child, Serial serial);
  // The next run will repeat the spawns since the last checkpoint.
  void end_run();
  void note_checkpoint(Checkpoint& checkpoint);

  // A durable child's outcome stays on disk for its parent, and an attached one's is kept here.
  void keep_outcome(const Job& child, const Outcome& outcome);
  void drop_outcomes();
  bool has_dropped_outcomes() const { return has_dropped_outcomes_; }
  std::size_t outcome_bytes() const { return outcome_bytes_; }
  const std::map<Serial, std::string>& outcomes() const { return outcomes_; }

  const std::shared_ptr<const Lineage>& lineage() const { return lineage_; }
  const Family& family() const { return *family_; }
  const Charge& charge() const { return charge_; }

 private:
  void recharge();

  std::shared_ptr<const Lineage> lineage_;  // for the children
  FamilyPointer family_;
  const bool is_durable_;

  boost::unordered_flat_map<Fingerprint, std::uint32_t> unmatched_;  // how many of each
  std::vector<Fingerprint> since_checkpoint_;                        // spawned by this run
  Serial last_child_;

  std::map<Serial, std::string> outcomes_;  // JSON
  std::size_t outcome_bytes_;
  bool has_dropped_outcomes_ = false;
  Charge charge_;
};

}  // namespace jobmill::engine
