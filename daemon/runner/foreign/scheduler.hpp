// The pool of a plugin in another language. It applies the same rule as any pool, through the same
// books and board, but its workers are the threads and loops of interpreters. So one thread drives
// it, and a job that waits there holds no thread here.
#pragma once

#include "foreign/lookout.hpp"
#include "foreign/staff.hpp"
#include "pool/admission.hpp"
#include "pool/lookahead.hpp"
#include "pool/standstill.hpp"
#include "pool/supply_meter.hpp"

namespace jobmill::foreign {

class Scheduler final : private pool::Places {
 public:
  class Listener {
   public:
    // False if the job has been recalled, and is now gone.
    virtual bool begin(Job& job, Instant now) = 0;

   protected:
    ~Listener() = default;
  };

  // What a thread says of its batch.
  struct Account {
    std::uint64_t jobs = 0;
    Duration wall{};
    Duration cpu{};
    bool has_slept = false;
    std::int64_t faults = 0;
  };

  Scheduler(const pool::Settings& settings, const pool::Machine& machine, Catalogue catalogue,
            Staff& staff, Listener& listener);

  const Catalogue& catalogue() const { return catalogue_; }
  void configure(const pool::Settings& settings);

  void submit(Job& job);
  std::vector<pool::Work*> withdraw_recalled();

  // Starts all that may start.
  void dispatch(Instant now);
  void send_after_go(Job& job, Instant now);

  // A job leaves its stint by one of these. On the loop, that ends the stint.
  void note_end(Job& job, bool has_failed, Instant now);
  void take_back(Job& job, Instant now);
  void note_idle(Stint& stint, const Account& account, Instant now);

  // Its output has nowhere to go, so another job may have its place.
  void set_excused(Stint& stint, bool is_excused);

  // Call it by the time that next_look() gives.
  std::optional<Impasse> look(Duration kill_grace, Instant now);
  Instant next_look() const { return next_look_; }
  void look_soon(Instant now);

  std::size_t lookahead() const;
  bool is_idle() const { return stints_.empty(); }
  bool is_held() const { return is_held_; }
  bool is_stalled() const { return is_stalled_; }
  pool::Report report(Instant now);
  std::vector<pool::KindReport> report_kinds(Instant now);

 private:
  pool::Verdict judge(const pool::Line& line, bool is_newcomer) override;

  bool is_classic() const { return settings_.grow_when == pool::GrowWhen::kBusy; }
  std::uint32_t busy() const { return on_threads_ + on_loops_; }
  std::uint32_t& busy(Way way) { return way == Way::kLoop ? on_loops_ : on_threads_; }
  bool is_at_ceiling(Way way, std::uint32_t spare);
  pool::Crew crew();
  Demand demand_of(const pool::Line& line);
  pool::Opening find_opening();
  std::size_t batch_size(const pool::Line& line, Way way);
  void start(pool::Line& line, pool::Ground ground);
  void leave(Job& job);
  void close(Stint& stint, const pool::Ending& ending);

  std::vector<Stint*> choose_looks();
  void sample(pool::Observation& seen);
  void review(const pool::Observation& seen);
  void note_lack_of_places();
  std::optional<Impasse> watch_stints(Duration kill_grace, Instant& next);

  const Catalogue catalogue_;
  Staff& staff_;
  Listener& listener_;
  pool::Settings settings_;  // with the ceiling for threads and coroutines together
  std::uint32_t thread_ceiling_ = 0;
  pool::SupplyMeter supply_meter_;
  pool::Backlog backlog_;
  pool::Admission admission_;
  pool::Books& books_ = admission_.books();
  Lookout lookout_;
  pool::Lookahead ahead_;
  pool::Standstill standstill_;
  pool::Memory memory_;

  Instant now_;  // of the call in progress
  std::vector<std::unique_ptr<Stint>> stints_;
  std::vector<pool::Entry> taken_;
  std::uint32_t on_threads_ = 0;  // less the excused
  std::uint32_t on_loops_ = 0;
  std::size_t next_sampled_ = 0;
  std::uint64_t completed_ = 0;
  bool has_had_claims_ = false;
  Instant looked_at_;
  Instant next_look_;
  bool is_held_ = false;
  bool is_stalled_ = false;
};

}  // namespace jobmill::foreign
