// Logs failed attempts, at a limited rate for each task.
#pragma once

#include <map>

#include "io/log.hpp"
#include "jobs/request_queue.hpp"
#include "settings/settings.hpp"

namespace jobmill::server {

class FailureLog {
 public:
  explicit FailureLog(const settings::Settings& settings) : settings_(settings) {}

  void write(const jobs::Job& job, const jobs::Failure& failure);

 private:
  settings::Environment environment_of(const jobs::Job& job) const;

  const settings::Settings& settings_;
  std::map<const jobs::Task*, log::Throttle> throttles_;
};

}  // namespace jobmill::server
