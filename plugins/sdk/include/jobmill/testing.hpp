// Runs a task in a unit test, with no daemon. Link the plugin's sources into the test program.
#pragma once

#include <climits>
#include <filesystem>
#include <jobmill/local_job.hpp>
#include <jobmill/task.hpp>

namespace jobmill::testing {

struct Options {
  nlohmann::json settings = nlohmann::json::object();  // for JOBMILL_PLUGIN
  nlohmann::json prerequisites = nlohmann::json::array();
  std::string cwd = std::filesystem::current_path();
  int cancel_after_steps = INT_MAX;
  std::map<std::string, std::string> resources{};  // as Task::resources() gives them
  nlohmann::json checkpoint{};                     // as if an earlier run had left it
};

struct Child {
  std::string task;
  nlohmann::json args;
  nlohmann::json options;
  nlohmann::json outcome;  // null if it did not run
};

struct Run {
  bool succeeded = false;
  nlohmann::json value;
  std::string error;
  bool permanent = false;
  std::chrono::duration<double> retry_after{};  // from RetryAfter
  int steps = 0;
  std::vector<nlohmann::json> output;
  std::vector<double> progress;
  std::vector<std::string> log;
  std::chrono::duration<double> slept{};  // asked for through resume_after(), and not waited for
  std::vector<Child> children;
  nlohmann::json checkpoint;  // the last
};

namespace detail {

class Recorder final : public LocalJob {
 public:
  Recorder(Run& run, int cancel_after_steps) : run_(run), last_step_(cancel_after_steps) {}

 private:
  void on_output(std::string_view json) override {
    run_.output.push_back(nlohmann::json::parse(json));
  }
  void on_progress(double fraction, std::string_view /*note*/) override {
    run_.progress.push_back(fraction);
  }
  void on_log(std::string_view message) override { run_.log.emplace_back(message); }
  void on_resume_after(double seconds) override {
    run_.slept += std::chrono::duration<double>(seconds);
  }
  bool cancelled() const override { return steps >= last_step_; }

  Run& run_;
  int last_step_;
};

}  // namespace detail

inline Run run(std::string_view task_name, const nlohmann::json& args = nlohmann::json::object(),
               const Options& options = {}) {
  const auto& tasks = jobmill::detail::registry().tasks;
  const auto task = std::ranges::find(tasks, task_name, &abi::Task::name);
  if (task == tasks.end()) throw std::invalid_argument("no task named " + std::string(task_name));

  Run result;
  if (const char* error = jobmill::detail::start_plugin(abi::text(options.settings.dump()))) {
    result.error = error;
    return result;
  }
  detail::Recorder job(result, options.cancel_after_steps);
  job.cwd = options.cwd;
  job.prerequisites = options.prerequisites.dump();
  for (const auto& [name, share] : options.resources) {
    job.shares.append(name).append("=").append(share).append("\n");
  }
  job.tasks = tasks;
  job.family.checkpoint = options.checkpoint.dump();
  result.succeeded = job.run(*task, dump_exact(args));
  jobmill::detail::stop_plugin();
  result.value = nlohmann::json::parse(job.value);
  result.error = job.error;
  result.permanent = job.permanent;
  result.retry_after = std::chrono::duration<double>(job.retry_after);
  result.steps = job.steps;
  result.checkpoint = nlohmann::json::parse(job.family.checkpoint);
  for (const LocalFamily::Child& child : job.family.children) {
    using nlohmann::json;
    result.children.push_back({child.task, json::parse(child.args), json::parse(child.options),
                               child.outcome.empty() ? json() : json::parse(child.outcome)});
  }
  return result;
}

}  // namespace jobmill::testing
