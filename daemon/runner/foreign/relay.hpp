// Turns what an interpreter says about a job into frames for the daemon, and the daemon's orders
// and answers into messages.
#pragma once

#include "foreign/scheduler.hpp"
#include "runner/outbox.hpp"

namespace jobmill::foreign {

class Relay final : private Scheduler::Listener {
 public:
  Relay(link::Table& table, runner::Outbox& outbox, const pool::Settings& settings,
        const pool::Machine& machine, Catalogue catalogue, Staff& staff)
      : table_(table),
        outbox_(outbox),
        scheduler_(settings, machine, std::move(catalogue), staff, *this) {}

  Scheduler& scheduler() { return scheduler_; }
  Jobs& jobs() { return jobs_; }
  std::uint64_t credit() const { return taken_ + scheduler_.lookahead(); }

  // From the daemon.
  void on_job(link::Frame& frame) { scheduler_.submit(jobs_.add(table_, frame)); }
  void on_wake(std::uint32_t slot, Instant now);
  void on_answer(std::uint32_t slot, abi::Reply reply, std::string_view text);
  void on_purge();

  // Throws link::Corrupt.
  void on_message(Interpreter& from, const Message& message, Instant now);

 private:
  bool begin(Job& job, Instant now) override;
  void drop(Job& job);
  void end(Job& job, const Message& message, Instant now);
  void pass_output(Job& job, std::string_view json);
  void cancel(Job& job, Instant now);
  void ask(Job& job, const Message& message);
  void pursue_questions(Job& job);
  void answer_first(Job& job, abi::Reply reply, std::string_view text);

  link::Table& table_;
  runner::Outbox& outbox_;
  Jobs jobs_;
  Scheduler scheduler_;
  std::uint64_t taken_ = 0;  // jobs started or dropped
};

}  // namespace jobmill::foreign
