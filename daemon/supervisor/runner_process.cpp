#include "supervisor/runner_process.hpp"

#include <sched.h>

#include <csignal>

#include "base/exec_task.hpp"
#include "base/json_object.hpp"
#include "base/paths.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
#include "protocol/users.hpp"
#include "supervisor/death.hpp"
#include "supervisor/excuses.hpp"

namespace jobmill::supervisor {
namespace {

constexpr Duration kTimeToLeave = std::chrono::seconds(3);

// A dying process closes its link a moment before it can be waited for.
constexpr Duration kTimeToDie = std::chrono::seconds(1);

// A guest has the daemon's user, and its host has left out a folder that it may not choose.
std::string_view folder_for(const commands::Command& command, engine::JobView job) {
  if (!command.cwd.empty()) return command.cwd;
  const engine::TaskPolicy& policy = job.task().policy;
  const bool may_choose = policy.takes_callers_folder(protocol::is_operator(job.user()));
  return may_choose ? job.options().cwd : policy.defaults.cwd;
}

// What an interpreter is to load. The version is that of runner/foreign/messages.hpp.
std::string first_message(const std::string& plugin_name, const Build& build) {
  const Source& source = build.image->source;
  JsonObject message;
  message.scalar("version", 2).text("plugin", plugin_name).raw("path", json_bytes(source.path));
  message.scalar("stack_size", build.stack_size);
  return message.text("module", source.python->module).raw("settings", build.settings).close();
}

}  // namespace

RunnerProcess::RunnerProcess(Context& context, engine::GroupHandle group,
                             const std::string& plugin_name, Build build,
                             const pool::Settings& pool)
    : RunnerProcess(context, group, plugin_name, std::move(build), Ends{}) {
  pool_ = pool;
  const Duration kill_grace = context.settings.kill_grace;
  const std::uint32_t row = place_.row().value_or(link::kNoRow);
  if (const auto& python = build_.image->source.python) {
    link_.write(link::Type::kSetup, 0, pool, kill_grace, build_.stack_size, row,
                first_message(plugin_name, build_), python->interpreter, python_script_path(),
                python->cwd);
  } else {
    link_.write(link::Type::kSetup, 0, pool, kill_grace, build_.stack_size, row, build_.settings);
  }
}

RunnerProcess::RunnerProcess(Context& context, engine::GroupHandle group,
                             const std::string& plugin_name, Build build, Ends ends)
    : context_(context),
      plugin_name_(plugin_name),
      build_(std::move(build)),
      table_(ends.table.get()),
      link_(context.loop, table_, ends.to_runner, ends.to_daemon, *this),
      last_chance_(context.loop, [this] { kill("its runner closed the link", false); }),
      pid_(context.launcher.launch(
          plugin_name, build_.image->source.python.has_value(),
          {ends.to_runner.theirs.get(), ends.to_daemon.theirs.get(), ends.table.get(),
           build_.image->copy.descriptor(), context.budget.descriptor()},
          build_.environment)),
      slots_(context.engine.add_executor(*this, {.controls = this, .can_be_blamed = true}, group)) {
}

std::size_t RunnerProcess::resident_bytes() {
  return private_memory_of(pid_) + table_.interpreter_memory().in_all;
}

std::size_t RunnerProcess::largest_process_bytes() {
  return std::max<std::size_t>(private_memory_of(pid_), table_.interpreter_memory().of_largest);
}

std::set<pid_t> RunnerProcess::sessions() {
  std::set<pid_t> found{pid_};
  for (std::uint32_t slot = 0; slot < uses_.size(); ++slot) {
    if (const pid_t program = table_[slot].process; program > 1) found.insert(program);
  }
  return found;
}

void RunnerProcess::configure(const pool::Settings& pool) {
  pool_ = pool;
  link_.write(link::Type::kConfigure, 0, pool, context_.settings.kill_grace);
}

void RunnerProcess::request_report() {
  if (link_.is_backed_up() && reports_owed_ > 0) return;
  link_.write(link::Type::kReport, 0);
  ++reports_owed_;
}

bool RunnerProcess::flush() {
  if (slots_in_use() > 0) watchdog_.note_work();
  if (owes_purge_) link_.write(link::Type::kPurge, 0);
  owes_purge_ = false;
  return link_.flush();
}

void RunnerProcess::tidy() {
  link_.shrink();
  if (slots_in_use() > 0 || status_ != Status::kReady || uses_.empty()) return;
  table_.release_slots();
  uses_ = std::vector<SlotUse>();
  slots_.forget_slots();
}

void RunnerProcess::dismiss() {
  if (status_ >= Status::kDying) return;
  status_ = Status::kDying;
  deliberate_ = true;
  link_.shut_down();
  last_chance_.start(kTimeToLeave);
}

void RunnerProcess::kill(std::string cause, bool deliberate) {
  if (status_ == Status::kDead) return;
  if (trouble_.empty()) trouble_ = std::move(cause);
  deliberate_ |= deliberate;
  status_ = Status::kDying;
  ::kill(pid_, SIGKILL);
  watchdog_.note_kill();
}

void RunnerProcess::bury(int wait_status) {
  link_.read_to_end();
  engine::Loss loss = describe_death(wait_status, table_.crash_note(), trouble_, *build_.image);
  loss.deliberate = deliberate_;
  if (!deliberate_) note_crash(loss);
  trouble_ = loss.failure.message;
  status_ = Status::kDead;
  last_chance_.cancel();
  watchdog_.note_end();
  place_.leave();
  callers_.clear();
  tokens_.clear();
  slots_.lost(loss);
}

// It counts against the culprit's task, or against that of a job that ran alone.
void RunnerProcess::note_crash(const engine::Loss& loss) {
  for (std::uint32_t slot = 0; slot < uses_.size(); ++slot) {
    if (!slots_.in_use(slot)) continue;
    const bool ran_alone = slots_in_use() == 1 && table_[slot].started(uses_[slot].ticket);
    if (slot != loss.culprit && !ran_alone) continue;
    const std::uint32_t task = uses_[slot].task;
    const bool is_news = build_.track_record->note_crash(task);
    if (!is_news) continue;
    log::error("plugin {}: build {} has crashed on every job of {} so far; put back one that works",
               plugin_name_, build_.image->build, quoted_name(tasks_.at(task).name));
  }
}

void RunnerProcess::bury_overdue() {
  log::warn("plugin {}: its runner {} has not died of SIGKILL, and is left behind", plugin_name_,
            pid_);
  if (trouble_.empty()) trouble_ = "the runner died, but for a thread that is stuck in the kernel";
  bury(0);  // how it ended cannot be learnt yet
}

bool RunnerProcess::has_credit() const { return sent_ < credit_ && can_be_sent_to(); }

bool RunnerProcess::can_be_sent_to() const {
  return status_ == Status::kReady && slots_in_use() < table_.size() && !link_.is_backed_up();
}

std::optional<engine::Failure> RunnerProcess::send(engine::JobView job,
                                                   const engine::Sending& sending) {
  if (sending.slot == uses_.size()) uses_.emplace_back();
  SlotUse& use = uses_[sending.slot];
  if (++use.ticket == 0) use.ticket = 1;  // zero is what a fresh slot holds
  if (use.orders_given != 0) table_[sending.slot].orders = 0;
  use.orders_given = 0;
  use.task = job.task().entry;

  if (job.task().policy.is_command) return send_command(job, sending);
  const std::string prerequisites = job.prerequisites_json();
  write_job(job, sending, {job.options().cwd, prerequisites, job.args()});
  return std::nullopt;
}

std::optional<engine::Failure> RunnerProcess::send_command(engine::JobView job,
                                                           const engine::Sending& sending) {
  const std::string prerequisites = job.prerequisites_json();
  JobTexts texts{job.options().cwd, prerequisites, job.args()};
  std::string filled;
  std::string token;
  try {
    if (job.task().name != kExecTask) {
      const commands::Command& command = context_.settings.commands.at(job.task().name);
      texts.cwd = folder_for(command, job);
      // Admission has tried this already, but without the values of a parent or of prerequisites.
      filled = commands::fill(command, {texts.args, prerequisites});
      texts.args = filled;
    }
    token = make_token({job.serial(), sending.run_number}, sending.slot);
    texts.token = token;
  } catch (const Error& error) {
    return engine::Failure{engine::Kind::kException, error.what(), true};
  }
  write_job(job, sending, texts);
  return std::nullopt;
}

void RunnerProcess::write_job(engine::JobView job, const engine::Sending& sending,
                              const JobTexts& texts) {
  const auto& [cwd, prerequisites, args, token] = texts;
  const engine::GeneratedId generated(job.serial());
  const std::string_view request_id = job.name().empty() ? generated.view() : job.name();
  const engine::Options& options = job.options();
  const link::JobFields fields{.ticket = uses_[sending.slot].ticket,
                               .task = job.task().entry,
                               .kind = kinds_.of(job, context_.json),
                               .attempt = job.next_attempt(),
                               .priority = options.priority.value_or(0),
                               .seat = context_.budget.seat_of(job.user()),
                               .announces_start = sending.announces_start,
                               .awaits_go = sending.awaits_go,
                               .has_terms = options.timeout || !options.needs.empty() ||
                                            !token.empty() || options.rerun == false};
  if (fields.has_terms == 0) {
    link_.write(link::Type::kJob, sending.slot, fields, request_id, cwd, prerequisites, args);
  } else {
    const link::Terms terms{options.timeout.value_or(Duration()), options.needs.cpus(),
                            static_cast<std::int64_t>(options.needs.memory()),
                            options.rerun == false};
    link_.write(link::Type::kJob, sending.slot, fields, request_id, cwd, prerequisites, args, terms,
                sending.shares, token);
  }
  ++sent_;
}

// Every command wants one, so it goes along and saves a round trip.
std::string RunnerProcess::make_token(engine::RunId run, std::uint32_t slot) {
  tokens_.erase(slot);
  return tokens_.try_emplace(slot, context_.service.tokens, run).first->second.json();
}

bool RunnerProcess::recall(std::uint32_t slot) {
  if (!table_[slot].recall(uses_[slot].ticket)) return false;
  owes_purge_ = true;
  return true;
}

std::optional<Instant> RunnerProcess::started_at(std::uint32_t slot) {
  if (!table_[slot].started(uses_[slot].ticket)) return std::nullopt;
  has_seen_a_start_ = true;
  return std::clamp(table_[slot].started_at.load(), Instant(), context_.engine.now());
}

void RunnerProcess::order(std::uint32_t slot, engine::Orders orders, bool wakes) {
  table_[slot].orders = ++uses_[slot].orders_given << link::kOrderBits |
                        (orders.cancel ? link::kCancel : 0) | (orders.hold ? link::kHold : 0) |
                        (orders.go ? link::kGo : 0);
  if (wakes) link_.write(link::Type::kWake, slot);
}

void RunnerProcess::send_input(std::uint32_t slot, const engine::Input& input) {
  link_.write(link::Type::kInput, slot, input.last, input.bytes);
}

void RunnerProcess::abandon(std::uint32_t slot) {
  is_stuck_ = true;
  const pid_t thread = table_[slot].thread;
  if (::access(folder_of_thread(thread, pid_).c_str(), F_OK) != 0) return;
  const sched_param none{};
  ::sched_setscheduler(thread, SCHED_IDLE, &none);
}

Duration RunnerProcess::time_excused(std::uint32_t slot) {
  if (pool_.grow_when == pool::GrowWhen::kBusy) return {};  // its size is the operator's choice
  return time_lost_by(table_[slot], pid_, place_.crowded_at(), context_.engine.now());
}

void RunnerProcess::on_closed() {
  status_ = std::max(status_, Status::kDying);
  if (!last_chance_.pending()) last_chance_.start(kTimeToDie);
}

void RunnerProcess::on_corrupt(const link::Corrupt& error) {
  kill(fmt::format("the plugin corrupted its runner: {}", error.what()), false);
}

void RunnerProcess::on_loaded(std::vector<TaskEntry> tasks) {
  if (status_ != Status::kLoading) return;
  try {
    for (TaskEntry& task : tasks) {
      if (task.defaults.empty()) continue;
      task.declared = settings::read_declared(context_.settings, task.name, task.defaults);
    }
  } catch (const Error& error) {
    on_load_failed(error.what(), false);
    return;
  }
  tasks_ = std::move(tasks);
  for (const TaskEntry& task : tasks_) kinds_.add_task(task.name);
  status_ = Status::kReady;
}

void RunnerProcess::on_load_failed(std::string cause, bool worth_retrying) {
  if (status_ != Status::kLoading) return;
  trouble_ = std::move(cause);
  worth_retrying_ = worth_retrying;
  status_ = Status::kRefused;
}

void RunnerProcess::on_pool_state(bool is_held, bool is_stalled) {
  is_held_ = is_held;
  const bool was_stalled = std::exchange(is_stalled_, is_stalled);
  if (is_stalled && !was_stalled) on_warning(pool::describe_stall(pool_.max_threads));
}

void RunnerProcess::on_warning(std::string_view text) {
  warnings_.write(log::Level::kWarning, fmt::format("plugin {}: {}", plugin_name_, text));
}

void RunnerProcess::on_last_words(std::string_view cause) {
  if (trouble_.empty()) trouble_ = cause;
}

void RunnerProcess::on_report(const pool::Report& report, std::vector<pool::KindReport> kinds) {
  report_ = report;
  kind_reports_ = std::move(kinds);
  if (reports_owed_ > 0) --reports_owed_;
}

void RunnerProcess::on_spawn(std::uint32_t slot, std::string_view params) {
  caller_in(slot).spawn_unanswered(params);
}

void RunnerProcess::on_question(std::uint32_t slot, abi::Question question,
                                std::string_view params) {
  caller_in(slot).ask(question, params);
}

void RunnerProcess::on_slot_ended(std::uint32_t slot, bool has_run) {
  if (has_run) build_.track_record->note_orderly_end(uses_[slot].task);
  if (!callers_.empty()) callers_.erase(slot);
  if (!tokens_.empty()) tokens_.erase(slot);
}

// A job that has been abandoned has no run, so all that it asks is refused.
api::JobCaller& RunnerProcess::caller_in(std::uint32_t slot) {
  if (const auto known = callers_.find(slot); known != callers_.end()) return known->second;
  const auto answer = [this, slot](abi::Reply reply, std::string_view text) {
    link_.write(link::Type::kAnswer, slot, reply, text);
  };
  const engine::RunId run = slots_.run_in(slot).value_or(engine::RunId());
  return callers_.try_emplace(slot, context_.service, run, answer).first->second;
}

void RunnerProcess::on_left_stopped() {
  log::warn("plugin {}: its runner {} was stopped by a signal, and is retired", plugin_name_, pid_);
  is_stuck_ = true;
}

}  // namespace jobmill::supervisor
