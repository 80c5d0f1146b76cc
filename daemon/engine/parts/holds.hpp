// Why a queued job is kept back when its turn comes, and where it then waits.
#pragma once

#include "parts/parts.hpp"

namespace jobmill::engine {

// Null for a job that may be sent.
JobQueue* holder_of(const Parts& parts, Job& job);
// It gives up its cargo, and its share of resources.
void keep_back(Parts& parts, Job& job, JobQueue& holder);

bool must_await_restart(const Parts& parts, Job& job);
// The jobs that would leave more results behind wait for those that take them up.
bool must_defer(const Parts& parts, const User& user);

}  // namespace jobmill::engine
