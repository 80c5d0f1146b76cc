// Where a lane's jobs wait for their shares of resources. A queued job with needs is in a line
// until it is granted its share, and only then in one of the lane's ordinary queues.
#pragma once

#include <map>
#include <tuple>

#include "parts/job_queue.hpp"
#include "parts/resources.hpp"

namespace jobmill::engine {

// Its jobs wait for the same things, so that only the first ever has to be looked at.
struct Line {
  JobQueue waiting;
  std::vector<Resource*> resources;
  bool has_suspects = false;
  std::size_t granted = 0;  // its jobs that have their share, and are not sent yet

  // These belong to Granting.
  bool is_short = false;  // its first job does not fit, and reserves what it needs
  bool was_held = false;  // by that, or by a limit
  Serial last_granted = 0;
  std::uint64_t round_of_last_grant = 0;
};

struct Grant {
  Job* job = nullptr;
  Line* line = nullptr;
  std::unique_ptr<Share> share;
};

class Lines {
 public:
  // The names of the resources, whether its jobs are suspects, and whether they write to the store.
  using Key = std::tuple<std::string, bool, bool>;

  Line& line_for(const Job& job, bool is_suspect, Resources& resources);
  std::map<Key, Line>& all() { return lines_; }
  const std::map<Key, Line>& all() const { return lines_; }
  void forget_unused();

  void add_grant(Job& job, Line& line, std::unique_ptr<Share> share);
  // Null for a job that has none.
  std::unique_ptr<Share> take_share(const Job& job);
  // For a job that is not to be sent after all. It need not have a share.
  void withdraw_share(const Job& job);
  const std::map<Serial, Grant>& grants() const { return grants_; }

  bool is_listed = false;          // among the lanes that have lines
  bool has_more_to_grant = false;  // in the next round

 private:
  std::map<Key, Line> lines_;
  std::map<Serial, Grant> grants_;
};

// A remote job's needs are met by the host that runs it.
bool needs_share(const Job& job);

}  // namespace jobmill::engine
