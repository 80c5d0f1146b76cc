// What the store knows of the ids that a `run` or `submit` names.
#pragma once

#include "api/events.hpp"

namespace jobmill::api {

struct FinishedJobs {
  std::shared_ptr<const engine::Record> own;  // with the call's own request_id
  std::map<std::string, engine::Prerequisite, std::less<>> others;

  // The arguments of the unfinished job that the call would join, if they are only on disk.
  engine::Serial joined = 0;
  std::string joined_args;
};

struct Question {
  std::string own_id;
  std::vector<std::string> other_ids;
  bool wants_values = false;
  engine::Serial joined = 0;
};

// It asks for every id, since a job that is in memory now may have finished by then. When the call
// goes on, each job that exists is in memory or in the answer. Throws Error.
Routine<FinishedJobs> look_up(Call& call, Question question);

}  // namespace jobmill::api
