// How long a running job has waited through the pool's fault, which its timeout does not count.
#pragma once

#include <sys/types.h>

#include "link/table.hpp"

namespace jobmill::supervisor {

// Waits for a core count only if our own jobs have outnumbered the cores since it started.
Duration time_lost_by(const link::Slot& slot, pid_t runner, Instant crowded_at, Instant now);

}  // namespace jobmill::supervisor
