#include "jobs/options.hpp"

namespace jobmill::jobs {

void Options::fill_from(const Options& defaults) {
  if (!priority) priority = defaults.priority;
  if (!timeout) timeout = defaults.timeout;
  if (!retries) retries = defaults.retries;
  if (!backoff) backoff = defaults.backoff;
  if (!rerun) rerun = defaults.rerun;
  if (tag.empty()) tag = defaults.tag;
  if (cwd.empty()) cwd = defaults.cwd;
}

std::size_t Options::bytes() const {
  constexpr std::size_t kForWaiting = 768;  // a waiting job has details and a timer
  constexpr std::size_t kForPrerequisite = 128;
  std::size_t total = tag.size() + cwd.size() + unique_key.size();
  if (delay || at || !after.empty()) total += kForWaiting;
  for (const std::string& id : after) total += kForPrerequisite + 2 * id.size();
  for (const auto& callback : callbacks) {
    if (callback) total += sizeof(Blueprint) + callback->args.size() + callback->options.bytes();
  }
  return total;
}

}  // namespace jobmill::jobs
