#include "supervisor/kinds.hpp"

#include "base/error.hpp"
#include "base/exec_task.hpp"

namespace jobmill::supervisor {
namespace {

// Any further programs are learnt together, as the task `exec` itself.
constexpr std::size_t kMostPrograms = 1000;
constexpr std::size_t kLongestProgram = 255;

// Empty if the arguments name none, which the task itself will say.
std::string program_in(std::string_view text, protocol::JsonReader& json) {
  protocol::JsonValue args;
  try {
    args = json.read_padded(text);
  } catch (const Error&) {
    return {};  // a callback's may nest deeper than a call's
  }
  std::optional<protocol::JsonValue> first;
  if (!args.is_object()) return {};
  args.for_each_member([&first](std::string_view name, const protocol::JsonValue& argv) {
    if (name != "argv" || !argv.is_array()) return;
    argv.for_each_element([&first](const protocol::JsonValue& word) {
      if (!first) first = word;
    });
  });
  return first ? first->string_or_empty() : "";
}

}  // namespace

std::uint32_t Kinds::of_command(engine::JobView job, protocol::JsonReader& json) {
  Name name{job.task().name, ""};
  const bool is_exec = name.task == kExecTask;
  if (is_exec) name.program = program_in(job.args(), json);
  if (const auto known = commands_.find(name); known != commands_.end()) return known->second;
  if (is_exec) {
    const bool has_place = programs_ < kMostPrograms && name.program.size() <= kLongestProgram;
    if (name.program.empty() || !has_place) return job.task().entry;
    ++programs_;
  }
  names_.push_back(name);
  return commands_[name] = names_.size() - 1;
}

}  // namespace jobmill::supervisor
