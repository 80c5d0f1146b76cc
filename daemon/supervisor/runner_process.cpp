#include "supervisor/runner_process.hpp"

#include <sched.h>

#include <csignal>

#include "base/exec_task.hpp"
#include "base/text.hpp"
#include "protocol/users.hpp"

namespace jobmill::supervisor {
namespace {

constexpr Duration kTimeToLeave = std::chrono::seconds(3);

// The cluster has left out the folder of a guest that may not choose one.
std::string_view folder_for(const commands::Command& command, const engine::Job& job) {
  if (!command.cwd.empty()) return command.cwd;
  const engine::UserId user = job.lane->user->id;
  const engine::TaskPolicy& policy = job.lane->task->policy;
  const bool is_trusted = protocol::is_operator(user) || engine::is_guest(user);
  return policy.takes_callers_folder(is_trusted) ? job.options->cwd : policy.defaults.cwd;
}

}  // namespace

RunnerProcess::RunnerProcess(Context& context, std::string plugin_name, Build build,
                             const pool::Settings& pool)
    : RunnerProcess(context, std::move(plugin_name), std::move(build), Ends{}) {
  link_.write(link::Type::kSetup, 0, pool, context.settings.kill_grace, build_.settings);
}

RunnerProcess::RunnerProcess(Context& context, std::string plugin_name, Build build, Ends ends)
    : context_(context),
      plugin_name_(std::move(plugin_name)),
      build_(std::move(build)),
      table_(ends.table.get()),
      link_(context.loop, table_, ends.to_runner, ends.to_daemon, *this),
      last_chance_(context.loop, [this] { kill("its runner closed the link", false); }),
      pid_(context.launcher.launch(plugin_name_,
                                   {ends.to_runner.theirs.get(), ends.to_daemon.theirs.get(),
                                    ends.table.get(), build_.image->memory.get()},
                                   build_.environment)) {}

std::size_t RunnerProcess::resident_bytes() const {
  const std::string text = read_file(fmt::format("/proc/{}/statm", pid_)).value_or("");
  const auto pages = split(text, ' ');  // size, resident, and of those backed by files
  if (pages.size() < 3) return 0;
  return (parse_count(pages[1]) - parse_count(pages[2])) * ::getpagesize();
}

std::set<pid_t> RunnerProcess::sessions() {
  std::set<pid_t> found{pid_};
  for (std::uint32_t slot = 0; slot < uses_.size(); ++slot) {
    if (const pid_t program = table_[slot].process; program > 1) found.insert(program);
  }
  return found;
}

void RunnerProcess::configure(const pool::Settings& pool) {
  link_.write(link::Type::kConfigure, 0, pool, context_.settings.kill_grace);
}

void RunnerProcess::request_report() {
  if (link_.is_backed_up() && reports_owed_ > 0) return;
  link_.write(link::Type::kReport, 0);
  ++reports_owed_;
}

bool RunnerProcess::flush() {
  if (std::exchange(owes_purge_, false)) link_.write(link::Type::kPurge, 0);
  return link_.flush();
}

void RunnerProcess::tidy() {
  link_.shrink();
  if (slots_in_use() > 0 || status_ != Status::kReady || uses_.empty()) return;
  table_.release_slots();
  uses_ = std::vector<SlotUse>();
  forget_slots();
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
}

void RunnerProcess::bury(int wait_status) {
  link_.read_to_end();
  const engine::Loss loss = describe_death(wait_status);
  trouble_ = loss.failure.message;
  status_ = Status::kDead;
  last_chance_.cancel();
  context_.engine.executor_lost(*this, loss);
}

bool RunnerProcess::has_credit() const {
  return sent_ < credit_ && status_ == Status::kReady && slots_in_use() < table_.size() &&
         !link_.is_backed_up();
}

std::optional<engine::Failure> RunnerProcess::send(const engine::Job& job, bool announces_start) {
  if (job.slot == uses_.size()) uses_.emplace_back();
  SlotUse& use = uses_[job.slot];
  if (++use.ticket == 0) use.ticket = 1;  // zero is what a fresh slot holds
  if (std::exchange(use.orders_given, 0) != 0) table_[job.slot].orders = 0;

  const engine::Task& task = *job.lane->task;
  const std::string prerequisites = engine::prerequisites_json(job);
  std::string_view cwd = job.options->cwd;
  std::string_view args = job.args();
  std::string filled;
  if (task.policy.is_command && task.name != kExecTask) {
    const commands::Command& command = context_.settings.commands.at(task.name);
    cwd = folder_for(command, job);
    // Admission has tried this already, but without the values of a parent or of prerequisites.
    try {
      args = filled = commands::fill(command, {args, prerequisites});
    } catch (const Error& error) {
      return engine::Failure{engine::Kind::kException, error.what(), true};
    }
  }
  const engine::GeneratedId generated(job.serial);
  const link::JobFields fields{use.ticket,      task.entry,    job.attempts + 1,
                               announces_start, job.awaits_go, job.options->timeout.has_value()};
  link_.write(link::Type::kJob, job.slot, fields, job.name_size > 0 ? job.name() : generated.view(),
              cwd, prerequisites, args);
  ++sent_;
  return std::nullopt;
}

bool RunnerProcess::recall(std::uint32_t slot) {
  if (!table_[slot].recall(uses_[slot].ticket)) return false;
  owes_purge_ = true;
  return true;
}

std::optional<Instant> RunnerProcess::started_at(std::uint32_t slot) {
  if (!table_[slot].started(uses_[slot].ticket)) return std::nullopt;
  ever_ran_job_ = true;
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
  has_stuck_job_ = true;
  const pid_t thread = table_[slot].thread;
  if (::access(fmt::format("/proc/{}/task/{}", pid_, thread).c_str(), F_OK) != 0) return;
  const sched_param none{};
  ::sched_setscheduler(thread, SCHED_IDLE, &none);
}

}  // namespace jobmill::supervisor
