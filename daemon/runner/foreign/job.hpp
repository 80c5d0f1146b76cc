// A job inside the runner, and a stint: the jobs that one thread or the loop was given at once.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "foreign/messages.hpp"
#include "pool/claim.hpp"
#include "runner/order.hpp"
#include "runner/wait_clock.hpp"

namespace jobmill::foreign {

class Interpreter;
struct Stint;

class Job final : public pool::Work {
 public:
  struct Question {
    std::optional<abi::Question> question;  // empty for room
    std::string params;
  };

  // It takes the place of the slot's last job, whose memory it keeps if that is little.
  void renew(link::Table& table, link::Frame& frame);
  void run() noexcept override {}  // an interpreter does
  pool::Needs needs() const override { return needs_; }

  // Unlike the slot's number, it is never used again, so a late message cannot reach another job.
  std::int64_t number() const { return std::int64_t{fields.ticket} << kSlotBits | slot_number; }
  static std::uint32_t slot_in(std::int64_t number) { return number & ((1 << kSlotBits) - 1); }

  bool ordered(std::uint32_t orders) const { return (slot->orders.load() & orders) != 0; }
  bool has_timeout() const { return timeout != Duration::zero(); }
  runner::WaitClock wait_clock() const { return {slot->waits, timeout}; }

  // A batch's jobs count as started before they have, so a crash would interrupt them all.
  bool may_be_batched() const { return fields.awaits_go == 0 && !runs_once && needs_.empty(); }

  bool is_present = false;
  std::uint32_t slot_number = 0;
  link::Slot* slot = nullptr;
  link::JobFields fields{};
  Duration timeout{};
  bool runs_once = false;
  std::string line;  // as the interpreter gets it

  Stint* stint = nullptr;
  std::uint64_t place_in_backlog = 0;
  std::optional<Instant> cancelled_at;  // when its interpreter was told
  std::vector<Question> questions;      // the first is being answered
  std::optional<Failure> failure;       // that the runner has found, and which wins

 private:
  static constexpr int kSlotBits = 24;

  pool::Needs needs_;
};

struct Stint {
  pool::Claim claim;
  Interpreter* home = nullptr;
  ThreadNumber thread = kMainThread;
  Way way = Way::kThread;
  std::vector<Job*> jobs;  // some may have left it
  std::size_t unfinished = 0;
  std::size_t index = 0;  // among the running stints

  std::uint64_t sending = 0;  // its number for the pulse; zero while it waits for its go
  Instant sent_at;
  Duration expected{};
  Duration shortest_timeout = Duration::max();
  bool is_recalled = false;
  bool is_excused = false;  // its output has nowhere to go, and its claim is out of the books
  bool has_failure = false;
  bool has_cancelled_job = false;

  // From looks at its thread.
  std::optional<Duration> cpu_seen;
  Instant cpu_seen_at;
  bool cpu_has_risen = true;
  Duration stalled_before{};  // its loop's total as it began
  Duration held_loop{};       // how much of the loop's stalls was its own doing

  // Tells the interpreter.
  void cancel(Job& job, Instant now);

  template <typename Visit>
  void for_each_job(Visit visit) const {
    for (Job* const job : jobs) {
      if (job->stint == this) visit(*job);
    }
  }
};

// By slot.
class Jobs {
 public:
  Job& add(link::Table& table, link::Frame& frame);
  Job* in_slot(std::uint32_t slot);
  Job* numbered(std::int64_t number);
  void remove(Job& job);

  std::size_t count() const { return count_; }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const Job& job : jobs_) {
      if (job.is_present) visit(job);
    }
  }

  // Gives their memory back. There may be none.
  void clear() { jobs_ = std::deque<Job>(); }

 private:
  std::deque<Job> jobs_;
  std::size_t count_ = 0;
};

}  // namespace jobmill::foreign
