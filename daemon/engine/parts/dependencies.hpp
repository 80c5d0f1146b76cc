// The links between a job and its prerequisites, and the values that pass along them.
// An attached dependent holds those in memory. A durable one only keeps them on disk.
#pragma once

#include <map>
#include <set>

#include "parts/agenda.hpp"
#include "parts/job_table.hpp"

namespace jobmill::engine {

// One serves all dependents of a kind, and is charged for as long as any holds it.
struct SharedValue {
  std::string text;  // the value or the error; empty if it is on disk
  std::size_t size = 0;
  bool is_dropped = false;  // for lack of room
  Charge charge;
  Charge as_result;
};

// A failure that is running down the dependents. Each holds it until its own failure is on disk.
struct Cascade {
  std::pair<UserId, std::uint64_t> name;
};

class Dependencies {
 public:
  // It must outlast the jobs and the agenda.
  Dependencies(const Ledger& ledger, JobTable& table, Agenda& agenda)
      : ledger_(ledger), table_(table), agenda_(agenda) {}

  void link(Job& job, const std::vector<Prerequisite>& prerequisites);

  // Puts on the agenda that the job's dependents are to hear how it ended.
  enum class Whom { kAll, kDurable };
  void tell_dependents(Job& job, const Outcome& outcome, Whom whom = Whom::kAll);
  // Tells one of them, and puts it on the agenda if it need wait no more.
  void tell_next(Tidings& tidings);

  // Such a job must not take room, or it could take the very room that its prerequisite needs.
  bool has_parked_prerequisite(Job& job);

  std::uint64_t last_cascade() const { return last_cascade_; }
  bool is_cascading(UserId user, std::uint64_t up_to) const;

  static bool are_pending(const Job& job);
  static bool has_dependents(const Job& job);
  // Why the job can never start, as far as is known.
  static std::optional<Failure> failure_of(const Job& job);
  static std::string outcomes_json(const Job& job);

 private:
  enum class Place { kMemory, kDisk };

  static void settle_edge(Edge& edge, State state, std::uint32_t attempts,
                          std::shared_ptr<const SharedValue> value);
  std::shared_ptr<const SharedValue> share(User& user, const Prerequisite& job, Place place,
                                           std::string_view text);
  bool has_room_for_more(const User& user) const;
  std::shared_ptr<const Cascade> cascade_from(const Job& job);

  const Ledger& ledger_;
  JobTable& table_;
  Agenda& agenda_;
  std::map<std::pair<Serial, Place>, std::weak_ptr<const SharedValue>> shared_;
  std::set<std::pair<UserId, std::uint64_t>> cascades_;
  std::uint64_t last_cascade_ = 0;
};

}  // namespace jobmill::engine
