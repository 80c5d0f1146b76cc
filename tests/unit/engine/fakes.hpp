// The engine's world, made of plain data.
#pragma once

#include <gtest/gtest.h>

#include <set>

#include "engine/engine.hpp"

namespace jobmill::engine {

class FakeRunner final : public Executor {
 public:
  struct Attempt {
    Serial serial = 0;
    bool awaits_go = false;
    bool recalled = false;
    std::optional<Instant> started;
    bool runs_code = false;
    Orders orders;
  };

  bool has_credit() const override { return attempts.size() < window; }
  std::optional<Failure> send(const Job& job, bool /*announces_start*/) override {
    EXPECT_TRUE(attempts.emplace(job.slot, Attempt{job.serial, job.awaits_go}).second)
        << "a slot was used twice";
    order_of_sending.push_back(job.request_id());
    return std::nullopt;
  }
  bool recall(std::uint32_t slot) override {
    return attempts.at(slot).recalled = !attempts.at(slot).started;
  }
  std::optional<Instant> started_at(std::uint32_t slot) override {
    return attempts.at(slot).started;
  }
  void order(std::uint32_t slot, Orders orders, bool /*wakes*/) override {
    attempts.at(slot).orders = orders;
  }
  void send_input(std::uint32_t /*slot*/, const Input& /*input*/) override {}
  void abandon(std::uint32_t /*slot*/) override { has_stuck_job = true; }

  std::size_t window = 4;
  std::map<std::uint32_t, Attempt> attempts;
  std::vector<std::string> order_of_sending;
  bool has_stuck_job = false;
};

// Hears nothing; a test overrides what it cares about.
class QuietWorld : public Observer, public Client {
 public:
  virtual ~QuietWorld() = default;

  void on_state(const Job&) override {}
  void on_outcome(const Job&, const Outcome&) override {}
  void on_refused(const Job&, const Error&) override {}
  void on_output_stored(const Job&) override {}
  void on_attempt_failed(const Job&, const Failure&) override {}
  void on_input_taken(const Job&, std::uint64_t) override {}
  std::string callback_args(std::string_view given, const Record&) override {
    return std::string(given);
  }
  void on_detached(const Job&) override {}
  void on_output(const Job&, std::uint64_t, std::string_view) override {}
  void on_progress(const Job&, const Progress&) override {}
};

}  // namespace jobmill::engine
