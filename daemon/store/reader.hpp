// Everything that reads the database. Unfinished jobs are read once, at the start; from then on
// memory has them, but for what complete() and fetch() add. All throw SqlError, and all that could
// take long work in steps.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "engine/batch.hpp"
#include "engine/run.hpp"
#include "protocol/json_text.hpp"
#include "store/finished_rows.hpp"
#include "store/name_table.hpp"

namespace jobmill::store {

// These three are one step of a walk, newest first. `resume_at` is nothing once that is over.
struct Page {
  std::vector<engine::Record> records;  // large arguments and values are left empty
  std::optional<engine::Serial> resume_at;
};

struct Tally {
  engine::StateCounts counts;
  std::optional<engine::Serial> resume_at;
};

struct Matches {
  std::vector<engine::Serial> serials;
  std::optional<engine::Serial> resume_at;
};

// A search for the jobs that failed because of some others, at any remove.
struct DependentSearch {
  std::vector<engine::Serial> roots;  // in order
  std::vector<engine::Serial> found;  // likewise, and without the roots

  std::size_t next_root = 0;
  std::set<engine::Serial> ahead;
  engine::Serial current = 0;
  engine::Serial last_dependent = 0;  // of the current job
};

class Reader {
 public:
  Reader(Connection& database, const NameTable& names) : database_(database), names_(names) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  Connection& connection() const { return database_; }

  // ---- For the start
  void for_each_unfinished(const std::function<void(const engine::StoredJob&)>& visit);
  std::vector<engine::ScheduleMark> schedule_marks();
  std::vector<engine::TaskMark> task_marks();
  std::vector<engine::TokenMark> token_marks();  // tokens before sessions
  void for_each_key_mark(const std::function<void(const engine::KeyMark&)>& visit);

  // ---- For any job
  // Adds the errors that are in rows, its tree's counts, and the arguments unless they are longer
  // than `most`.
  void complete(engine::Record& record, std::size_t most = SIZE_MAX);
  std::optional<std::string> args_apart(engine::Serial job, std::size_t most = SIZE_MAX);
  // False if it needs another slice.
  bool fetch(engine::Fetch& fetch, Slice& slice);

  // Up to about a megabyte.
  std::vector<engine::StoredOutput> output(engine::Serial serial, std::uint64_t after_seq);
  bool output_is_cut(engine::Serial serial);

  // ---- For jobs that run
  std::string checkpoint(engine::Serial job);  // empty if it has none
  std::optional<engine::Offspring> offspring(engine::Serial job);
  engine::OutcomePage outcomes_of_children(engine::Serial job, engine::Serial after);

  // ---- For finished jobs
  std::optional<engine::Serial> serial_of(engine::UserId user, std::string_view request_id);
  std::optional<engine::Record> find(engine::UserId user, std::string_view request_id);
  std::optional<engine::Prerequisite> find_prerequisite(engine::UserId user,
                                                        std::string_view request_id,
                                                        bool with_value);
  // The users who have a job with this id.
  std::set<engine::UserId> users_of(std::string_view request_id);
  std::optional<engine::State> finished_state(engine::Serial serial);

  Page list(const engine::Filter& filter, engine::Serial before, std::size_t limit);
  Tally count(const engine::Filter& filter, engine::Serial before);
  // The failed and cancelled jobs that match.
  Matches retriable(const engine::Filter& filter, engine::Serial before);
  // False at the end.
  bool find_dependents(DependentSearch& search);
  std::optional<engine::StoredJob> load_unsuccessful(engine::Serial serial);

 private:
  // Many jobs in a row often wait for the same one. It holds until any row changes.
  struct LastPrerequisite {
    engine::UserId user = 0;
    std::string request_id;
    std::int64_t total_changes = -1;
    engine::Prerequisite job;
  };

  engine::Prerequisite as_prerequisite(engine::Serial serial, bool with_value);
  std::vector<NameTable::Job> jobs_called(std::string_view request_id,
                                          std::optional<engine::UserId> user);
  engine::Record read_record(const Query& row);
  engine::Record read_finished(engine::Serial serial, std::size_t longest_text);
  void add_errors(engine::Record& record);
  void add_offspring(engine::Record& record);
  void add_brood(engine::StoredJob& job);
  void add_links(engine::StoredJob& job);
  bool fetch_values(engine::Fetch& fetch, Slice& slice);
  void append_outcome(std::string& list, std::string_view request_id, const Query& row);
  std::string error_of(engine::Serial failed);
  std::uint64_t last_seq(engine::Serial serial);

  Connection& database_;
  const NameTable& names_;
  protocol::JsonReader json_;
  std::string last_options_text_;
  engine::SharedOptions last_options_ = boost::make_shared<engine::Options>();
  LastPrerequisite last_prerequisite_;
};

}  // namespace jobmill::store
