#include "parts/cargo.hpp"

namespace jobmill::engine {
namespace {

constexpr std::size_t kMostAhead = 8 * kMiB;

Cargo& fresh_cargo(Job& job) {
  Cargo& cargo = job.extras().cargo.emplace();
  cargo.tally.resize({cargo_bytes(job)});
  return cargo;
}

}  // namespace

std::size_t cargo_bytes(const Job& job) {
  constexpr std::size_t kForAny = 2 * kKiB;  // which also bounds how many are ahead
  constexpr std::size_t kForPrerequisite = 2 * kLongestArgsInJob;
  const Extras* extras = job.find_extras();
  const std::size_t values = extras != nullptr ? extras->links.value_bytes : 0;
  return kForAny + job.args_size + job.options->prerequisite_count() * kForPrerequisite +
         std::min(values, kMostPrerequisiteBytes);
}

void expect_cargo(Job& job) {
  fresh_cargo(job).expected_bytes = cargo_bytes(job);
  job.recharge();
}

void give_cargo(Job& job, std::shared_ptr<const std::string> args, std::string prerequisites_json) {
  Cargo& cargo = fresh_cargo(job);
  cargo.args = std::move(args);
  cargo.prerequisites_json = std::move(prerequisites_json);
  job.recharge();
}

void drop_cargo(Job& job) {
  if (job.cargo() == nullptr || !job.is_durable()) return;
  job.extras().cargo.reset();
  if (job.rare->are_only_for_cargo()) job.rare.reset();
  job.recharge();
}

bool has_room_for_cargo(const Ledger& ledger, const Job& job) {
  const std::size_t bytes = cargo_bytes(job);
  const std::size_t ahead = job.lane->ahead.held().memory;
  if (ahead > 0 && ahead + bytes > kMostAhead) return false;
  return job.lane->user.cargo.held().memory + bytes <= ledger.free_memory();
}

}  // namespace jobmill::engine
