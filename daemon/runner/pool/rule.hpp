// Whether one more job may start: pure functions of the job, and of the room that the machine has
// left for it.
#pragma once

#include <cstddef>

#include "pool/board.hpp"
#include "pool/claim.hpp"
#include "pool/report.hpp"

namespace jobmill::pool {

// The first job of a line, and what is known of its kind.
struct Candidate {
  Load load = 0;
  Amounts amounts{};
  bool has_declared_load = false;
  bool has_declared_memory = false;

  enum class Length : std::uint8_t { kUnknown, kShort, kLong };
  Length length = Length::kUnknown;  // of its computing
  bool may_differ = false;           // from the rest of its kind, as one command from the next
  bool has_rhythm = false;

  std::uint32_t running_of_kind = 0;
  std::uint32_t hogs_of_kind = 0;
  Load load_of_line = 0;
  bool is_newcomer = false;  // its line runs nothing of so high a priority
  bool is_alone = false;     // nothing waits behind it
  bool outranks = false;     // its user computes nothing of so high a priority, in any pool
};

// All pools together, as one candidate finds them.
struct Room {
  std::uint32_t cores = 1;
  Use use;
  Amounts allowance{};              // the most that may be used
  Amounts reserve{};                // beyond that, for the unforeseen
  std::int64_t more_for_needs = 0;  // of memory, so that needs can add up to all of the setting
  bool may_get_back = false;  // jobs that are between two steps hold what `use.held` does not show

  // Wanted by waiting work that outranks the candidate.
  Load load_ahead = 0;
  Amounts amounts_ahead{};
  std::uint32_t short_ahead = 0;
  bool is_urgent_ahead = false;  // some of it is its own user's, with a higher priority
};

struct Verdict {
  std::size_t count = 0;  // how many like it may start
  Holdup holdup = Holdup::kNone;
  Ground ground = Ground::kBudget;
};

// The unit in which jobs are let above the budget of cores.
std::uint32_t spare_cores(std::uint32_t cores);

Verdict judge_stocks(const Candidate& job, const Room& room);
Verdict judge_cores(const Candidate& job, const Room& room);

// What others should leave for it while it waits. That is no more than they could give back.
Amounts bid_for(const Candidate& job, const Room& room);

}  // namespace jobmill::pool
