// Work that can grow long, kept for each user and done a step at a time when the engine settles. So
// a chain of dependents neither recurses nor holds up others, and a caller's job does not end under
// it.
#pragma once

#include <algorithm>
#include <deque>
#include <map>

#include "parts/lanes.hpp"

namespace jobmill::engine {

// An outcome on its way to the dependents that have yet to hear it.
struct Tidings {
  Edges edges;
  State state = State::kCancelled;
  std::uint32_t attempts = 0;
  std::shared_ptr<const SharedValue> value;
  std::shared_ptr<const Cascade> cascade;
};

class Agenda {
 public:
  struct Items {
    std::list<Tidings> tidings;
    std::deque<Serial> jobs;  // that may be able to go further
    std::deque<Serial> to_cancel;

    bool empty() const { return tidings.empty() && jobs.empty() && to_cancel.empty(); }
  };

  void add(const Job& job) { add(job.lane->user, job.serial); }
  void add(const User& user, Serial job) { items_[&user].jobs.push_back(job); }
  void add_to_cancel(const User& user, const std::vector<Serial>& jobs) {
    std::ranges::copy(jobs, std::back_inserter(items_[&user].to_cancel));
  }
  void add(const User& user, Tidings tidings) {
    items_[&user].tidings.push_back(std::move(tidings));
  }

  // Gives each user up to `steps` of `step(items)`. A user with many changes that
  // wait for the store gets none, since these would make more.
  template <typename Step>
  void work(std::size_t steps, Step step) {
    for (auto entry = items_.begin(); entry != items_.end();) {
      auto& [user, items] = *entry;
      for (std::size_t made = 0; made < steps && can_go_on(*user, items); ++made) {
        step(items);
      }
      entry = items.empty() ? items_.erase(entry) : std::next(entry);
    }
  }

  bool has_work() const {
    return std::ranges::any_of(
        items_, [](const auto& entry) { return can_go_on(*entry.first, entry.second); });
  }

  const std::map<const User*, Items>& items() const { return items_; }

 private:
  static bool can_go_on(const User& user, const Items& items) {
    return !items.empty() && !user.has_much_unstored;
  }

  std::map<const User*, Items> items_;
};

}  // namespace jobmill::engine
