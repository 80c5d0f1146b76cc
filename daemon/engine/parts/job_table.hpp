// Owns the unfinished jobs, and finds them by serial, request_id or unique key. A guest's
// request_id is its owner's business, so it is found only by serial.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>

#include "parts/job.hpp"

namespace jobmill::engine {

class JobTable {
 public:
  JobTable() = default;
  JobTable(const JobTable&) = delete;
  JobTable& operator=(const JobTable&) = delete;
  ~JobTable() { by_serial_.clear_and_dispose(Job::Deleter()); }

  Job& add(JobPointer job);
  void destroy(Job& job);
  // `job` takes over from `old`, which is gone afterwards.
  Job& replace(Job& old, JobPointer job);

  Job* find(Serial serial);
  Job* find(UserId user, std::string_view request_id);
  // The newest, since a debounced job may follow one that has started.
  Job* find_by_key(UserId user, std::string_view task, std::string_view unique_key);
  void release_key(const Job& job);

  // Whether an unfinished job has a callback that is to get this request_id.
  bool is_reserved(UserId user, std::string_view request_id) const;

  bool chain_is_running(UserId user, const std::string& schedule) const {
    return chains_.contains({user, schedule});
  }

  // For walks that may be left and taken up again. Null at the end.
  Job* next_above(Serial serial);
  Job* next_below(Serial serial);
  Job* after(Job& job);
  Job* before(Job& job);

  std::size_t size() const { return by_serial_.size(); }
  void shrink();

 private:
  struct SerialOf {
    using type = Serial;
    Serial operator()(const Job& job) const { return job.serial; }
  };

  using Name = std::pair<UserId, std::string_view>;
  using UniqueKey = std::tuple<UserId, std::string_view, std::string_view>;  // with the task

  JobPointer take_out(Job& job);
  static UniqueKey key_of(const Job& job);
  static Name name_in(const Job* job);
  static Name name_in(const Name& name) { return name; }

  struct NameHash {
    using is_transparent = void;
    std::size_t operator()(const auto& key) const {
      const Name name = name_in(key);
      return std::hash<std::string_view>()(name.second) + name.first;
    }
  };
  struct SameName {
    using is_transparent = void;
    bool operator()(const auto& left, const auto& right) const {
      return name_in(left) == name_in(right);
    }
  };

  intrusive::splay_set<Job, intrusive::member_hook<Job, TreeHook, &Job::table_hook>,
                       intrusive::key_of_value<SerialOf>>
      by_serial_;
  boost::unordered_flat_set<Job*, NameHash, SameName> by_name_;
  std::map<std::pair<UniqueKey, Serial>, Job*> by_key_;
  std::multimap<Name, const Job*> reserved_;
  // How many unfinished jobs each schedule has.
  std::map<std::pair<UserId, std::string>, std::size_t> chains_;
};

}  // namespace jobmill::engine
