// One `key` of a lane: a customer, a host, a document. It lasts only while a job has it or its rate
// must be remembered, so an idle key costs nothing.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <set>

#include "parts/job_queue.hpp"
#include "parts/pace.hpp"

namespace jobmill::engine {

struct Key : boost::intrusive_ref_counter<Key, boost::thread_unsafe_counter>, Pace {
  Key(Lane& of_lane, std::string_view given) : lane(of_lane), name(given) {}
  Key(const Key&) = delete;
  Key& operator=(const Key&) = delete;
  ~Key();

  static KeyPointer find_or_add(Lane& lane, std::string_view name);
  static std::size_t bytes_for(const std::string& name);

  const KeyPolicy& policy() const;

  // Whether a job that has reached its turn in the lane must wait after all.
  bool holds_back(const Job& job, Instant now) const;
  // Whether a job may go on to the lane. Only about as many do as could start.
  bool lets_through(const Job& job, Instant now) const;

  // Under `ordered`, a job that has started keeps the turn to its end. Otherwise the oldest is
  // next.
  Serial next_in_order() const { return turn != 0 || order.empty() ? turn : *order.begin(); }

  Lane& lane;
  const std::string name;

  JobQueue waiting;        // the queued jobs that a limit holds back
  std::set<Serial> order;  // under `ordered`, the jobs that have room
  Serial turn = 0;

  // These three belong to Phases.
  std::uint32_t parked = 0;
  std::uint32_t jobs = 0;   // that have room
  std::uint32_t ready = 0;  // of those, the queued ones that wait for nothing but their turn

  Round last_round = 0;
  std::int32_t last_priority = 0;  // of the job that it let through last

  // These two belong to Keys.
  bool is_listed = false;
  bool is_resting = false;
};

struct KeyHash {
  using is_transparent = void;
  static std::string_view name_of(const Key* key) { return key->name; }
  static std::string_view name_of(std::string_view name) { return name; }

  std::size_t operator()(const auto& key) const {
    return std::hash<std::string_view>()(name_of(key));
  }
};

struct SameKey {
  using is_transparent = void;
  bool operator()(const auto& left, const auto& right) const {
    return KeyHash::name_of(left) == KeyHash::name_of(right);
  }
};

using KeySet = boost::unordered_flat_set<Key*, KeyHash, SameKey>;

}  // namespace jobmill::engine
