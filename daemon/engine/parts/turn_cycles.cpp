#include "parts/turn_cycles.hpp"

namespace jobmill::engine {
namespace {

// It runs for each spawn, so it gives up on trees that are larger.
constexpr std::size_t kMostJobsSearched = 10'000;

bool has_turn(const Job* job) {
  return job != nullptr && job->key() != nullptr && job->key()->turn == job->serial;
}

// Of the job and its ancestors.
std::set<Serial> holders_of_turns(Parts& parts, const Job& job) {
  std::set<Serial> holders;
  if (has_turn(&job)) holders.insert(job.serial);
  for (const Family* family = job.family(); family != nullptr; family = family->above.get()) {
    if (has_turn(parts.table.find(family->parent))) holders.insert(family->parent);
  }
  return holders;
}

}  // namespace

bool would_wait_for_itself(Parts& parts, const Job& parent, const Key& key) {
  if (key.turn == 0) return false;
  const std::set<Serial> holders = holders_of_turns(parts, parent);
  if (holders.empty()) return false;

  std::set<Serial> seen{key.turn};
  std::vector<Serial> awaited{key.turn};
  const auto follow = [&](Serial job) {
    if (seen.insert(job).second) awaited.push_back(job);
  };
  while (!awaited.empty() && seen.size() < kMostJobsSearched) {
    const Job& job = *parts.table.find(awaited.back());
    awaited.pop_back();
    if (holders.contains(job.serial)) return true;
    if (job.key() != nullptr && job.key()->turn != 0) follow(job.key()->turn);
    if (job.brood() == nullptr) continue;
    for (const Serial child : job.brood()->family().unfinished) {
      if (seen.size() == kMostJobsSearched) break;
      follow(child);
    }
  }
  return false;
}

}  // namespace jobmill::engine
