// The flags for job options, which run, submit, map and exec share.
#pragma once

#include "cli/command_line.hpp"
#include "cli/job_folder.hpp"
#include "cli/object_text.hpp"

namespace jobmill::cli {

class JobOptions {
 public:
  enum class Scope { kOneJob, kManyJobs };

  JobOptions(CommandLine& line, Scope scope);

  // The parameters of `submit`, less the arguments.
  ObjectText for_submit(Session& session, const std::string& task) const;

  // The same for `run`, which is durable where a flag needs that.
  ObjectText for_run(Session& session, const std::string& task) const;

  // Adds --durable, for commands that can make attached jobs.
  void offer_durable(CommandLine& line);
  bool durable() const;
  bool has_tag() const { return static_cast<bool>(options_["tag"]); }

 private:
  void add_start_flags(CommandLine& line);
  void add_attempt_flags(CommandLine& line);
  void add_duration_flag(CommandLine& line, const char* name, const char* key, const char* help);
  void add_callback_flag(CommandLine& line, const char* name, const char* key, const char* help);
  CommandLine::Setter text_setter(const char* key);

  JobFolder folder_;
  ObjectText options_;
  ObjectText callbacks_;
  bool durable_ = false;
};

}  // namespace jobmill::cli
