// The parameters of `schedules.set`, which are also what the store keeps of a user's schedule.
#pragma once

#include "protocol/json_text.hpp"
#include "schedules/scheduler.hpp"

namespace jobmill::api {

// Throws Error.
schedules::Schedule read_schedule(protocol::JsonValue definition);

}  // namespace jobmill::api
