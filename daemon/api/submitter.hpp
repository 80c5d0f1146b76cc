// One call of `run` or `submit`: whether its job is there already, and what that waits for.
#pragma once

#include "api/finished_jobs.hpp"
#include "protocol/replies.hpp"
#include "protocol/requests.hpp"

namespace jobmill::api {

// The job that a call joins. One of the first four is set.
struct Joined {
  std::optional<engine::JobView> unaccepted;  // it can be put off only once it is accepted
  engine::Serial unread = 0;  // its arguments must be looked up first, to compare them
  std::optional<engine::JobView> job;
  std::shared_ptr<const engine::Record> record;
  protocol::Joining joining;
  engine::Receipt receipt = 0;  // if the call has put the job off

  bool is_final() const { return !unaccepted && unread == 0; }
};

// It lasts no longer than the parameters do. All its methods throw Error.
class Submitter {
 public:
  Submitter(Caller& caller, protocol::JsonValue params, bool detaches);

  std::string_view request_id() const { return request_.request_id; }

  // Whether an id that the call gives to a job or waits for may be a finished job's.
  bool needs_store() const;
  Question question() const;
  bool debounces() const { return request_.options.debounce.has_value(); }

  // Gives nothing if it has made a job, whose client will then answer the call. `finished` is null
  // if the store was not needed.
  std::optional<Joined> submit(const engine::CallTag& tag, const FinishedJobs* finished);

 private:
  engine::UserId user() const { return caller_.identity().user(); }
  engine::Tenure tenure() const;
  std::vector<std::string_view> other_ids() const;
  const engine::Prerequisite* other_finished(std::string_view id) const;
  std::optional<std::string_view> args_of(engine::JobView job) const;
  bool is_in_doubt(std::string_view id) const;
  void check_permitted(const Gate& gate, const engine::Options& options) const;
  void require_unused(std::string_view id) const;
  void check_callback_ids() const;
  void require_same(bool is_durable, std::string_view task, std::string_view args,
                    const engine::Options& options) const;
  std::optional<Joined> join_by_id() const;
  Joined join(engine::JobView job) const;
  std::optional<Joined> put_off(engine::JobView job);
  engine::Prerequisite prerequisite(const std::string& id) const;

  Caller& caller_;
  engine::Engine& engine_;
  const bool detaches_;
  protocol::JobRequest request_;
  bool durable_ = false;
  const FinishedJobs* finished_ = nullptr;
};

}  // namespace jobmill::api
