// The links between a job and those that it names in `after`, and the values that pass along them.
#pragma once

#include <map>

#include "parts/agenda.hpp"
#include "parts/job_table.hpp"

namespace jobmill::engine {

class Dependencies {
 public:
  Dependencies(JobTable& table, Agenda& agenda, Account& values)
      : table_(table), agenda_(agenda), values_(values) {}

  void link(Job& job, std::vector<Prerequisite> prerequisites);

  // Tells the job's dependents how it ended, and puts on the agenda those that need wait no more.
  enum class Whom { kAll, kDurable };
  void tell_dependents(Job& job, const Outcome& outcome, Whom whom = Whom::kAll);

  // Such a job must not take room, or it could take the very room that its prerequisite needs.
  bool has_parked_prerequisite(Job& job);

  static bool are_pending(const Job& job) { return job.rare && job.rare->links.unfinished > 0; }
  // Why the job can never start, as far as is known.
  static std::optional<Failure> failure_of(const Job& job);
  static std::string outcomes_json(const Job& job);

 private:
  // One copy serves all dependents, and is charged for as long as any holds it.
  struct SharedValue {
    explicit SharedValue(std::string_view value) : text(value), charge(value.size()) {}
    std::string text;
    Charge charge;
  };

  std::shared_ptr<const std::string> share(Serial job, std::string_view value);

  JobTable& table_;
  Agenda& agenda_;
  Account& values_;
  // Shared with each value, which takes itself out and may outlast us.
  using Shared = std::map<Serial, std::weak_ptr<const std::string>>;
  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace jobmill::engine
