// What executors report about their attempts, and about their own end. See ExecutorHandle.
#pragma once

#include "engine/run.hpp"
#include "flows/stalls.hpp"

namespace jobmill::engine {

class Reports {
 public:
  Reports(Parts& parts, Outcomes& outcomes, Waiting& waiting, Attempts& attempts, Stalls& stalls)
      : parts_(parts),
        outcomes_(outcomes),
        waiting_(waiting),
        attempts_(attempts),
        stalls_(stalls) {}

  void started(Station& station, std::uint32_t slot);
  void output(Station& station, std::uint32_t slot, std::string_view data);
  void progress(Station& station, std::uint32_t slot, Progress progress);
  void blocked(Station& station, std::uint32_t slot, bool holds_thread);
  void wants_input(Station& station, std::uint32_t slot);

  std::optional<RunId> run_in(Station& station, std::uint32_t slot);
  void succeeded(Station& station, std::uint32_t slot, std::string_view value);
  void failed(Station& station, std::uint32_t slot, Failure failure);
  void interrupted(Station& station, std::uint32_t slot, std::string_view cause);
  void host_lost(Station& station, std::uint32_t slot, Failure failure);

  void lost(Station& station, const Loss& loss);

 private:
  Job* running_job(Station& station, std::uint32_t slot);
  Job* end_attempt(Station& station, std::uint32_t slot, std::string_view hint = {});
  static std::unique_ptr<Verdict> take_verdict(Station& station, std::uint32_t slot);
  bool follow(Verdict& verdict, Job& job);
  void take_back_unrun(Job& job, const Attempt& attempt);
  void pardon_suspects(const Group& group);

  Parts& parts_;
  Outcomes& outcomes_;
  Waiting& waiting_;
  Attempts& attempts_;
  Stalls& stalls_;
};

}  // namespace jobmill::engine
