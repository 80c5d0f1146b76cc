// Logs failed attempts, at a limited rate for each task.
#pragma once

#include <map>

#include "engine/request_queue.hpp"
#include "io/log.hpp"
#include "settings/settings.hpp"

namespace jobmill::server {

class FailureLog {
 public:
  explicit FailureLog(const settings::Settings& settings) : settings_(settings) {}

  void write(const engine::Job& job, const engine::Failure& failure);

 private:
  settings::Environment environment_of(const engine::Job& job) const;

  const settings::Settings& settings_;
  std::map<const engine::Task*, log::Throttle> throttles_;
};

}  // namespace jobmill::server
