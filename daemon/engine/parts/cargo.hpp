// When a job has its Cargo. A durable job that waits is only a stub: its long arguments and its
// prerequisites' values stay on disk, and are in memory just for the first few jobs of each lane
// and for those that are sent.
#pragma once

#include "parts/lanes.hpp"

namespace jobmill::engine {

inline bool needs_cargo(const Job& job) {
  return job.args_are_apart || (job.is_durable() && job.options->has_prerequisites());
}

inline bool has_cargo(const Job& job) {
  const Cargo* cargo = job.cargo();
  if (cargo == nullptr || cargo->is_on_its_way()) return false;
  return !job.options->has_prerequisites() || !cargo->prerequisites_json.empty();
}

inline bool can_be_sent(const Job& job) { return !needs_cargo(job) || has_cargo(job); }

// About what it takes in memory.
std::size_t cargo_bytes(const Job& job);

void expect_cargo(Job& job);
void give_cargo(Job& job, std::shared_ptr<const std::string> args, std::string prerequisites_json);
void drop_cargo(Job& job);

// A lane reads only so far ahead, and a user's cargo takes no more than the memory that is free.
bool has_room_for_cargo(const Ledger& ledger, const Job& job);

}  // namespace jobmill::engine
