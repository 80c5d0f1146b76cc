// Notices a task whose build crashes on every job. All runners of one build share it.
#pragma once

#include <cstdint>
#include <vector>

namespace jobmill::supervisor {

// Tasks go by their numbers in the plugin.
class TrackRecord {
 public:
  // A job has succeeded or thrown.
  void note_orderly_end(std::uint32_t task) { entry(task).has_ended_in_order = true; }

  // True if this is the crash from which only_crashes() reports the task.
  bool note_crash(std::uint32_t task) {
    ++entry(task).crashes;
    return only_crashes(task) == kEnoughCrashes;
  }

  // Zero unless several of its attempts have crashed, and none has ended in order.
  std::uint32_t only_crashes(std::uint32_t task) const {
    if (task >= tasks_.size() || tasks_[task].has_ended_in_order) return 0;
    return tasks_[task].crashes >= kEnoughCrashes ? tasks_[task].crashes : 0;
  }

 private:
  static constexpr std::uint32_t kEnoughCrashes = 3;

  struct Entry {
    std::uint32_t crashes = 0;
    bool has_ended_in_order = false;
  };

  Entry& entry(std::uint32_t task) {
    if (task >= tasks_.size()) tasks_.resize(task + 1);
    return tasks_[task];
  }

  std::vector<Entry> tasks_;
};

}  // namespace jobmill::supervisor
