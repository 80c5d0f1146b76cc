// The claims of one pool, and all that it has learnt from them. No threads and no clocks:
// measurements are passed in. Not thread-safe.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "pool/appetite.hpp"
#include "pool/board.hpp"
#include "pool/claim.hpp"
#include "pool/profile.hpp"
#include "pool/report.hpp"
#include "pool/rhythm.hpp"
#include "pool/throttle.hpp"

namespace jobmill::pool {

struct Kind {
  Profile profile;
  Rhythm rhythm;
  Appetite appetite;
  Throttle throttle;
  double faults = 0;  // of pages, in one job
  double cores = 0;   // that a job uses on average, to be shown

  std::uint32_t claims = 0;
  std::uint32_t heavy_claims = 0;  // all but the light ones
  std::uint32_t hogs = 0;
  std::uint32_t declaring_claims = 0;  // of memory
  std::int64_t declared_memory = 0;
  Amounts promised{};
  Instant next_start;  // by its rhythm
  Instant last_end;

  // Since the last review.
  std::uint32_t seen_blocked = 0;
  std::uint32_t seen_locked = 0;

  Instant waited_at;  // when a review last found work of it waiting
  bool is_active = false;

  // A kind whose job has outstayed a batch is not trusted meanwhile.
  bool is_light() const { return profile.is_light() && heavy_claims == 0; }
};

// How a worker's turn went.
struct Ending {
  // Of its thread, where that was measured.
  struct Usage {
    Duration cpu{};
    bool has_slept = false;
    std::int64_t faults = 0;
    std::optional<Duration> waited;  // for a core
  };

  Instant now;
  Duration length{};
  std::int64_t pieces = 1;
  bool has_failed = false;
  bool has_delegated = false;
  bool is_void = false;  // it turned out that there was nothing to do
  std::optional<Usage> usage;
};

// What the monitor found of the runner as a whole.
struct Reading {
  Amounts used{};  // by its own process, less the pool's threads
  std::int64_t workers = 0;
  double runnable = 0;  // threads and programs of its jobs
  double breadth = 1;   // how many of them for each runnable job
};

class Books {
 public:
  // It posts users' standings on the row as they change.
  Books(Row& row, std::uint32_t cores) : row_(row), cores_(cores) {}

  Kind& kind(std::uint32_t number) {
    if (number >= kinds_.size()) add_kinds_up_to(number);
    return *kinds_[number];
  }
  std::uint32_t kind_count() const { return kinds_.size(); }

  std::uint32_t cores() const { return cores_; }
  void set_cores(std::uint32_t cores) { cores_ = cores; }

  const Use& use() const { return use_; }
  std::uint32_t light_claims() const { return light_claims_; }
  std::uint32_t heavy_claims() const { return heavy_claims_; }
  std::uint32_t lacking() const { return lacking_; }

  Standing standing_of(std::uint32_t seat) const;
  std::uint32_t claims_of(std::uint32_t seat) const { return seats_[seat].claims; }
  Instant last_turn_of(std::uint32_t seat) const { return seats_[seat].last_turn; }

  // What the work would claim.
  Load predict(const Work& work);
  Amounts predict_amounts(const Work& work);

  Claim open(Line& line, const Work& work, Ground ground, Instant now);
  void close(const Claim& claim, const Ending& ending);

  // Changes a claim that is in the books.
  template <typename Change>
  void amend(Claim& claim, Change change) {
    remove(claim);
    change(claim);
    add(claim);
  }
  void add(const Claim& claim) { count(claim, 1); }
  void remove(const Claim& claim) { count(claim, -1); }

  // For a light claim that has lasted too long to be so.
  void distrust(Claim& claim, Instant now);

  // Replaces a prediction with what was seen. True if that frees a core, or soon may.
  bool correct(Claim& claim, const Sight& sight, Instant now);

  // A look at random, which may so stand for other jobs of the kind.
  void learn_from_sample(std::uint32_t kind, Activity activity);

  // After a round of looks, with all the claims that are not light. `runnable_in_all` covers the
  // other pools too.
  void review(std::span<Claim* const> claims, const Backlog& backlog, const Reading& reading,
              double runnable_in_all, Instant now);

 private:
  struct Seat {
    Priorities computing;
    Instant last_turn_at_machine;  // when it last started what others may have waited for
    std::uint32_t claims = 0;
    Instant last_turn;
  };

  void add_kinds_up_to(std::uint32_t number);
  void count(const Claim& claim, int change);
  void update_promise(Kind& kind);
  void activate(std::uint32_t kind, Instant now);
  void learn_whole_job(Kind& kind, const Claim& claim, const Ending& ending);
  Amounts grown_by_jobs(const Amounts& used, Instant now);
  void take_census(std::span<Claim* const> claims, const Amounts& used, Instant now);

  Row& row_;
  std::uint32_t cores_;
  std::vector<std::unique_ptr<Kind>> kinds_;
  std::vector<std::uint32_t> active_kinds_;  // that have had heavy work since the last review
  std::array<Seat, kSeats> seats_;
  Use use_;
  std::uint32_t light_claims_ = 0;
  std::uint32_t heavy_claims_ = 0;
  std::uint32_t lacking_ = 0;

  double share_of_core_ = 1;  // that a runnable job gets
  Amounts used_without_jobs_{};
  std::optional<Instant> seen_idle_at_ = Instant();  // empty while there have been jobs since
};

}  // namespace jobmill::pool
