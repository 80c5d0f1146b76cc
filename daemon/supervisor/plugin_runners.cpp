#include "supervisor/plugin_runners.hpp"

#include <ranges>

#include "base/job_token.hpp"
#include "settings/sandbox.hpp"

namespace jobmill::supervisor {
namespace {

using Status = RunnerProcess::Status;

constexpr Duration kFirstBackoff = std::chrono::milliseconds(100);
constexpr Duration kLongestBackoff = std::chrono::seconds(30);
constexpr Duration kMemoryCheckInterval = std::chrono::milliseconds(50);

// Of load_timeout, so that a plugin that is only slow gets there unaided.
constexpr int kMostDoublings = 5;

// Stuck or leaking runners that may finish their other jobs at the same time.
constexpr std::size_t kMostDraining = 4;

}  // namespace

PluginRunners::PluginRunners(Context& context, std::string name)
    : context_(context),
      name_(std::move(name)),
      group_(context.engine.add_group()),
      timer_(context.loop, [] {}) {}

void PluginRunners::follow(const Reading& file) {
  if (!file.is_news()) return;
  const settings::Plugin& settings = context_.settings.plugin(name_);
  fingerprint_ = file.fingerprint;
  path_ = file.source.path;
  build_on_disk_ = file.image ? file.image->build : "";
  error_.clear();
  if (!file.error.empty()) note_error(file.error);
  std::shared_ptr<const Image> image = file.image;
  if (!image && build_) image = build_->image;
  if (!image) return;
  Build build{image, settings.settings, settings.environment, settings.stack_size};
  if (image->source.python) build.environment.emplace(kSocketName, context_.settings.socket.path);
  wanted_ = build != build_ ? std::optional(build) : std::nullopt;
  if (candidate_ != nullptr && candidate_->build() == build) return;
  retire(candidate_);
  if (!wanted_) return;
  slow_loads_ = 0;
  backoff_ = {};
  last_try_was_new_ = false;
  start_candidate();
}

void PluginRunners::withdraw() {
  retire(serving_);
  retire(candidate_);
  for (RunnerProcess* runner : quarantine_.remove_all()) retire(runner);
  build_.reset();
  wanted_.reset();
  tasks_.clear();
  fingerprint_.clear();
  error_.clear();
}

const RunnerProcess* PluginRunners::ready_candidate() const {
  return candidate_ != nullptr && candidate_->status() == Status::kReady ? candidate_ : nullptr;
}

void PluginRunners::promote() {
  if (candidate_->build() != build_) {
    build_ = *std::exchange(wanted_, std::nullopt);
    tasks_ = candidate_->tasks();
    ++builds_promoted_;
    error_.clear();
    for (RunnerProcess* runner : quarantine_.remove_all()) retire(runner);
    log::info("plugin {} loaded from {}, build {}", name_, path_, build_hash());
  }
  retire(serving_);
  serving_ = std::exchange(candidate_, nullptr);
  serving_->set_role(engine::Role::kServing);
  serving_is_unfit_ = false;
  configure_pool();
}

void PluginRunners::reject(const std::string& cause, bool worth_retrying) {
  const bool is_new = candidate_->build() != build_;
  note_error(cause);
  candidate_->kill(cause, true);
  retire(candidate_);
  if (is_new && !worth_retrying) wanted_.reset();
  last_try_was_new_ = is_new;
  back_off();
}

void PluginRunners::note_error(const std::string& cause) {
  error_ = fmt::format("plugin {} did not load: {}", path_, cause);
  if (const auto hint = settings::sandbox_hint(cause); !hint.empty()) (error_ += "; ") += hint;
  log::error("{}{}", error_, serving_ != nullptr ? "; the old one keeps serving" : "");
}

void PluginRunners::review() {
  if (candidate_ != nullptr && candidate_->has_failed()) {
    reject(candidate_->trouble(), candidate_->worth_retrying());
  }
  review_serving();
  const bool needs_runner = build_ && (serving_ == nullptr || serving_is_unfit_);
  if (candidate_ == nullptr && (wanted_ || needs_runner)) {
    // The wait after a new build's failure does not hold up a restart of the old one.
    if (context_.engine.now() >= next_start_ || (needs_runner && last_try_was_new_)) {
      start_candidate();
    } else {
      timer_.fire_by(next_start_);
    }
  }
  review_quarantine();
  review_processes();
}

void PluginRunners::configure_pool() {
  if (serving_ != nullptr) serving_->configure(context_.settings.pool_of(name_));
}

RunnerProcess* PluginRunners::start(const Build& build, const pool::Settings& pool) {
  try {
    auto runner = std::make_unique<RunnerProcess>(context_, group_, name_, build, pool);
    const Instant deadline =
        context_.engine.now() + context_.settings.plugin(name_).load_timeout * (1 << slow_loads_);
    return processes_.emplace_back(Process{std::move(runner), deadline}).runner.get();
  } catch (const std::system_error& error) {
    note_error(fmt::format("cannot start a runner: {}", error.what()));
    last_try_was_new_ = false;
    back_off();
    return nullptr;
  }
}

void PluginRunners::start_candidate() {
  const bool restores_service = build_ && (serving_ == nullptr || serving_is_unfit_);
  const bool is_new = wanted_ && !(restores_service && last_try_was_new_);
  last_try_was_new_ = false;
  candidate_ = start(is_new ? *wanted_ : *build_, context_.settings.pool_of(name_));
}

void PluginRunners::retire(RunnerProcess*& role) {
  for (Process& process : processes_) {
    if (process.runner.get() != role) continue;
    process.retired = true;
    role->set_role(engine::Role::kNone);
  }
  role = nullptr;
}

void PluginRunners::back_off() {
  backoff_ = std::clamp(2 * backoff_, kFirstBackoff, kLongestBackoff);
  next_start_ = context_.engine.now() + backoff_;
  timer_.fire_by(next_start_);
}

void PluginRunners::review_serving() {
  if (serving_ == nullptr) return;
  if (serving_->ever_ran_job() && !wanted_) backoff_ = {};
  if (serving_->status() == Status::kDead) {
    deaths_.write(log::Level::kWarning, fmt::format("plugin {}: {}", name_, serving_->trouble()));
    // One that dies soon and with no job to blame would otherwise be restarted without rest.
    if (!serving_->ever_ran_job() && context_.engine.now() - last_death_ < kLongestBackoff) {
      back_off();
    }
    last_death_ = context_.engine.now();
    serving_ = nullptr;
  } else if (serving_->is_stuck()) {
    serving_is_unfit_ = true;
  }
}

void PluginRunners::review_quarantine() {
  const Instant now = context_.engine.now();
  const bool suspects_wait = build_ && group_.has_suspects();
  if (!suspects_wait && quarantine_.empty()) return;
  for (RunnerProcess* runner : quarantine_.remove_spent(suspects_wait)) {
    if (runner->has_failed() && !runner->ever_ran_job()) back_off();
    retire(runner);
  }
  quarantine_.note_sendings(now);
  if (!suspects_wait) return;
  const Instant due = std::max(quarantine_.next_runner_due(), next_start_);
  if (now < due) {
    timer_.fire_by(due);
  } else if (RunnerProcess* runner = start(*build_, {.min_threads = {1}, .max_threads = 1})) {
    quarantine_.add(*runner);
  }
}

void PluginRunners::review_processes() {
  const Instant now = context_.engine.now();
  std::size_t draining = 0;
  for (Process& process : processes_ | std::views::reverse) {
    RunnerProcess& runner = *process.runner;
    if (runner.status() >= Status::kDying) continue;
    check_memory(process);
    process.unfit |= runner.is_stuck();
    if (runner.status() == Status::kLoading) {
      if (process.retired || now >= process.load_deadline) {
        if (!process.retired) slow_loads_ = std::min(slow_loads_ + 1, kMostDoublings);
        runner.kill("it took longer than its load_timeout", true);
      }
      timer_.fire_by(process.load_deadline);
    } else if (process.retired && runner.job_count() == 0) {
      process.unfit ? runner.kill("its runner was retired", true) : runner.dismiss();
    } else if (process.retired && process.unfit) {
      process.drain_deadline =
          std::min(process.drain_deadline, now + context_.settings.drain_timeout);
      if (now >= process.drain_deadline || ++draining > kMostDraining) {
        runner.kill("its runner was retired for being stuck or over its memory_limit", true);
      }
      timer_.fire_by(process.drain_deadline);
    }
  }
  std::erase_if(processes_, [this](const Process& process) {
    const RunnerProcess* runner = process.runner.get();
    return runner->status() == Status::kDead && runner != serving_ && runner != candidate_ &&
           !quarantine_.contains(runner);
  });
}

std::size_t PluginRunners::resident_bytes() const {
  std::size_t total = 0;
  for (const Process& process : processes_) total += process.runner->resident_bytes();
  return total;
}

// Looks only while there is work, so that an idle daemon stays asleep.
void PluginRunners::check_memory(Process& process) {
  RunnerProcess& runner = *process.runner;
  if (runner.job_count() == 0 && runner.jobs_sent() == process.jobs_at_check) return;
  const std::size_t limit = context_.settings.plugin(name_).memory_limit;
  if (limit == 0) {
    process.jobs_at_check = runner.jobs_sent();
    return;
  }
  if (context_.engine.now() >= process.next_memory_check) {
    process.next_memory_check = context_.engine.now() + kMemoryCheckInterval;
    if (runner.job_count() == 0) process.jobs_at_check = runner.jobs_sent();
    const std::size_t used = runner.largest_process_bytes();
    const std::string cause = fmt::format("the runner used {}, over its memory_limit of {}",
                                          format_size(used), format_size(limit));
    if (used > limit && !process.unfit) {
      process.unfit = true;
      deaths_.write(log::Level::kWarning, fmt::format("plugin {}: {}", name_, cause));
      serving_is_unfit_ |= &runner == serving_;
      timer_.fire_by(context_.engine.now());
    }
    if (used > (quarantine_.contains(&runner) ? limit : 2 * limit) && runner.job_count() > 0) {
      runner.kill(cause, false);
    }
  }
  timer_.fire_by(process.next_memory_check);
}

}  // namespace jobmill::supervisor
