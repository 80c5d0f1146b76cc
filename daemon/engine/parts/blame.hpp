// Finds the job that kills its runner, its host or the daemon. Jobs that were there gather
// suspicion, and a suspect runs alone, so that the next death has only one explanation.
#pragma once

#include "engine/handles.hpp"
#include "parts/job.hpp"

namespace jobmill::engine {

class Blame {
 public:
  // ---- A runner has died.
  struct Scene {
    bool is_deliberate = false;
    bool culprit_is_known = false;
    bool had_one_job = false;
  };
  enum class Verdict {
    kBystander,
    kGuilty,
    kGuiltyAlone,  // so the suspects that were beside it earlier can be pardoned
  };
  static Verdict judge(Job& running, bool is_culprit, const Scene& scene);
  static void pardon(Job& suspect);
  static bool is_suspect(const Job& job);

  // ---- The daemon, or the job's host, has died while it ran. Each gives a failure once it is
  // sure.
  static std::optional<Failure> note_daemon_death(Job& job);
  static std::optional<Failure> note_host_death(Job& job);

  // Jobs up to this one come from a daemon that died.
  void note_recovered(Serial job) { last_recovered_ = job; }
  // Whether the job's start must be on disk first, so that a death would be put down to it.
  bool needs_careful_start(const Job& job);

  // Only one job at a time runs that is suspected of killing the daemon.
  bool must_wait(const Job& job) const;
  void note_sent(const Job& job);
  void note_left(const Job& job);

 private:
  Serial last_recovered_ = 0;
  std::size_t careful_starts_ = 0;
  const Job* running_daemon_suspect_ = nullptr;
};

}  // namespace jobmill::engine
