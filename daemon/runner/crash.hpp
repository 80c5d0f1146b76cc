// Leaves a note for the daemon when the process dies by a fault or by exit(): whose job it was,
// and a backtrace.
#pragma once

#include <cstdint>

#include "link/table.hpp"

namespace jobmill::runner {

void catch_crashes(link::CrashNote& note);

// A stack for the handler, without which a thread's stack overflow could not be reported.
void add_signal_stack();
void remove_signal_stack();

// The slot plus one of the job whose code this thread is running, or zero.
inline thread_local std::uint32_t current_job = 0;

}  // namespace jobmill::runner
