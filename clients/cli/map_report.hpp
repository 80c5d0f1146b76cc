// What `map` prints. Each line of input has a slot from when it is read until it is printed, and
// a slot's output is printed in one piece.
#pragma once

#include <deque>
#include <jobmill/connection.hpp>

#include "base/units.hpp"
#include "cli/object_text.hpp"
#include "cli/progress_line.hpp"
#include "cli/spool.hpp"

namespace jobmill::cli {

class MapReport {
 public:
  struct Style {
    bool ordered = false;
    bool raw = false;  // print what programs print, not outcomes
    bool detached = false;
    bool quiet = false;
    bool halts = false;  // at the first failure
  };

  // Slots are numbered from 1, so that the number can be the id of the job's call.
  using Slot = client::CallId;

  explicit MapReport(Style style) : style_(style) {}

  Slot open(std::size_t line, std::string_view arguments);
  bool is_open(Slot slot) const { return slot > 0 && slot <= entries_.size(); }
  std::size_t open_slots() const { return entries_.size() - free_.size(); }
  std::size_t open_bytes() const { return open_bytes_; }

  bool has_halted() const { return style_.halts && failed_ > 0; }
  std::size_t unsuccessful_jobs() const { return unsuccessful_jobs_; }  // failed or cancelled

  // From an `output` notification. Only the last attempt's output counts, but for its stderr.
  void add_output(Slot slot, JsonView piece);

  // From the word that a line's job was there already.
  void note_ignored(JsonView joining);

  // Each of these ends the slot. `result` is an outcome, or the reply to `submit`.
  void finish(Slot slot, JsonView result);
  void fail_input(Slot slot, const char* message);
  void fail_refused(Slot slot, const client::Refusal& refusal);

  // Updates the progress bar when that is due, and says when to call again.
  client::Deadline show_progress(std::optional<double> input_fraction);

  // Prints the counts and returns the exit code.
  int conclude(bool complete);

 private:
  struct Entry {
    std::size_t line = 0;
    std::string arguments;
    Spool::Text out;
    Spool::Text error;
    std::uint32_t attempt = 0;  // whose output is held
    bool has_output = false;
    bool is_cut = false;
    bool ended = false;
  };

  Entry& entry(Slot slot) { return entries_[slot - 1]; }
  void note_attempt(Entry& job, JsonView number);
  void hold_json(Entry& job, std::string_view text);
  void hold_heading(Entry& job);
  void end(Slot slot, JsonView result, const std::string& failure);
  void fail_without_job(Slot slot, const std::string& kind, const char* message);
  void release(Slot slot);

  Style style_;
  Spool spool_{8 * kMiB};
  std::vector<Entry> entries_;
  std::vector<Slot> free_;
  std::deque<Slot> order_;
  std::string scratch_;
  std::size_t open_bytes_ = 0;

  std::size_t opened_ = 0;
  std::size_t ended_ = 0;
  std::size_t failed_ = 0;
  std::size_t unsuccessful_jobs_ = 0;
  std::size_t joined_ = 0;
  std::size_t joined_otherwise_ = 0;
  std::string first_ignored_;
  bool refused_ = false;
  ProgressLine progress_;
  Instant shown_at_ = Clock::now();
};

}  // namespace jobmill::cli
