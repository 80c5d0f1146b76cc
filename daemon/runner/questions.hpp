// What one run asks of the daemon. A question waits for its answer. Most spawns do not, since a
// round trip would take far longer than a child does.
#pragma once

#include <mutex>

#include "base/fingerprint.hpp"
#include "runner/waiting_room.hpp"

namespace jobmill::runner {

struct Workshop;

class Questions {
 public:
  using Answer = WaitingRoom::Answer;

  Answer ask(Workshop& workshop, std::uint32_t slot, abi::Question question,
             std::string_view params);
  Answer spawn(Workshop& workshop, std::uint32_t slot, std::string_view task, std::string_view args,
               std::string_view options);

 private:
  static Answer exchange(Workshop& workshop, std::uint32_t slot, abi::Question question,
                         std::string_view params);

  std::mutex mutex_;           // for a task with threads of its own; it guards the rest
  Fingerprint last_kind_ = 0;  // the task and options of the last child that was answered for
  std::size_t unanswered_bytes_ = 0;
};

}  // namespace jobmill::runner
