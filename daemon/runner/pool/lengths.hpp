// How long the jobs of one kind have taken: the first few of a burst, and the latest.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/clock.hpp"

namespace jobmill::pool {

class Lengths {
 public:
  void begin_burst();

  // Gives whether the job is one of the first.
  bool note_start();
  void undo_start() { early_starts_ -= std::min(early_starts_, 1U); }
  void note_end(Duration length, bool has_failed, bool was_early);

  bool early_job_failed() const { return early_job_failed_; }

  // The median of the latest. At least one has ended.
  Duration usual() const;

  // How long a job takes that does not have to queue. Short jobs end first, so there is no answer
  // until jobs have been `watched` for several times as long.
  std::optional<Duration> unhindered(Duration watched) const;

 private:
  static constexpr std::uint32_t kEarlyJobs = 8;

  std::uint32_t early_starts_ = 0;
  std::vector<Duration> early_;  // in order
  bool early_job_failed_ = false;
  std::array<Duration, 31> latest_{};
  std::uint64_t ended_ = 0;
};

}  // namespace jobmill::pool
