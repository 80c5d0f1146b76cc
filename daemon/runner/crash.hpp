// Leaves a note for the daemon when the process dies by a fault or by exit(): whose job it was,
// and a backtrace.
#pragma once

#include <cstdint>
#include <string>

#include "link/table.hpp"

namespace jobmill::runner {

// `then` is called once the note is written, inside the signal handler. For exit() it gets 0.
void catch_crashes(link::CrashNote& note, void (*then)(int signal) = nullptr);

// The name that the plugin is about to be opened by, so that its frames can be told and named.
void note_plugin(const std::string& path);

// A stack for the handler, without which a thread's stack overflow could not be reported.
void add_signal_stack();
void remove_signal_stack();

// The slot plus one of the job whose code this thread is running, or zero.
inline thread_local std::uint32_t current_job = 0;

}  // namespace jobmill::runner
