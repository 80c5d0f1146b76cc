#include "parts/lines.hpp"

#include <algorithm>

#include "parts/lanes.hpp"

namespace jobmill::engine {
namespace {

bool is_real(const Need& need) { return to_units(need.amount) > 0; }

}  // namespace

bool needs_share(const Job& job) {
  return std::ranges::any_of(job.options->needs, is_real) && job.lane->route != Route::kRemote;
}

Line& Lines::line_for(const Job& job, bool is_suspect, Resources& resources) {
  std::string names;
  for (const Need& need : job.options->needs) {
    if (is_real(need)) names.append(need.name).push_back('\0');
  }
  const auto [place, is_new] =
      lines_.try_emplace({std::move(names), is_suspect, job.writes_to_store()});
  Line& line = place->second;
  if (!is_new) return line;
  line.has_suspects = is_suspect;
  for (const Need& need : job.options->needs) {
    if (is_real(need)) line.resources.push_back(&resources.named(need.name));
  }
  return line;
}

void Lines::forget_unused() {
  std::erase_if(lines_, [](const auto& entry) {
    return entry.second.waiting.empty() && entry.second.granted == 0;
  });
}

void Lines::add_grant(Job& job, Line& line, std::unique_ptr<Share> share) {
  invariant(!grants_.contains(job.serial), "a job has one share");
  grants_[job.serial] = {&job, &line, std::move(share)};
  ++line.granted;
}

std::unique_ptr<Share> Lines::take_share(const Job& job) {
  const auto entry = grants_.extract(job.serial);
  if (!entry) return nullptr;
  --entry.mapped().line->granted;
  return std::move(entry.mapped().share);
}

void Lines::withdraw_share(const Job& job) {
  if (const auto share = take_share(job)) share->return_turn();
}

}  // namespace jobmill::engine
