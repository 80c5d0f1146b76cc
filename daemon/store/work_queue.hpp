// What waits for the store's thread. Commits go first. Reads are short, and their parties take
// turns, so that nobody's wait behind all of another's. A read never overtakes a commit.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "base/clock.hpp"

namespace jobmill::store {

using Work = std::function<void()>;

// Whose read it is: a uid, or a number above those.
using Party = std::uint64_t;

class WorkQueue {
 public:
  void add_urgent(Work work);
  void add_read(Party party, Work work);
  void stop();

  // False once it is stopped and empty.
  bool wait_for_work(Instant deadline);
  // These give an empty function if there is none.
  Work take_urgent();
  Work take_read();
  bool has_urgent();

 private:
  struct Entry {
    std::uint64_t number;
    Work work;
  };

  std::mutex mutex_;  // guards all
  std::condition_variable work_came_;
  std::deque<Entry> urgent_;
  std::map<Party, std::deque<Entry>> reads_;  // none is empty
  Party last_served_ = 0;
  std::uint64_t last_number_ = 0;
  bool is_stopped_ = false;
};

}  // namespace jobmill::store
