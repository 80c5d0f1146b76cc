// Logs failed attempts, at a limited rate for each task.
#pragma once

#include <map>

#include "engine/job_view.hpp"
#include "io/log.hpp"
#include "settings/settings.hpp"

namespace jobmill::api {

class FailureLog {
 public:
  explicit FailureLog(const settings::Settings& settings) : settings_(settings) {}

  void write(engine::JobView job, const engine::Failure& failure);
  void write_rerun(engine::JobView job, const engine::Failure& cause);

 private:
  settings::Environment environment_of(engine::JobView job) const;

  const settings::Settings& settings_;
  std::map<const engine::TaskInfo*, log::Throttle> throttles_;
  log::Throttle reruns_;  // apart, so that bystanders do not crowd out the culprit
};

}  // namespace jobmill::api
