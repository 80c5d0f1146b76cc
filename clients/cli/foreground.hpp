// One job in the foreground: its output as it comes, and Ctrl-C to cancel it.
#pragma once

#include "cli/job_display.hpp"

namespace jobmill::cli {

struct ForegroundJob {
  ObjectText params;  // of `run`
  Format format = Format::kPlain;
  bool forward_stdin = false;
};

struct ForegroundEnd {
  Reply outcome;
  bool had_output = false;
};

// After an interrupt it waits for the job to end, then ends the program.
ForegroundEnd run_in_foreground(Session& session, ForegroundJob job);

// Stores the job and prints its request_id.
int submit_and_print(Session& session, const ObjectText& params, bool json);

}  // namespace jobmill::cli
