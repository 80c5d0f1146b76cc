// The large parts of a job, which few jobs have, and most of those only for a while.
#pragma once

#include <boost/intrusive/list.hpp>
#include <list>

#include "engine/ports.hpp"
#include "parts/ledger.hpp"

namespace jobmill::engine {

namespace intrusive = boost::intrusive;

struct Job;
struct SharedValue;
struct Cascade;
class Brood;

// A job's link to one of its prerequisites. Until it has been told the outcome it is in a list,
// which it leaves by itself when its job goes.
struct Edge : intrusive::list_base_hook<intrusive::link_mode<intrusive::auto_unlink>> {
  Job* dependent = nullptr;
  Serial serial = 0;
  State state = State::kWaiting;
  std::uint32_t attempts = 0;
  std::shared_ptr<const SharedValue> value;
};
using Edges = intrusive::list<Edge, intrusive::constant_time_size<false>>;

// A job's place among those that wait for each other. It belongs to Dependencies.
struct Links {
  std::vector<Edge> prerequisites;
  std::size_t unfinished = 0;
  std::size_t known_to_have_room = 0;  // of the first prerequisites
  std::size_t value_bytes = 0;
  std::size_t bytes_brought = 0;  // values in memory that it came with
  const Edge* first_bad = nullptr;
  bool lacks_value = false;
  std::shared_ptr<const Cascade> cascade;  // that is about to fail it

  Edges durable_dependents;
  Edges attached_dependents;
  Edges patient_dependents;  // durable ones that start after any outcome, once that is on disk

  bool has_dependents() const {
    return !durable_dependents.empty() || !attached_dependents.empty() ||
           !patient_dependents.empty();
  }
};

// What a job needs only in order to run. A durable job's comes from the store, and is dropped
// whenever the job has to wait. cargo.hpp has the rules.
struct Cargo {
  std::shared_ptr<const std::string> args;  // if they are kept apart
  std::string prerequisites_json;
  std::size_t expected_bytes = 0;  // while it is on its way
  std::uint64_t fetch_number = 0;  // likewise
  Charge tally;                    // not in the ledger, where the job's own charge covers it

  bool is_on_its_way() const { return expected_bytes > 0; }
  std::size_t bytes() const;
};

// What a run has said of its own end. It counts once the executor reports that end.
struct Verdict {
  std::optional<std::string> value;
  std::optional<Failure> failure;
  Awaits awaits = Awaits::kNothing;
  bool ends_run = false;  // so it may make no more children, and no checkpoint

  std::size_t bytes() const;
};

struct Extras {
  Extras();
  ~Extras();

  Story story;
  Links links;
  std::optional<Cargo> cargo;
  std::list<Input> input;
  std::unique_ptr<Brood> brood;      // it has a charge of its own
  std::unique_ptr<Verdict> verdict;  // while the job runs
  std::string checkpoint;            // a durable job has it only until it is on disk
  bool input_has_ended = false;
  bool may_overdraw = false;  // in its next spawn, so that each run makes a child
  Charge as_result;           // a callback's arguments
  bool is_consumer = false;
  std::uint32_t unstored_amendments = 0;  // it goes no further until they are on disk

  bool has_nothing_but_cargo() const;
  bool empty() const { return !cargo && has_nothing_but_cargo(); }
  std::size_t bytes() const;
};

}  // namespace jobmill::engine
