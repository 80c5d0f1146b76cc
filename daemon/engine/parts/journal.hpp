// What waits to go to the store, and whether the store keeps up.
#pragma once

#include "engine/batch.hpp"
#include "parts/job.hpp"
#include "parts/output_tails.hpp"

namespace jobmill::engine {

class Journal {
 public:
  void add_entry(const Job& job, Change::Type type);
  void add_update(const Job& job);
  void add_finish(Record record);
  void add_output(const Job& job, std::string_view data, Instant now);
  void add(ScheduleMark mark) { batch_.marks.push_back(std::move(mark)); }

  // Short jobs end before their start is worth a write, so it is only noted at first.
  void note_start(const Job& job, Instant now);
  std::vector<Serial> take_due_starts(Instant now);

  void pass_time(Instant now) { tails_.release_due(now, batch_); }
  Instant next_deadline(Instant now) const;

  bool has_changes(Instant now) const { return !batch_.empty() || starts_due_ <= now; }
  Batch take_batch();
  void note_committed(const Batch& batch);
  // All of it waits for the next try, but for the jobs that are not accepted yet. It gives those.
  std::vector<Serial> note_failed(Batch batch, const std::string& cause);

  const std::string& error() const { return error_; }
  // While it is, durable jobs must make no more results.
  bool is_behind() const;
  void set_output_limit(std::size_t bytes) { tails_.limit = bytes; }

 private:
  Batch batch_;
  OutputTails tails_;
  std::vector<Serial> starts_;
  Instant starts_due_ = Instant::max();
  std::size_t result_bytes_out_ = 0;  // in batches that have been taken
  std::string error_;
};

}  // namespace jobmill::engine
