// Asks the kernel what workers are doing. A thread that waits for a core is runnable, which is how
// the pool tells a crowded machine from work that blocks. One thread uses a Probe at a time.
#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

#include "pool/books.hpp"
#include "pool/families.hpp"

namespace jobmill::pool {

// Whether a thread of this process was dropped to SCHED_IDLE apart from the rest.
bool is_demoted(pid_t thread);

// A busy worker to look at, and then what was seen.
struct Look {
  pid_t process = 0;  // zero for this one
  pid_t thread = 0;
  pid_t delegate = 0;               // as in Pool::set_delegate()
  long faults_before = -1;          // of its thread, as its job began; negative if not known
  bool is_random = true;            // and so may stand for others
  bool wants_all_of_family = true;  // else the first runnable member will do
  Sight sight;
  bool is_in_futex = false;
};

// The threads that are the pool's own.
struct Staff {
  std::vector<pid_t> threads;  // zero for a worker that is only just starting
  std::uint32_t busy = 0;      // with work that is not light
};

class Probe {
 public:
  // Fills in each sight.
  void look_at_each(std::span<Look> looks);

  // The same, with regard to the plugin's own threads. It also reads the process as a whole.
  Reading look_at(std::span<Look> looks, Staff staff);

  // Descriptors take long to count, and are counted only while they could run short.
  void set_descriptor_limit(std::int64_t limit) { descriptor_limit_ = limit; }

 private:
  void look(Look& look);
  Activity activity_of(const std::string& thread_folder, Look& look);
  Activity kind_of_wait(const std::string& text, Look& look);
  double count_runnable_helpers(Staff& staff, std::size_t helpers);
  double credit_helpers(std::span<Look> looks, double helpers, std::uint32_t busy);
  std::int64_t count_descriptors(std::uint32_t busy) const;

  Families families_;
  bool has_children_ = false;
  std::vector<pid_t> helpers_;  // as last listed
  std::size_t next_helper_ = 0;
  double uncredited_ = 0;  // a part of a look, carried to the next round
  std::int64_t descriptor_limit_ = kPlenty;
};

}  // namespace jobmill::pool
