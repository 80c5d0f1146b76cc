// Chooses the work to start next. It puts the pool's lines in order with the bids of all other
// pools, and applies the rule to each. Light work bypasses all that. No threads and no clocks, and
// not thread-safe.
#pragma once

#include <vector>

#include "pool/books.hpp"
#include "pool/neighbours.hpp"
#include "pool/precedent.hpp"
#include "pool/rule.hpp"
#include "pool/sizing.hpp"

namespace jobmill::pool {

// For a pool in which not every worker can take every job.
class Places {
 public:
  // How many of the line's jobs would find a worker now. A newcomer may have a spare one.
  virtual Verdict judge(const Line& line, bool is_newcomer) = 0;

 protected:
  ~Places() = default;
};

// The pool's workers, and how many may be busy.
struct Crew {
  std::uint32_t busy = 0;
  std::uint32_t width = 0;
  std::uint32_t ceiling = 0;
  std::uint32_t spare = 0;  // above the ceiling
  Places* places = nullptr;
};

// The line to start from next, and how many workers could usefully start now.
struct Opening {
  Line* line = nullptr;
  std::size_t count = 0;
  Ground ground = Ground::kBudget;
  bool follows_precedent = false;
};

class Admission {
 public:
  Admission(const Board& board, std::uint32_t row, std::uint32_t cores)
      : neighbours_(board, row), books_(neighbours_.own(), cores) {}

  Books& books() { return books_; }
  const Neighbours& neighbours() const { return neighbours_; }

  // For a worker that is awake anyway.
  Opening find_opening(const Backlog& backlog, const Crew& crew, Instant now);

  // The same, less light work that the workers already on it will finish sooner alone.
  Opening find_opening_worth_waking(const Backlog& backlog, const Crew& crew, Instant now);

  // The same again, and it posts what the pool has and waits for. Call it after any change to
  // either, unless nothing waits and there is no news.
  Opening announce(const Backlog& backlog, const Crew& crew, Instant now);

  // The count that announce() would give, where there is only light work and so nothing to post.
  // It spares the caller a look at the clock, which costs as much as such a job.
  std::optional<std::size_t> count_for_light_work(const Backlog& backlog, const Crew& crew);

  // After that has given zero: how long the backlog may grow before it would give more.
  std::size_t light_backlog_in_hand(const Line& line);

  bool has_news() const { return has_posted_work_ || books_.heavy_claims() > 0; }

  // Fills in what could start, and whether another pool waits.
  void observe(const Backlog& backlog, const Crew& crew, Observation& seen);

  // As Pool::is_held().
  bool holds_work(const Backlog& backlog, const Crew& crew, Instant now);
  std::vector<KindReport> report(const Backlog& backlog, const Crew& crew, bool is_classic,
                                 Instant now);

  // Takes what the monitor has found, as Books::review() does.
  void review(std::span<Claim* const> claims, const Backlog& backlog, const Reading& reading,
              Instant now);
  // The daemon's settings win over the cores, and may lower the memory.
  void set_supply(std::uint32_t usable_cores, Supply supply);
  void set_has_suspended_work(bool has) { room_.may_get_back = has; }

  // For what is no job, such as a further process.
  std::int64_t memory_allowance() const { return room_.allowance[kMemory]; }
  std::int64_t unclaimed_memory() const {
    return memory_allowance() - room_.use.used[kMemory] - room_.use.promised[kMemory];
  }

  bool has_idle_core() const { return books_.use().load < books_.cores() * kWholeCore; }
  bool is_full() const {
    return books_.use().load + neighbours_.use().load >= books_.cores() * kWholeCore;
  }

  // Takes the pool off the board, as for the classic rule.
  void withdraw();

 private:
  // Users take turns, those who compute least first. Then priority counts, and then lines take
  // turns. The least goes first.
  using Rank = std::tuple<std::uint32_t, Instant, std::uint32_t, std::int64_t, Instant,
                          std::uint32_t, std::uint64_t>;

  struct Contender {
    Line* line = nullptr;  // null for another pool's
    std::uint32_t row = 0;
    Bid bid;
    Rank rank;
    Candidate job;
    Verdict verdict;
    bool bids = true;
  };

  std::optional<Opening> follow_precedent(const Backlog& backlog, const Crew& crew,
                                          Instant now) const;
  void set_precedent(const Opening& opening, const Crew& crew, Instant now);

  bool is_light(const Line& line) {
    return books_.kind(line.kind).is_light() && !line.first_has_needs();
  }
  std::size_t light_workers_missing(const Line& line, const Backlog& backlog);
  Verdict judge_light(const Line& line, const Crew& crew);
  Verdict judge_threads(const Line& line, const Crew& crew) const;
  Verdict judge_width(const Line& line, const Crew& crew) const;
  Verdict judge_kind(const Line& line, Instant now);
  Candidate describe(const Line& line, const Standing& standing);
  Standing standing_of(std::uint32_t seat) const;
  void gather(const Backlog& backlog, Instant now);
  void judge_all(const Backlog& backlog, const Crew& crew, Instant now);
  void judge(Contender& contender, const Crew& crew, Instant now);
  Room room_for(const Contender& contender, Instant now) const;
  Opening choose();
  void post(Instant now);

  Neighbours neighbours_;
  Books books_;
  Room room_{.allowance = Supply().limit};
  std::vector<Contender> contenders_;  // as last judged, by rank
  std::vector<const Contender*> bidders_;
  Precedent precedent_;
  bool has_posted_work_ = false;
  Instant next_knock_;
};

}  // namespace jobmill::pool
