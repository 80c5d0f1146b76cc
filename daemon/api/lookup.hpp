// From the parameters of a call to the jobs that it means, and that its caller may see.
#pragma once

#include "api/waits.hpp"
#include "protocol/params.hpp"

namespace jobmill::api {

// Exactly one of the two is set.
struct Found {
  std::optional<engine::JobView> job;
  std::optional<engine::Record> record;
};

// These two finish the parameters.
Routine<Found> find_job(Call& call, protocol::Params& params);
engine::Filter filter_in(const Call& call, protocol::Params& params, bool may_be_empty);

Instant deadline_in(const Call& call, protocol::Params& params);
Error unknown_job(std::string_view request_id);

}  // namespace jobmill::api
