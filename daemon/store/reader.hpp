// Everything that reads the database. Unfinished jobs are read once, at the start; from then on
// memory has them, and the other methods see only finished ones. All throw SqlError.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "engine/batch.hpp"
#include "engine/tasks.hpp"
#include "protocol/json_text.hpp"
#include "store/name_filter.hpp"
#include "store/sqlite.hpp"

namespace jobmill::store {

// One step of a walk. Each looks at a bounded number of rows, so that commits are not held up.
struct Page {
  std::vector<engine::Record> records;      // large arguments and values are left empty
  std::optional<engine::Serial> resume_at;  // nothing once the walk is over
};

struct Tally {
  engine::StateCounts counts;
  std::optional<engine::Serial> resume_at;
};

class Reader {
 public:
  explicit Reader(Connection& database);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  void for_each_unfinished(const std::function<void(engine::StoredJob)>& visit);
  std::vector<engine::ScheduleMark> schedule_marks();
  NameFilter name_filter();

  std::optional<engine::Record> find(engine::UserId user, std::string_view request_id);

  // The users who have a job with this id.
  std::set<engine::UserId> users_of(std::string_view request_id);

  std::optional<engine::State> finished_state(engine::Serial serial);

  // Newest first, from below `before`.
  Page list(const engine::Filter& filter, engine::Serial before, std::size_t limit);
  Tally count(const engine::Filter& filter, engine::Serial before);

  // The failed and cancelled jobs that match.
  std::vector<engine::Serial> retriable(const engine::Filter& filter);

  // Adds all that failed because of them, and puts the oldest first.
  std::vector<engine::Serial> with_failed_dependents(std::vector<engine::Serial> serials);
  std::optional<engine::StoredJob> load_unsuccessful(engine::Serial serial);

  // Up to about a megabyte.
  std::vector<engine::StoredOutput> output(engine::Serial serial, std::uint64_t after_seq);
  bool output_is_cut(engine::Serial serial);

 private:
  engine::Record read_record(const Query& row);
  engine::Prerequisite read_prerequisite(engine::Serial serial);
  engine::StoredJob with_links(engine::Record record);
  std::uint64_t last_seq(engine::Serial serial);
  Query select(std::string_view columns, const engine::Filter& filter, engine::Serial from,
               engine::Serial before);
  engine::Serial step_start(engine::Serial before);

  Connection& database_;
  engine::Filter filter_;  // of the last select()
  protocol::JsonReader json_;
  std::string last_options_text_;
  engine::SharedOptions last_options_ = boost::make_shared<engine::Options>();
  std::map<engine::Serial, engine::Prerequisite>
      last_prerequisites_;  // jobs in a row often share them
};

}  // namespace jobmill::store
