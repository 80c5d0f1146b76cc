// Everything that reads the database. Unfinished jobs are read once, at the start; from then on
// memory has them, and the other methods see only finished ones. All throw SqlError.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "jobs/journal.hpp"
#include "protocol/json_text.hpp"
#include "store/name_filter.hpp"
#include "store/sqlite.hpp"

namespace jobmill::store {

// One step of a walk. Each looks at a bounded number of rows, so that commits are not held up.
struct Page {
  std::vector<jobs::Record> records;      // large arguments and values are left empty
  std::optional<jobs::Serial> resume_at;  // nothing once the walk is over
};

struct Tally {
  std::array<std::uint64_t, jobs::kStateNames.size()> counts{};
  std::optional<jobs::Serial> resume_at;
};

class Reader {
 public:
  explicit Reader(Connection& database) : database_(database) {}

  void for_each_unfinished(const std::function<void(jobs::StoredJob)>& visit);
  std::vector<jobs::ScheduleMark> schedule_marks();
  NameFilter name_filter();

  std::optional<jobs::Record> find(jobs::UserId user, std::string_view request_id);

  // The users who have a job with this id.
  std::set<jobs::UserId> users_of(std::string_view request_id);

  std::optional<jobs::State> finished_state(jobs::Serial serial);

  // Newest first, from below `before`.
  Page list(const jobs::Filter& filter, jobs::Serial before, std::size_t limit);
  Tally count(const jobs::Filter& filter, jobs::Serial before);

  // The failed and cancelled jobs that match.
  std::vector<jobs::Serial> retriable(const jobs::Filter& filter);

  // Adds all that failed because of them, and puts the oldest first.
  std::vector<jobs::Serial> with_failed_dependents(std::vector<jobs::Serial> serials);
  std::optional<jobs::StoredJob> load_unsuccessful(jobs::Serial serial);

  // Up to about a megabyte.
  std::vector<jobs::StoredOutput> output(jobs::Serial serial, std::uint64_t after_seq);
  bool output_is_cut(jobs::Serial serial);

 private:
  jobs::Record read_record(const Query& row);
  jobs::Prerequisite read_prerequisite(jobs::Serial serial);
  jobs::StoredJob with_links(jobs::Record record);
  std::uint64_t last_seq(jobs::Serial serial);
  Query select(std::string_view columns, const jobs::Filter& filter, jobs::Serial from,
               jobs::Serial before);
  jobs::Serial step_start(jobs::Serial before);

  Connection& database_;
  protocol::JsonReader json_;
  std::string last_options_text_;
  jobs::SharedOptions last_options_ = boost::make_shared<jobs::Options>();
  std::map<jobs::Serial, jobs::Prerequisite> last_prerequisites_;  // jobs in a row often share them
};

}  // namespace jobmill::store
