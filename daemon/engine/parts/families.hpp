// The trees of jobs. A Family has the unfinished children of one job, and lasts for as long as that
// job or any of its descendants does. So a cancel finds a whole tree, also through jobs that have
// finished.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <map>
#include <span>

#include "parts/agenda.hpp"

namespace jobmill::engine {

class Families;

struct Family : boost::intrusive_ref_counter<Family, boost::thread_unsafe_counter>,
                intrusive::list_base_hook<intrusive::link_mode<intrusive::auto_unlink>> {
  Family(Families& all, User& owner, Serial of_job, FamilyPointer parents_family);
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;
  ~Family();

  const Family& root() const;
  // Whether it, or a family above it, is being cancelled.
  bool is_doomed() const;

  Families& families;
  User& user;
  const Serial parent;
  const FamilyPointer above;
  intrusive::list<Family, intrusive::constant_time_size<false>> below;

  boost::unordered_flat_set<Serial> unfinished;
  Offspring counts;           // since it was made, so only the store has all of a durable job's
  bool is_cancelled = false;  // until its tree has ended
  Charge charge;
};

class Families {
 public:
  // It must outlast the jobs.
  explicit Families(Agenda& agenda) : agenda_(agenda) {}

  FamilyPointer find_or_add(User& user, std::span<const Serial> ancestors);

  // For a child, as it gets its room and as it goes. Whoever waited for that is put on the agenda.
  static void add(const Job& child);
  void remove(const Job& child);

  bool has_unfinished_children(Serial job) const;
  bool has_unfinished_descendants(Serial job) const;

  // Puts on the agenda that all of the job's descendants are to be cancelled.
  void cancel_tree(Serial job);

  const std::map<Serial, Family*>& all() const { return by_parent_; }

 private:
  friend struct Family;

  Family* find(Serial job) const;
  void cancel(Family& family);

  Agenda& agenda_;
  std::map<Serial, Family*> by_parent_;
};

}  // namespace jobmill::engine
