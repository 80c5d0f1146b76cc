// The flags for job options, which run, submit, map and exec share.
#pragma once

#include "base/job_options.hpp"
#include "cli/command_line.hpp"
#include "cli/job_folder.hpp"
#include "cli/object_text.hpp"

namespace jobmill::cli {

class JobOptions {
 public:
  enum class Scope { kOneJob, kManyJobs, kSchedule, kChild };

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
  struct Flag;

  static bool is_offered(const JobOption& option, Scope scope);
  template <typename Form>
  void add(CommandLine& line, const Flag& flag, Form form);
  void add(CommandLine& line, const Flag& flag, form::Switch form);
  void add(CommandLine& line, const Flag& flag, form::Choice form);
  void add(CommandLine& line, const Flag& flag, form::Folder form);
  void add(CommandLine& line, const Flag& flag, form::Ids form);
  void add(CommandLine& line, const Flag& flag, form::Amounts form);
  void add(CommandLine& line, const Flag& flag, form::Callback form);

  JobFolder folder_;
  ObjectText options_;
  ObjectText callbacks_;
  bool durable_ = false;
};

}  // namespace jobmill::cli
