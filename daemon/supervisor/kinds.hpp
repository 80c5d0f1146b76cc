// The kinds of work by which one runner's pool learns. A plugin's task is one, and so is each
// command, and each program that `exec` runs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/job_view.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::supervisor {

class Kinds {
 public:
  struct Name {
    std::string task;
    std::string program;  // only under exec

    auto operator<=>(const Name&) const = default;
  };

  // The plugin's tasks come first, each with its number there.
  void add_task(const std::string& name) { names_.push_back({name, ""}); }

  std::uint32_t of(engine::JobView job, protocol::JsonReader& json) {
    return job.task().policy.is_command ? of_command(job, json) : job.task().entry;
  }

  // Null for a number that it never gave.
  const Name* name_of(std::uint32_t kind) const {
    return kind < names_.size() ? &names_[kind] : nullptr;
  }

 private:
  std::uint32_t of_command(engine::JobView job, protocol::JsonReader& json);

  std::vector<Name> names_;
  std::map<Name, std::uint32_t> commands_;
  std::size_t programs_ = 0;
};

}  // namespace jobmill::supervisor
