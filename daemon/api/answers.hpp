// Ways to answer with a job that several methods share.
#pragma once

#include "api/call.hpp"

namespace jobmill::api {

Routine<> answer_once_accepted(Call& call, engine::JobView job,
                               std::optional<protocol::Joining> joining);
// Gives the job's record, once the change is on disk. It lacks what only the store has.
Routine<engine::Record> await_amendment(Call& call, engine::Amended amended);

Routine<> answer_from_store(Call& call, engine::UserId user, std::string request_id);

// Sends a job's stored output a step at a time, so that a slow reader costs no memory.
enum class ReplayEnd { kNow, kWithJob, kWithOutcome };
Routine<> replay(Call& call, engine::Record job, std::uint64_t after_seq, ReplayEnd end);

}  // namespace jobmill::api
