#include "foreign/lookout.hpp"

#include "base/processes.hpp"

namespace jobmill::foreign {
namespace {

// A thread that waits for the interpreter wakes several times in this, and a sleeper never.
constexpr Duration kTimeToTellSleep = std::chrono::milliseconds(12);

// So that there are two readings before a timeout is due.
constexpr Duration kWatchBeforeTimeout = std::chrono::milliseconds(100);

// The daemon extends a timeout to ten times its length, and the job must be out by then.
constexpr int kTimeoutsUntilImpasse = 5;

std::string folder_of(Interpreter& home, ThreadNumber number) {
  const Interpreter::Thread* const thread = home.find_thread(number);
  return thread != nullptr && thread->id != 0 ? folder_of_thread(thread->id, home.pid()) : "";
}

bool is_runnable(Interpreter& home, ThreadNumber number) {
  const std::string folder = folder_of(home, number);
  const auto status = folder.empty() ? std::nullopt : read_process_status(folder + "/stat");
  return !status || status->state == 'R';
}

void follow_cpu(Stint& stint, Instant now) {
  if (stint.cpu_seen && now - stint.cpu_seen_at < kTimeToTellSleep) return;
  const Duration cpu = time_on_cores(folder_of(*stint.home, stint.thread));
  stint.cpu_has_risen = !stint.cpu_seen || cpu != *stint.cpu_seen;
  stint.cpu_seen = cpu;
  stint.cpu_seen_at = now;
}

bool has_neighbours(const Stint& stint) { return stint.home->count() > 1 || stint.unfinished > 1; }

}  // namespace

std::vector<std::optional<pool::Sight>> Lookout::look_at(std::span<Stint* const> stints,
                                                         Instant now) {
  std::vector<std::optional<pool::Sight>> sights(stints.size());
  loop_states_.clear();
  std::vector<pool::Look> looks;
  std::vector<std::size_t> places;
  for (std::size_t index = 0; index < stints.size(); ++index) {
    Stint& stint = *stints[index];
    const Interpreter::Thread* const thread = stint.home->find_thread(stint.thread);
    if (thread == nullptr || thread->id == 0 || stint.sending == 0) continue;
    if (stint.way == Way::kLoop) {
      sights[index] = sight_of_coroutine(*stint.home);
      continue;
    }
    looks.push_back(
        {.process = stint.home->pid(), .thread = thread->id, .faults_before = thread->faults});
    places.push_back(index);
  }
  probe_.look_at_each(looks);
  for (std::size_t index = 0; index < looks.size(); ++index) {
    const pool::Look& look = looks[index];
    if (look.is_in_futex && !is_really_asleep(*stints[places[index]], look, now)) continue;
    sights[places[index]] = look.sight;
  }
  return sights;
}

// While a loop is runnable, it is so for one of its jobs.
pool::Sight Lookout::sight_of_coroutine(Interpreter& home) {
  const auto [state, is_new] = loop_states_.try_emplace(home.pid());
  if (is_new) state->second = is_runnable(home, kLoopThread);
  if (state->second) uncredited_ += 1.0 / home.count(Way::kLoop);
  const bool is_credited = state->second && uncredited_ >= 1;
  if (is_credited) --uncredited_;
  return {.activity = is_credited ? pool::Activity::kRunnable : pool::Activity::kBlocked,
          .faults = kFaultsOfAnyCoroutine};
}

// It is in a futex, as it would be while it waits for its job to arrive or for the interpreter.
bool Lookout::is_really_asleep(Stint& stint, const pool::Look& look, Instant now) {
  Pulse& pulse = stint.home->pulse(Way::kThread);
  if (!pulse.has_taken(stint.sending)) {
    pulse.ask_for_ping();
    return false;
  }
  const bool has_no_time_limit = look.sight.activity == pool::Activity::kLocked;
  if (has_no_time_limit || look.sight.family || stint.home->count() == 1) return true;
  if (!pulse.is_contended(now)) return true;
  follow_cpu(stint, now);
  return !stint.cpu_has_risen;
}

std::optional<Impasse> Lookout::watch(Stint& stint, Duration kill_grace, Instant now) {
  if (stint.sending == 0 || stint.is_excused || !has_neighbours(stint)) return std::nullopt;
  std::optional<Impasse> impasse;
  stint.for_each_job([&](const Job& job) {
    const bool is_overdue = job.cancelled_at && now - *job.cancelled_at >= kill_grace;
    if (is_overdue && holds_up_others(stint, now)) {
      impasse = {"a job that was told to stop held up its whole process", job.slot_number};
    }
  });
  if (impasse || now - stint.sent_at + kWatchBeforeTimeout < stint.shortest_timeout) return impasse;

  Pulse& pulse = stint.home->pulse(stint.way);
  const Duration lost = stint.way == Way::kLoop
                            ? pulse.time_stalled(now) - stint.stalled_before - stint.held_loop
                            : time_lost_on_thread(stint, now);
  stint.for_each_job([&](const Job& job) {
    if (!job.has_timeout() || job.cancelled_at) return;
    std::atomic<Duration>& excused = job.slot->waits.for_pool;
    // The daemon may look before the next round.
    const Duration ahead = lost > kWatchBeforeTimeout / 2 ? kWatchBeforeTimeout / 2 : Duration();
    excused = std::max(excused.load(), std::min(lost, now - stint.sent_at) + ahead);
    const Duration held_for = std::min(pulse.silence(now), lost);
    if (held_for / kTimeoutsUntilImpasse > job.timeout) {
      impasse = {"a job held up its whole process, past the timeouts of the others"};
    }
  });
  return impasse;
}

// Only while it wants the interpreter and others have it. It then gets its timeout in CPU time.
Duration Lookout::time_lost_on_thread(Stint& stint, Instant now) {
  const Duration age = now - stint.sent_at;
  Pulse& pulse = stint.home->pulse(Way::kThread);
  // Which job of a batch is at work is not known, until a recall has left only that one.
  if (stint.unfinished > 1 || !pulse.has_taken(stint.sending)) {
    const bool is_at_work = stint.unfinished == 1 && is_runnable(*stint.home, stint.thread);
    if (!is_at_work) return pulse.is_stalled(now) ? age : Duration();
  }
  const bool had_reading = stint.cpu_seen.has_value();
  follow_cpu(stint, now);
  const Interpreter::Thread* const thread = stint.home->find_thread(stint.thread);
  if (!had_reading || !stint.cpu_has_risen || !pulse.is_contended(now) || thread == nullptr) {
    return {};
  }
  return age - (*stint.cpu_seen - thread->cpu);
}

bool Lookout::holds_up_others(Stint& stint, Instant now) {
  Interpreter& home = *stint.home;
  if (stint.unfinished != 1 || !home.pulse(stint.way).is_stalled(now)) return false;
  if (stint.way == Way::kLoop) return home.job_with_loop == stint.jobs.front()->number();
  return is_runnable(home, stint.thread);
}

}  // namespace jobmill::foreign
