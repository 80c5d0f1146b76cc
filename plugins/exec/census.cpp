#include "census.hpp"

#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <set>

#include "base/exec_task.hpp"
#include "base/processes.hpp"

namespace jobmill::exec {
namespace {

// One census is taken at a time, by one of the threads that wait for it.
struct Takings {
  std::mutex mutex;  // guards the rest
  std::condition_variable one_has_ended;
  bool is_under_way = false;
  // For the callers that have come since the last one began. It is empty until it is taken.
  std::shared_ptr<std::shared_ptr<const Census>> next;
};

}  // namespace

std::shared_ptr<const Census> Census::fresh() {
  static Takings takings;
  std::unique_lock lock(takings.mutex);
  if (!takings.next) takings.next = std::make_shared<std::shared_ptr<const Census>>();
  const auto ours = takings.next;
  takings.one_has_ended.wait(lock, [&ours] { return *ours || !takings.is_under_way; });
  if (*ours) return *ours;

  takings.is_under_way = true;
  takings.next.reset();
  lock.unlock();
  std::shared_ptr<const Census> census;
  std::exception_ptr failure;
  try {
    census = std::make_shared<const Census>(Census());
  } catch (const std::bad_alloc&) {
    failure = std::current_exception();  // another caller then takes it
  }
  lock.lock();
  *ours = census;
  takings.is_under_way = false;
  lock.unlock();
  takings.one_has_ended.notify_all();
  if (failure) std::rethrow_exception(failure);
  return census;
}

Census::Census() {
  const pid_t runner = ::getpid();
  for (const ProcessStatus& process : list_processes()) {
    if (!is_alive(process)) continue;
    by_session_.emplace(process.session, process.pid);
    by_parent_.emplace(process.parent, process.pid);
    // The runner adopts every orphan.
    if (process.parent != runner) continue;
    if (const auto mark = read_variable(process.pid, kMarkerName)) {
      by_mark_.emplace(*mark, process.pid);
    }
  }
}

std::vector<pid_t> Census::family(pid_t session, const std::string& mark) const {
  std::vector<pid_t> found;
  std::set<pid_t> seen;
  const auto add = [&](const auto& index, const auto& key) {
    const auto [first, last] = index.equal_range(key);
    for (auto entry = first; entry != last; ++entry) {
      if (seen.insert(entry->second).second) found.push_back(entry->second);
    }
  };
  add(by_session_, session);
  add(by_mark_, mark);
  std::size_t next = 0;
  while (next < found.size()) {
    const pid_t parent = found[next++];
    add(by_parent_, parent);
  }
  return found;
}

}  // namespace jobmill::exec
