// What the end of a runner's process says about its jobs.
#pragma once

#include "engine/handles.hpp"
#include "link/table.hpp"
#include "supervisor/image.hpp"

namespace jobmill::supervisor {

// `cause` is the daemon's own reason for ending it, or empty.
engine::Loss describe_death(int wait_status, const link::CrashNote& note, const std::string& cause,
                            const Image& image);

}  // namespace jobmill::supervisor
