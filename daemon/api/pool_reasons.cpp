#include "api/pool_reasons.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace jobmill::api {
namespace {

using pool::Holdup;

std::string counted(std::int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::uint32_t ceiling_of(const PoolStats& pool) {
  return pool.report.ceiling != 0 ? pool.report.ceiling : pool.settings.max_threads;
}

std::string jobs_of(const KindListing& kind) {
  if (kind.task.empty()) return "Other users' jobs";
  if (!kind.program.empty()) return "Jobs that run " + quoted_name(kind.program);
  return "Jobs of " + quoted_name(kind.task);
}

std::string why_they_wait(const PoolStats& pool, const pool::KindReport& kind) {
  switch (kind.holdup) {
    case Holdup::kCores:
      return "wait for a core, since the jobs of all plugins together fill " +
             counted(pool.report.cores, "core", "cores");
    case Holdup::kThroughput:
      return fmt::format("run {} at a time, since more at once finished no more", kind.running);
    case Holdup::kMemory:
      return fmt::format("wait for memory, with {} running", kind.running);
    case Holdup::kProcesses:
      return fmt::format("wait under the limit on processes, with {} running", kind.running);
    case Holdup::kDescriptors:
      return fmt::format("wait under the limit on open files, with {} running", kind.running);
    case Holdup::kCeiling:
      return fmt::format("wait for a worker, since max_threads is {}", ceiling_of(pool));
    case Holdup::kGrowing:
    case Holdup::kNone:
      break;
  }
  return "are starting, and the pool grows while its workers block";
}

std::string_view name_of(Holdup holdup) {
  switch (holdup) {
    case Holdup::kCeiling:
      return "max_threads";
    case Holdup::kThroughput:
      return "throughput";
    case Holdup::kMemory:
      return "memory";
    case Holdup::kProcesses:
      return "processes";
    case Holdup::kDescriptors:
      return "descriptors";
    case Holdup::kCores:
    case Holdup::kGrowing:
    case Holdup::kNone:
      break;
  }
  return "cpu";
}

std::string what_each_uses(const pool::KindReport& kind) {
  constexpr double kLeastShown = 0.005;
  std::string text = kind.cores < kLeastShown ? "next to no CPU"
                                              : fmt::format("{:.0f}% of a core", 100 * kind.cores);
  if (kind.processes > 0) {
    text += ", " + counted(kind.processes, "process or thread", "processes or threads");
  }
  if (kind.memory >= std::int64_t{kMiB}) return text + " and " + format_size(kind.memory);
  return text + " and little memory";
}

std::string why_idle(const PoolStats& pool) {
  const pool::Settings& settings = pool.settings;
  const std::uint32_t floor = settings.min_threads.resolve(settings.tasks_per_request);
  if (pool.report.threads <= floor) return "It is idle, with the workers that min_threads keeps.";
  return "It is idle, and workers leave after " + format_duration(settings.idle_timeout) + ".";
}

}  // namespace

const KindListing* foremost_kind(const PoolStats& pool, std::optional<std::string_view> task) {
  const auto weight = [](const KindListing& kind) {
    return std::tuple(kind.report.holdup != Holdup::kNone, kind.report.running, kind.report.memory);
  };
  const KindListing* foremost = nullptr;
  for (const KindListing& kind : pool.kinds) {
    if (task && kind.task != *task) continue;
    if (foremost == nullptr || weight(kind) > weight(*foremost)) foremost = &kind;
  }
  return foremost;
}

std::string_view holdup_in_pool(const PoolStats& pool, std::string_view task) {
  const KindListing* kind = foremost_kind(pool, task);
  if (kind != nullptr && kind->report.holdup != Holdup::kNone) return name_of(kind->report.holdup);
  const bool at_ceiling = pool.report.threads - pool.report.idle >= ceiling_of(pool);
  return at_ceiling ? "max_threads" : "cpu";
}

std::string explain(const PoolStats& pool) {
  if (pool.report.stalled_for > Duration::zero()) {
    return fmt::format("Stuck for {}: {}.", format_duration(pool.report.stalled_for),
                       pool::describe_stall(ceiling_of(pool)));
  }
  const KindListing* kind = foremost_kind(pool, std::nullopt);
  if (kind == nullptr || (kind->report.holdup == Holdup::kNone && kind->report.running == 0)) {
    return why_idle(pool);
  }
  const std::string state = kind->report.holdup == Holdup::kNone
                                ? "get a worker as soon as they may start"
                                : why_they_wait(pool, kind->report);
  if (pool.settings.grow_when == pool::GrowWhen::kBusy) {
    return fmt::format("{} {}. It grows whenever all workers are busy.", jobs_of(*kind),
                       kind->report.holdup == Holdup::kGrowing ? "are starting" : state);
  }
  return fmt::format("{} {}. Each has been seen to use {}.", jobs_of(*kind), state,
                     what_each_uses(kind->report));
}

}  // namespace jobmill::api
