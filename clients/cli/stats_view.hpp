// The daemon's stats as text, for `stats` and `top`. No I/O.
#pragma once

#include <deque>

#include "base/clock.hpp"
#include "cli/object_text.hpp"
#include "cli/output.hpp"
#include "cli/table.hpp"

namespace jobmill::cli {

using Lines = std::vector<std::string>;

// Totals, then the store and the cluster where there is something to say.
Lines summary_lines(JsonView stats, std::size_t width);

// The tasks with the longest queues come first.
Table task_table(JsonView stats, std::size_t width);

// The last `width` values, scaled from zero to the largest, with the newest on the right.
std::string sparkline(const std::deque<double>& values, std::size_t width);

class TopView {
 public:
  void add_sample(JsonView stats, Instant now);

  // `running` is a list of records.
  Lines frame(JsonView stats, JsonView running, TerminalSize size) const;

 private:
  std::deque<double> throughput_;
  std::deque<double> queued_;
  std::deque<double> threads_;
  double last_ended_ = 0;
  Instant last_time_;
};

// What a restart is waiting for, from that member of the stats.
std::string describe_restart(JsonView restart);

// For a task, from `tasks` or `stats`, that has `only_crashes`.
std::string describe_only_crashes(JsonView task);

}  // namespace jobmill::cli
