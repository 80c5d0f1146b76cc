// What a caller can say about a job, beyond its task and arguments.
#pragma once

#include <array>
#include <boost/smart_ptr/make_shared.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/clock.hpp"
#include "engine/needs.hpp"

namespace jobmill::engine {

struct Backoff {
  Duration initial = std::chrono::seconds(1);
  Duration max = std::chrono::minutes(5);

  bool operator==(const Backoff&) const = default;
};

// After this long, or at this time.
using Deadline = std::variant<Duration, WallTime>;

enum Trigger { kOnSuccess, kOnFailure, kOnFinish };
inline constexpr std::array<std::string_view, 3> kTriggerNames{"on_success", "on_failure",
                                                               "on_finish"};

// Rises with each job, also across restarts. A generated request_id spells it out.
using Serial = std::uint64_t;

// Where a child stands in its tree. Siblings share one.
struct Lineage {
  std::vector<Serial> ancestors;  // from the root down to its parent
  std::string parent_id;

  Serial parent() const { return ancestors.back(); }
  std::size_t bytes() const;
};

struct Blueprint;

// Each member but the last has a row in base/job_options.hpp. Jobs in a row with equal options
// share one copy.
struct Options {
  std::optional<std::int32_t> priority;
  std::optional<Duration> timeout;
  std::optional<std::uint32_t> retries;
  std::optional<Backoff> backoff;
  std::optional<bool> rerun;
  std::optional<Duration> delay;
  std::optional<WallTime> at;
  std::optional<Deadline> expires;
  bool remote = false;  // some other host may run it
  Needs needs;
  std::string tag;
  std::string cwd;
  std::string key;
  std::string unique_key;
  std::optional<Duration> debounce;
  std::vector<std::string> after;
  std::vector<std::string> after_finished;
  std::array<std::shared_ptr<const Blueprint>, kTriggerNames.size()> callbacks;
  std::shared_ptr<const Lineage> lineage;  // null unless the job is a child

  bool operator==(const Options&) const = default;
  // The same as being equal to Options(), and quicker.
  bool empty() const;

  // Takes from a task's defaults what the caller left out.
  void fill_from(const Options& defaults);

  // Those that matter where the job runs.
  Options for_host() const;

  // The prerequisites are the jobs in `after`, and then those in `after_finished`.
  bool has_prerequisites() const { return !after.empty() || !after_finished.empty(); }
  std::size_t prerequisite_count() const { return after.size() + after_finished.size(); }
  bool needs_success_of(std::size_t place) const { return place < after.size(); }
  const std::string& prerequisite_id(std::size_t place) const {
    return needs_success_of(place) ? after[place] : after_finished[place - after.size()];
  }

  bool has_start_time() const { return delay || at || debounce; }

  bool has_callbacks() const {
    return callbacks[kOnSuccess] || callbacks[kOnFailure] || callbacks[kOnFinish];
  }

  // The request_ids that callbacks at any depth have been given. Those of on_success and on_failure
  // may be the same, and are then listed once.
  std::vector<std::string_view> callback_ids() const;
  void drop_callback_ids();

  // The memory that they take beside their own, and about the length of their JSON.
  std::size_t bytes() const;
  std::size_t stored_bytes() const;
};

using SharedOptions = boost::shared_ptr<const Options>;

// A job that is made later: a callback, or a schedule's run.
struct Blueprint {
  std::string task;
  std::string args;
  std::string request_id;
  Options options;
};

}  // namespace jobmill::engine
