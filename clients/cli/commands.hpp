// The commands. Each declares its options, does its work and returns the exit code.
#pragma once

#include "cli/command_line.hpp"

namespace jobmill::cli {

// Runs the command that the words name, and turns any error into a message and an exit code.
int dispatch(Words words);

int run_command(CommandLine& line);
int submit_command(CommandLine& line);
int map_command(CommandLine& line);
int exec_command(CommandLine& line);

int wait_command(CommandLine& line);
int get_command(CommandLine& line);
int logs_command(CommandLine& line);
int cancel_command(CommandLine& line);
int retry_command(CommandLine& line);
int update_command(CommandLine& line);
int delete_command(CommandLine& line);
int list_command(CommandLine& line);
int watch_command(CommandLine& line);

int job_command(CommandLine& line);
int tasks_command(CommandLine& line);
int stats_command(CommandLine& line);
int top_command(CommandLine& line);
int schedules_command(CommandLine& line);
int tokens_command(CommandLine& line);
int web_command(CommandLine& line);
int pool_command(CommandLine& line);
int pause_command(CommandLine& line);
int resume_command(CommandLine& line);
int reload_command(CommandLine& line);
int backup_command(CommandLine& line);
int restart_command(CommandLine& line);

int new_command(CommandLine& line);
int try_command(CommandLine& line);

}  // namespace jobmill::cli
