// The methods of the socket. Each answers its call exactly once, now or later, or throws Error.
#pragma once

#include "protocol/params.hpp"
#include "server/events.hpp"

namespace jobmill::server {

void call_method(Session& session, const engine::CallTag& call, std::string_view method,
                 protocol::JsonValue params);

// The caller's request_id, to repeat in a refusal.
std::string_view request_id_in(protocol::JsonValue params);

// submit.cpp. `detaches` is the difference between `submit` and `run`.
void submit_job(Session& session, const engine::CallTag& call, protocol::JsonValue params,
                bool detaches);
void answer_once_accepted(Session& session, engine::Job& job, const Reply& reply,
                          const std::optional<protocol::Joining>& joining);
engine::Task& granted_task(const Session& session, std::string_view name,
                           bool may_be_missing = false);

using Method = void(Session&, protocol::Params&, const Reply&);

// one_job.cpp
Method get_job, wait_for_job, cancel_job, retry_job, replay_logs, give_input;
void answer_from_store(const Reply& reply, engine::UserId user, const std::string& id);
Instant deadline_in(Session& session, protocol::Params& params);
Error unknown_job(std::string_view request_id);

// replay.cpp
enum class ReplayEnd { kNow, kWithJob, kWithOutcome };
void replay(const Reply& reply, const engine::Record& job, std::uint64_t after_seq, ReplayEnd end);
void replay_to_outcome(Session& session, engine::Job& job, const Reply& reply);

// many_jobs.cpp
Method list_jobs, watch_jobs, wait_for_jobs, cancel_jobs;

// retry.cpp
Method retry_jobs;
void retry_record(const Reply& reply, const engine::Record& record);

// A filter that an ordinary user cannot widen beyond their own jobs.
engine::Filter filter_in(const Session& session, protocol::Params& params, bool may_be_empty);

// control.cpp
Method list_tasks, pause_tasks, resume_tasks, configure, add_workers, dismiss_workers, reload,
    list_schedules, run_schedule;
void require_operator(const Session& session);

// stats.cpp
Method show_stats;

}  // namespace jobmill::server
