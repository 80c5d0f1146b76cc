// The engine's world, made of plain data.
#pragma once

#include <gtest/gtest.h>

#include "engine/engine.hpp"

namespace jobmill::engine {

// An executor that does nothing until a test reports through its handle.
class FakeRunner : public Executor, public Controls {
 public:
  enum class Place { kHere, kRemote };

  struct Attempt {
    Serial serial = 0;
    std::string task;
    bool awaits_go = false;
    bool recalled = false;
    std::optional<Instant> started;
    bool runs_code = false;
    bool wants_input = false;
    Orders orders;
    std::string args;
    Duration excused{};
    bool announces_start = false;
    std::string shares;
    std::optional<int> spawns;  // by this run and those before its checkpoint
  };

  FakeRunner(Engine& engine, GroupHandle in_group, Role first_role, Place where = Place::kHere)
      : group(in_group), place(where), handle(engine.add_executor(*this, abilities(), group)) {
    set_role(first_role);
  }

  virtual ~FakeRunner() = default;

  void set_role(Role new_role) {
    role = new_role;
    handle.set_role(role);
  }

  void succeed(std::uint32_t slot, std::string_view value = "1") {
    attempts.erase(slot);
    handle.succeeded(slot, value);
  }

  void fail(std::uint32_t slot, Failure failure = {}) {
    attempts.erase(slot);
    handle.failed(slot, std::move(failure));
  }

  void drop(std::uint32_t slot) {
    attempts.erase(slot);
    handle.interrupted(slot, "dropped");
  }

  bool has_credit() const override { return attempts.size() < window; }

  std::optional<Failure> send(JobView job, const Sending& sending) override {
    if (std::exchange(rejects_next, false)) return Failure{Kind::kTooLarge, "too large", true};
    Attempt attempt{job.serial(), job.task().name, sending.awaits_go};
    attempt.args = job.args();
    attempt.shares = sending.shares;
    attempt.announces_start = sending.announces_start;
    EXPECT_TRUE(attempts.emplace(sending.slot, attempt).second) << "a slot was used twice";
    order_of_sending.push_back(job.request_id());
    return std::nullopt;
  }

  void order(std::uint32_t slot, Orders orders, bool /*wakes*/) override {
    attempts.at(slot).orders = orders;
  }

  bool recall(std::uint32_t slot) override {
    Attempt& attempt = attempts.at(slot);
    attempt.recalled = !attempt.started;
    return attempt.recalled;
  }

  std::optional<Instant> started_at(std::uint32_t slot) override {
    return hides_starts ? std::nullopt : attempts.at(slot).started;
  }

  void send_input(std::uint32_t slot, const Input& /*input*/) override {
    EXPECT_TRUE(attempts.at(slot).wants_input) << "input came that was not asked for";
    attempts.at(slot).wants_input = false;
  }

  void abandon(std::uint32_t /*slot*/) override { has_stuck_job = true; }

  Duration time_excused(std::uint32_t slot) override {
    ++excuses_asked;
    return attempts.at(slot).excused;
  }

  bool wants_other_lanes() const override { return is_throttled; }

  const GroupHandle group;
  const Place place;
  Role role = Role::kNone;
  std::size_t window = 4;
  bool rejects_next = false;
  bool hides_starts = false;
  bool is_throttled = false;

  std::map<std::uint32_t, Attempt> attempts;
  std::vector<std::string> order_of_sending;
  bool has_stuck_job = false;
  int excuses_asked = 0;
  ExecutorHandle handle;

 private:
  Abilities abilities() {
    if (place == Place::kRemote) return {.applies_limits = true, .most_for_lane = 8192};
    return {.controls = this, .can_be_blamed = true};
  }
};

// Permits every task but one.
class FakeAuthority final : public Authority {
 public:
  void permit(const Proposal& job, const TaskInfo* /*task*/) const override {
    if (job.task == forbidden) throw Error(Reason::kForbidden, "forbidden");
  }

  std::string forbidden;
};

// These two hear nothing. A test overrides what it cares about.
class QuietObserver : public Observer {
 public:
  virtual ~QuietObserver() = default;

  void on_state(JobView) override {}
  void on_outcome(JobView, const Outcome&) override {}
  void on_refused(JobView, const Error&) override {}
  void on_output_stored(JobView) override {}
  void on_stored(JobView, Receipt) override {}
  void on_input_taken(JobView, std::uint64_t) override {}
  void on_attempt_failed(JobView, const Failure&) override {}
  void on_rerun(JobView, const Failure&) override {}
  void on_commit_failed(const std::string&) override {}
};

class QuietClient : public Client {
 public:
  virtual ~QuietClient() = default;

  void on_parked(JobView, const Error&) override {}
  void on_refused(JobView, const Error&) override {}
  void on_detached(JobView) override {}
  void on_outcome(JobView, const Outcome&) override {}
  void on_output(JobView, std::uint64_t, std::string_view) override {}
  void on_progress(JobView, const Progress&) override {}
};

}  // namespace jobmill::engine
