#include "pool/sizing.hpp"

#include <algorithm>

#include "pool/rule.hpp"

namespace jobmill::pool {
namespace {

constexpr Duration kShortestInterval = std::chrono::microseconds(150);
constexpr Duration kLongestInterval = std::chrono::milliseconds(250);

// Making threads keeps the monitor from looking, so it makes only so many between two looks.
constexpr std::uint32_t kLargestAutomaticStep = 64;

// Each look goes through all claims under the pool's lock, and with this many that takes long.
constexpr std::uint32_t kManyToCount = 128;

std::uint32_t most_threads(const Settings& settings) {
  return ceiling_of(settings) + spare_threads_of(settings);
}

std::uint32_t choose_width(const Observation& seen, const Memory& memory) {
  const std::uint64_t blocked =
      std::uint64_t{seen.busy} * seen.blocked / std::max(seen.sampled, 1U);
  return std::max(width_for(blocked, seen.cores), memory.width - (memory.width + 7) / 8);
}

void choose_growth(const Settings& settings, const Observation& seen, Decision& decision) {
  const std::uint32_t step = settings.grow_step.resolve(settings.tasks_per_request);
  if (settings.grow_when == GrowWhen::kBusy) {
    if (seen.startable == 0 || seen.busy < seen.threads) return;
    decision.add = step > 0 ? step : std::max(settings.tasks_per_request, 1U);
    decision.cause = Cause::kAllBusy;
  } else {
    std::size_t wanted = std::min<std::size_t>(seen.busy + seen.startable, decision.width);
    if (seen.has_newcomer) wanted = std::max<std::size_t>(wanted, seen.busy + 1);
    if (wanted <= seen.threads) return;
    const std::size_t missing = wanted - seen.threads;
    decision.add = step > 0 ? step : std::min<std::size_t>(missing, kLargestAutomaticStep);
    decision.cause = seen.blocked > 0 ? Cause::kBlocked : Cause::kCores;
  }
  const std::uint32_t missing = ceiling_of(settings) - std::min(ceiling_of(settings), seen.threads);
  const bool takes_spare =
      missing == 0 && seen.has_newcomer && seen.threads < most_threads(settings);
  decision.add = std::min(decision.add, takes_spare ? 1 : missing);
}

void choose_shrinking(const Settings& settings, const Observation& seen, Decision& decision) {
  if (seen.now < decision.memory.next_shrink) return;
  const std::uint32_t step = settings.shrink_step.resolve(settings.tasks_per_request);
  decision.remove = std::min(seen.expired, seen.threads - floor_of(settings));
  if (step > 0) decision.remove = std::min(decision.remove, step);
  if (decision.remove == 0) return;
  decision.cause = Cause::kIdle;
  // With no step, the short pause only gathers workers that expire close together.
  decision.memory.next_shrink = seen.now + settings.idle_timeout / (step > 0 ? 1 : 16);
}

void choose_size(const Settings& settings, const Observation& seen, Decision& decision) {
  if (seen.threads < floor_of(settings)) {
    decision.add = floor_of(settings) - seen.threads;
    decision.cause = Cause::kFloor;
  } else if (seen.threads > most_threads(settings)) {
    decision.remove = seen.threads - std::max(most_threads(settings), seen.busy);
    decision.cause = Cause::kCeiling;
  } else {
    choose_growth(settings, seen, decision);
    if (decision.add == 0) choose_shrinking(settings, seen, decision);
  }
  if (decision.add == 0 && decision.remove == 0) decision.cause = Cause::kNone;
}

// Short while looking changes something, and longer each time that it does not.
Duration choose_interval(const Observation& seen, const Decision& decision, const Memory& before) {
  if (!seen.work_waited && !seen.is_awaited) {
    if (seen.completed > 0 || before.interval < kAttentiveInterval) return kAttentiveInterval;
    return std::min(before.interval * 3 / 2, kLongestInterval);
  }
  const bool widened = decision.width > before.width && seen.busy >= before.width;
  if (!before.is_urgent || decision.add > 0 || widened) return kShortestInterval;
  if (seen.core_freed && !seen.fills_cores) return kShortestInterval;
  const Duration longer = seen.fills_cores ? before.interval * 4 : before.interval * 3 / 2;
  if (seen.completed == 0) return std::clamp(longer, kShortestInterval, kAttentiveInterval);
  const bool gains_little = seen.fills_cores || seen.is_held_back || seen.busy >= kManyToCount;
  return std::clamp(longer, kShortestInterval, gains_little ? kFullWatchInterval : kWatchInterval);
}

std::optional<Duration> time_to_shrink(const Settings& settings, const Observation& seen,
                                       const Decision& decision) {
  if (seen.threads + decision.add - decision.remove <= floor_of(settings)) return std::nullopt;
  const Instant expiry = seen.expired > decision.remove
                             ? seen.now
                             : seen.idle_since.value_or(seen.now) + settings.idle_timeout;
  return std::max(std::max(expiry, decision.memory.next_shrink) - seen.now, kWatchInterval);
}

}  // namespace

std::uint32_t ceiling_of(const Settings& settings) { return std::max(settings.max_threads, 1U); }

std::uint32_t spare_threads_of(const Settings& settings) {
  return settings.grow_when == GrowWhen::kBlocked ? settings.spare_threads : 0;
}

std::uint32_t floor_of(const Settings& settings) {
  return std::clamp(settings.min_threads.resolve(settings.tasks_per_request), 1U,
                    ceiling_of(settings));
}

std::uint32_t width_for(std::uint32_t blocked, std::uint32_t cores) {
  return cores + spare_cores(cores) + 2 * blocked;
}

Decision decide(const Settings& settings, const Observation& seen, const Memory& memory) {
  Decision decision{.memory = memory};
  decision.width = ceiling_of(settings);
  if (settings.grow_when == GrowWhen::kBlocked) {
    decision.width = std::min(decision.width, choose_width(seen, memory));
  }
  decision.memory.width = decision.width;
  choose_size(settings, seen, decision);

  decision.next_look = time_to_shrink(settings, seen, decision);
  decision.memory.interval = {};
  decision.memory.is_urgent = seen.work_waited || seen.is_awaited;
  if (seen.work_waited || seen.has_claims) {
    const Duration interval = choose_interval(seen, decision, memory);
    decision.memory.interval = interval;
    decision.next_look = std::min(decision.next_look.value_or(interval), interval);
  }
  return decision;
}

}  // namespace jobmill::pool
