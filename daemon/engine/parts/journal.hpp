// What waits to go to the store, and whether the store keeps up. Each user's changes stay in order,
// and a commit takes only so much from each, so that nobody's wait behind another's.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>

#include "engine/batch.hpp"
#include "parts/held_outcomes.hpp"
#include "parts/job.hpp"
#include "parts/output_tails.hpp"

namespace jobmill::engine {

class Journal {
 public:
  Journal() = default;
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  void set_limits(const Limits& limits);

  // All that is added from one call of this until the next is in one commit. The methods for jobs
  // call it, but for a spawn and a finish, since an outcome and its callbacks go together.
  void may_split(UserId user);

  void add_entry(const Job& job, Change::Type type, Fingerprint of_child = 0);
  void add_callback(const Job& job, const Blueprint& blueprint, Serial parent);
  void add_update(const Job& job, std::uint64_t start_number = 0);
  Receipt add_checkpoint(const Job& job, Checkpoint checkpoint);
  Receipt add_amendment(const Job& job, std::shared_ptr<const std::string> args_apart);
  void release_output(const Job& job) { tails_.release(job.serial); }
  void add_finish(Record record);
  void hold_finish(Record record, Instant latest) { held_.add(std::move(record), latest); }
  void hurry() { held_.hurry(); }
  void release_outcomes();
  void add_output(const Job& job, std::string_view data, Instant now);
  void add(ScheduleMark mark);
  void add(TokenMark mark);
  void add(TaskMark mark);
  void add(KeyMark mark);

  // Short jobs end before their start is worth a write, so it is only noted at first.
  void note_start(const Job& job, Instant now);
  std::vector<Serial> take_due_starts(Instant now);

  void pass_time(Instant now);
  Instant next_deadline(Instant now) const;

  bool has_changes(Instant now) const { return part_count_ > 0 || returned_ || starts_due_ <= now; }
  Batch take_batch();
  void note_committed(const Batch& batch);
  // All of it waits for the next try, but for the jobs that are not accepted yet. It gives those.
  std::vector<Serial> note_failed(Batch batch, const std::string& cause);

  const std::string& error() const { return error_; }
  // Whether so much waits that the user's jobs must make no more. Once true, it stays so until half
  // of that has been written.
  bool has_much_of(UserId user, bool had_much) const;
  std::size_t bytes() const;  // in memory, here

  // Those of the user's schedules, or with no user those of tasks and the settings' schedules.
  MarkCounts marks(std::optional<UserId> owner) const;

 private:
  struct Pending {
    std::list<Batch> parts;
    boost::unordered_flat_set<Serial> pages;  // that the last part rewrites
    Serial last_page = 0;
    std::size_t result_bytes = 0;  // also of the batches that are out
  };

  Batch& open_part(Pending& pending);
  Batch& start_part(Pending& pending);
  MarkCounts& marks_of(std::optional<UserId> owner) {
    return owner ? users_marks_[*owner] : own_marks_;
  }
  void add(Change change);
  void add(StoredOutput piece);
  bool is_large(const Batch& batch) const;
  bool take_parts(Batch& batch, bool also_large);
  static std::size_t rewritten_for(Pending& pending, Serial job);
  void count_result(UserId user, Pending& pending, std::size_t bytes);

  std::size_t part_bytes_ = Limits().batch_bytes;
  UserId own_user_ = 0;
  std::map<UserId, Pending> pending_;
  UserId last_large_ = 0;
  bool was_last_large_ = false;
  std::size_t part_count_ = 0;
  std::size_t result_bytes_ = 0;
  std::size_t usual_changes_ = 0;
  std::optional<Batch> returned_;  // by a store that could not write it
  OutputTails tails_{[this](StoredOutput piece) { add(std::move(piece)); }};
  HeldOutcomes held_;
  std::vector<Serial> starts_;
  Instant starts_due_ = Instant::max();
  MarkCounts own_marks_;
  std::map<UserId, MarkCounts> users_marks_;
  Receipt last_receipt_ = 0;
  std::string error_;
};

}  // namespace jobmill::engine
