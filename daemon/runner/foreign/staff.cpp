#include "foreign/staff.hpp"

#include <csignal>
#include <system_error>

#include "base/processes.hpp"
#include "pool/sizing.hpp"

namespace jobmill::foreign {
namespace {

using Status = Interpreter::Status;

constexpr pool::Load kComputing = pool::kWholeCore / 2;

// An import may take seconds, and is not worth it for a moment's crowd.
constexpr Duration kPressureToGrow = std::chrono::milliseconds(20);
constexpr int kIdleTimeoutsOfProcess = 6;

constexpr std::uint32_t kProcessesAloneForCore = 16;
constexpr Duration kTimeToLeave = std::chrono::seconds(2);
constexpr Duration kProcessRetry = std::chrono::seconds(30);
constexpr Duration kThreadRetry = std::chrono::milliseconds(100);

// The least goes first.
auto rank_of(const Interpreter& interpreter, Way way) {
  return std::pair(interpreter.load / kComputing, !interpreter.has_worker(way));
}

// A cache that the first jobs fill is no leak, and neither is what the machine can well spare.
bool has_leaked(const Interpreter& interpreter, std::int64_t allowance) {
  constexpr int kPartsOfMemory = 8;
  const std::size_t warm = interpreter.warm_memory;
  const auto spare =
      static_cast<std::size_t>(std::max<std::int64_t>(allowance, 0)) / kPartsOfMemory;
  return warm > 0 && interpreter.memory > warm + std::max(warm, spare);
}

}  // namespace

Interpreter* Staff::find(pid_t pid) {
  const auto found = std::ranges::find(all_, pid, &Interpreter::pid);
  return found != all_.end() ? &*found : nullptr;
}

// One that has leaked goes on until there is another.
bool Staff::takes_jobs(const Interpreter& interpreter) const {
  const auto is_fresh = [](const Interpreter& other) {
    return other.status == Status::kReady && !other.is_worn;
  };
  if (interpreter.status != Status::kReady) return false;
  return !interpreter.is_worn || std::ranges::none_of(all_, is_fresh);
}

Interpreter* Staff::place_for(const Demand& demand, Instant now) {
  if (demand.way == Way::kAlone) return place_for_alone();
  const bool may_convert = count(false) == 0;
  Interpreter* best = nullptr;
  for (Interpreter& each : all_) {
    if (!takes_jobs(each) || !each.has_room(demand.way, now)) continue;
    if (each.is_for_alone && !(may_convert && each.count() == 0)) continue;
    if (!each.has_worker(demand.way) && now < next_thread_at_) continue;
    // The earlier wins a tie, so that the later can fall idle and leave.
    if (best == nullptr || rank_of(each, demand.way) < rank_of(*best, demand.way)) best = &each;
  }
  if (best == nullptr || best->load < kComputing || demand.load < kComputing) return best;

  // A job cannot move, so two long ones in a process would share a core to their end.
  const bool is_other_coming = std::ranges::any_of(all_, [](const Interpreter& each) {
    return each.status == Status::kLoading && !each.is_for_alone;
  });
  return demand.may_be_long && (is_other_coming || can_grow(false, now)) ? nullptr : best;
}

Interpreter* Staff::place_for_alone() {
  Interpreter* best = nullptr;
  for (Interpreter& each : all_) {
    if (!takes_jobs(each) || each.count() > 0) continue;
    if (each.is_for_alone) return &each;
    best = &each;
  }
  return count(true) == 0 ? best : nullptr;
}

void Staff::seat(Interpreter& place, Stint& stint) {
  place.is_for_alone = stint.way == Way::kAlone;
  if (place.load + stint.claim.load > pool::kWholeCore && place.count() > 0) {
    note_unplaced(stint.way);
  }

  // An idle thread may keep a connection, so those count against the ceiling too.
  const bool needs_thread = stint.way == Way::kThread && place.idle_threads() == 0;
  if (needs_thread && threads() >= most_threads_) {
    if (Interpreter* const other = with_longest_idle_thread()) other->dismiss_idle_thread();
  }
  place.seat(stint);
}

void Staff::note_ready(Interpreter& interpreter, Instant now) {
  interpreter.status = Status::kReady;
  interpreter.idle_since = now;
  measured_at_ = {};
}

void Staff::give_up_on(Interpreter& interpreter, const std::string& cause, Instant now) {
  warn_("a further process did not load, so the others serve on: " + cause);
  last_change_ = "a further process did not load; see the log";
  next_process_at_ = now + kProcessRetry;
  interpreter.dismiss(now);
}

void Staff::note_lack_of_threads(Instant now) {
  next_thread_at_ = now + kThreadRetry;
  last_change_ = "stayed at " + std::to_string(threads()) + ": cannot create a thread";
}

void Staff::note_end(Interpreter& interpreter) {
  std::erase_if(all_, [&](const Interpreter& each) { return &each == &interpreter; });
}

void Staff::note_run(Interpreter& interpreter, std::uint32_t task) {
  if (task >= interpreter.has_run.size()) interpreter.has_run.resize(task + 1);
  if (interpreter.has_run[task]) return;
  interpreter.has_run[task] = true;
  interpreter.warm_memory = private_memory_of(interpreter.pid());
}

std::uint32_t Staff::count(bool for_alone) const {
  return std::ranges::count_if(all_, [for_alone](const Interpreter& each) {
    return each.status != Status::kLeaving && !each.is_worn && each.is_for_alone == for_alone;
  });
}

bool Staff::can_grow(bool for_alone, Instant now) const {
  const std::uint32_t most = bounds_.cores * (for_alone ? kProcessesAloneForCore : 1);
  if (now < next_process_at_ || count(for_alone) >= std::min(most, most_threads_)) return false;
  std::int64_t loading = 0;
  std::size_t each_takes = SIZE_MAX;
  for (const Interpreter& each : all_) {
    if (each.status == Status::kLoading) ++loading;
    if (each.status == Status::kReady) each_takes = std::min(each_takes, each.memory);
  }
  const bool fits =
      bounds_.unclaimed_memory > (loading + 1) * static_cast<std::int64_t>(each_takes);
  return loading < bounds_.cores && (fits || count(for_alone) == 0);
}

void Staff::grow(bool for_alone, std::string_view cause, Instant now) {
  try {
    all_.emplace_back(program_, now).is_for_alone = for_alone;
    last_change_ = "grew to " + std::to_string(count(false) + count(true)) + " processes: ";
    last_change_ += cause;
  } catch (const std::system_error& error) {
    next_process_at_ = now + std::chrono::seconds(1);
    last_change_ = "cannot start a further process: " + error.code().message();
  }
}

void Staff::follow_pressure(bool for_alone, Duration elapsed, Instant now) {
  Pressure& pressure = for_alone ? for_alone_ : for_shared_;
  const bool is_felt = std::exchange(pressure.is_felt, false);
  pressure.built_up = std::max(pressure.built_up + (is_felt ? elapsed : -elapsed), Duration());
  if (pressure.built_up < kPressureToGrow) return;
  pressure.built_up = {};
  const bool is_one_coming = std::ranges::any_of(all_, [for_alone](const Interpreter& each) {
    return each.status == Status::kLoading && each.is_for_alone == for_alone;
  });
  // On a large machine, a backlog would take too long to spread one import at a time.
  const bool may_overlap = count(for_alone) > 2;
  if ((is_one_coming && !may_overlap) || !can_grow(for_alone, now)) return;
  grow(for_alone, for_alone ? "each job needs its own" : "one core was not enough", now);
}

void Staff::measure(Instant now) {
  constexpr Duration kFresh = std::chrono::milliseconds(5);
  if (now - measured_at_ < kFresh) return;
  measured_at_ = now;
  for (Interpreter& each : all_) {
    each.memory = private_memory_of(each.pid());
    if (each.is_worn || !has_leaked(each, bounds_.memory_allowance)) continue;
    each.is_worn = true;
    warn_("a process has grown from " + format_size(each.warm_memory) + " to " +
          format_size(each.memory) + ", and is retired");
  }
}

Instant Staff::review(const pool::Settings& settings, const Bounds& bounds, Instant now) {
  bounds_ = bounds;
  const Duration elapsed = std::min(now - std::exchange(reviewed_at_, now), kPressureToGrow / 2);
  measure(now);
  follow_pressure(false, elapsed, now);
  follow_pressure(true, elapsed, now);
  if (count(false) + count(true) == 0 && now >= next_process_at_) {
    grow(false, "the last one had leaked", now);
  }
  return std::min(review_processes(settings, now), review_threads(settings, now));
}

Instant Staff::review_processes(const pool::Settings& settings, Instant now) {
  Instant next = Instant::max();
  for (Interpreter& each : all_) {
    if (each.status == Status::kLoading && now >= each.deadline) {
      give_up_on(each, "it took too long", now);
    }
    if (each.status == Status::kReady && each.count() == 0) {
      const Instant expiry = each.idle_since + kIdleTimeoutsOfProcess * settings.idle_timeout;
      const auto serves = [&](const Interpreter& other) {
        return &other != &each && takes_jobs(other);
      };
      if (!std::ranges::any_of(all_, serves)) continue;
      if (takes_jobs(each) && now < expiry) {
        next = std::min(next, expiry);
        continue;
      }
      each.dismiss(now + kTimeToLeave);
      last_change_ = each.is_worn ? "replaced a process that had leaked" : "an idle process left";
    }
    if (each.status == Status::kLeaving) {
      if (now >= each.deadline) ::kill(each.pid(), SIGKILL);
      next = std::min(next, now + pool::kAttentiveInterval);  // to reap it
    }
    if (each.status == Status::kLoading) next = std::min(next, each.deadline);
  }
  return next;
}

Instant Staff::review_threads(const pool::Settings& settings, Instant now) {
  const std::uint32_t floor = std::min(pool::floor_of(settings), most_threads_);
  const auto first = std::ranges::find(all_, Status::kReady, &Interpreter::status);
  while (first != all_.end() && threads() < floor && now >= next_thread_at_) {
    first->add_idle_thread(now);
  }
  while (threads() > floor) {
    Interpreter* const holder = with_longest_idle_thread();
    if (holder == nullptr) break;
    const Instant expiry = *holder->longest_idle_since() + settings.idle_timeout;
    // Some slack gathers threads that expire close together.
    if (now < expiry && threads() <= most_threads_) return expiry + settings.idle_timeout / 16;
    holder->dismiss_idle_thread();
  }
  return Instant::max();
}

Interpreter* Staff::with_longest_idle_thread() {
  Interpreter* holder = nullptr;
  for (Interpreter& each : all_) {
    const auto since = each.status == Status::kReady ? each.longest_idle_since() : std::nullopt;
    if (since && (holder == nullptr || *since < *holder->longest_idle_since())) holder = &each;
  }
  return holder;
}

std::uint32_t Staff::threads() const {
  std::uint32_t sum = 0;
  for (const Interpreter& each : all_) {
    sum += each.status == Status::kReady ? each.job_threads() : 0;
  }
  return sum;
}

std::uint32_t Staff::idle_threads() const {
  std::uint32_t sum = 0;
  for (const Interpreter& each : all_) {
    sum += each.status == Status::kReady ? each.idle_threads() : 0;
  }
  return sum;
}

std::size_t Staff::memory() const {
  std::size_t sum = 0;
  for (const Interpreter& each : all_) sum += each.memory;
  return sum;
}

std::size_t Staff::memory_of_largest() const {
  std::size_t most = 0;
  for (const Interpreter& each : all_) most = std::max(most, each.memory);
  return most;
}

}  // namespace jobmill::foreign
