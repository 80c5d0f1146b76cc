#include "app/daemon.hpp"

#include "api/stats.hpp"
#include "app/signals.hpp"
#include "base/exit_codes.hpp"
#include "base/memory.hpp"
#include "base/text.hpp"
#include "pool/limits.hpp"
#include "protocol/users.hpp"
#include "server/socket_file.hpp"

namespace jobmill::app {
namespace {

constexpr Duration kTidyInterval = std::chrono::seconds(1);
constexpr Duration kTimeToMarkStop = std::chrono::milliseconds(500);
constexpr Duration kTimeForRecoveryStep = std::chrono::seconds(90);

void show_progress(const std::string& progress) {
  log::info("{}", progress);
  Systemd::extend_timeout(kTimeForRecoveryStep, progress);
}

// Serials start from the clock, so that an id is not given twice even if its job has expired.
engine::Serial first_serial(const store::Store& store) {
  constexpr engine::Serial kSerialsEachMicrosecond = 32;
  return std::max(store.opening().last_serial + 1,
                  wall_now().time_since_epoch().count() * kSerialsEachMicrosecond);
}

std::vector<std::string> changed_sections(const settings::Settings& before,
                                          const settings::Settings& after) {
  std::vector<std::pair<std::string, std::string>> differing;
  std::ranges::set_symmetric_difference(before.sections, after.sections,
                                        std::back_inserter(differing));
  return keys_of(std::map(differing.begin(), differing.end()));
}

std::vector<api::KindListing> kinds_in(const supervisor::RunnerProcess& runner) {
  std::vector<api::KindListing> kinds;
  for (const pool::KindReport& report : runner.kind_reports()) {
    const supervisor::Kinds::Name* name = runner.kinds().name_of(report.kind);
    if (name != nullptr) kinds.push_back({name->task, name->program, report});
  }
  return kinds;
}

api::Reloaded refuse_reload(const std::string& cause) {
  const std::string message = cause + "; the old settings stay in force";
  log::error("{}", message);
  return {.refusal = Error(message)};
}

}  // namespace

settings::Machine this_machine() {
  return {.cpus = static_cast<double>(pool::usable_cores()),
          .memory = static_cast<std::size_t>(pool::read_supply().limit[pool::kMemory])};
}

Daemon::Daemon(Flags flags, settings::Settings settings, const Invocation& invocation,
               Handover given)
    : flags_(std::move(flags)),
      settings_(std::move(settings)),
      given_(std::move(given)),
      store_(
          settings_.state_dir, [this](io::Handler work) { loop_.post(std::move(work)); },
          show_progress),
      engine_(events_, first_serial(store_)),
      scheduler_(engine_, own_identity_.user(), store_.opening().marks),
      program_check_(loop_, supervisor_, invocation) {
  loop_.on_signals({kSignals.begin(), kSignals.end()}, [this](int signal) { on_signal(signal); });
  metrics_ = open_metrics(settings_.metrics_listen);
  engine_.set_time(Clock::now(), wall_now());
  apply_sizes();
  apply_policies();
  service_.access_tokens.restore(store_.opening().token_marks);  // first, as it names users
  supervisor_.reload([this](const supervisor::Changes&) { open_for_clients(); });
  recover();
  apply_settings();
  schedule_owners_.restore(store_.opening().marks);
  committer_.emplace(loop_, engine_, store_);
  if (!settings_.cluster.url.empty()) {
    cluster_.emplace(loop_, engine_, own_gate_, settings_.cluster, store_.opening().identity);
  }
}

Daemon::~Daemon() { hold_signals(); }

std::optional<Handover> Daemon::run() {
  take_signals();
  loop_.run([this] { engine_.set_time(Clock::now(), wall_now()); }, [this] { end_round(); });
  if (!shutdown_ || shutdown_->aim() == Shutdown::Aim::kStop) return std::nullopt;
  Systemd::extend_timeout(kTimeForRecoveryStep, "Restarting");
  socket_.hand_over();
  return Handover{server_.take_listener(), socket_.is_systemds()};
}

// For as long as it gets on, systemd is asked to wait.
void Daemon::recover() {
  constexpr std::size_t kJobsBetweenNotices = 10'000;
  std::size_t count = 0;
  for (const engine::TaskMark& mark : store_.opening().task_marks) {
    engine_.recover(mark);
    if (!mark.is_paused) continue;
    log::info("{} paused; `jobmill resume` undoes that",
              mark.task.empty() ? "all tasks are" : quoted_name(mark.task) + " is");
  }
  store_.for_each_key_mark([this](const engine::KeyMark& mark) { engine_.recover(mark); });
  store_.start([&](const engine::StoredJob& job) {
    if (count % kJobsBetweenNotices == 0) {
      Systemd::extend_timeout(kTimeForRecoveryStep, fmt::format("Recovered {} jobs so far", count));
    }
    ++count;
    engine_.recover(job, store_.opening().daemon_died);
  });
  if (engine_.job_count() > 0) log::info("recovered {} unfinished jobs", engine_.job_count());

  // Events name these users, and cannot wait for the name service.
  std::set<engine::UserId> users{0, own_identity_.user()};
  for (const engine::UserFigures& each : engine_.users()) users.insert(each.user);
  for (const engine::UserId user : users) protocol::user_name(user);
}

void Daemon::open_for_clients() {
  if (shutdown_) return;
  // Again, since a rate that a task's own code asks for was not known at the first time.
  for (const engine::TaskMark& mark : store_.opening().task_marks) engine_.recover(mark);
  if (!given_.listener) {
    socket_.open(settings_.socket);
  } else if (given_.is_systemds) {
    socket_.adopt(std::move(given_.listener));
  } else {
    socket_.resume(std::move(given_.listener), settings_.socket);
  }
  service_.tokens.set_socket(socket_.path());
  log::info("jobmilld {} is ready on {}", JOBMILL_VERSION,
            socket_.is_systemds() ? "systemd's socket" : settings_.socket.path);
  announce_ready();
}

void Daemon::announce_ready() const {
  Systemd::notify("READY=1", fmt::format("Serving {} tasks", supervisor_.tasks().size()));
}

void Daemon::apply_sizes() {
  const store::Volume volume = store_.volume();
  engine::QueueLimits queue = settings_.queue;
  queue.max_disk = std::min(queue.max_disk, volume.for_backlog());
  engine_.set_limits({.queue = queue,
                      .kill_grace = settings_.kill_grace,
                      .max_output = max_output(),
                      .longest_block = settings_.results.stall_timeout / 4,
                      .own_user = own_identity_.user(),
                      .batch_bytes = volume.for_batch(),
                      .outcome_lull = std::chrono::milliseconds(20),
                      .pages = store_.opening().pages});
  supervisor_.configure_pools();
}

// One piece of output may be this large, and a commit must have room for it.
std::size_t Daemon::max_output() const {
  return std::min(settings_.retention.max_output, store_.volume().for_one_piece());
}

void Daemon::apply_policies() {
  supervisor_.apply_policies();
  engine_.set_resources(settings_.resources.on(this_machine()));
}

void Daemon::apply_settings() {
  log::configure(settings_.log.level, settings_.log.json);
  const settings::Retention& retention = settings_.retention;
  store_.set_retention({retention.succeeded, retention.failed, retention.max_bytes, max_output()});
  scheduler_.configure(settings_.schedules);
}

std::unique_ptr<metrics::Endpoint> Daemon::open_metrics(const std::string& listen) {
  if (listen.empty()) return nullptr;
  return std::make_unique<metrics::Endpoint>(
      loop_, listen, [this](const metrics::Endpoint::Deliver& deliver) {
        supervisor_.refresh_reports([this, deliver] {
          deliver(api::prometheus_text(api::gather_stats(service_, own_identity_)));
        });
      });
}

std::map<std::string, api::TaskListing> Daemon::tasks() const {
  std::map<std::string, api::TaskListing> listed;
  for (const auto& [name, task] : supervisor_.tasks()) {
    listed[name] = {task.description, task.plugin->name(), task.parameters,
                    task.plugin->only_crashes(task.entry)};
  }
  return listed;
}

std::vector<api::PluginListing> Daemon::plugins() const {
  std::vector<api::PluginListing> listed;
  for (const supervisor::PluginRunners& plugin : supervisor_.plugins()) {
    if (plugin.tasks().empty() && plugin.error().empty()) continue;
    listed.push_back({.name = plugin.name(),
                      .build = plugin.build_hash(),
                      .path = plugin.path(),
                      .error = plugin.error(),
                      .is_outdated = plugin.is_outdated()});
    if (const supervisor::RunnerProcess* runner = plugin.serving()) {
      listed.back().pid = runner->pid();
      listed.back().report = runner->report();
      listed.back().kinds = kinds_in(*runner);
    }
  }
  return listed;
}

std::size_t Daemon::memory_of(const std::string& plugin) const {
  for (const supervisor::PluginRunners& runners : supervisor_.plugins()) {
    if (runners.name() == plugin) return runners.resident_bytes();
  }
  return 0;
}

std::optional<protocol::ClusterStatus> Daemon::cluster() const {
  return cluster_ ? std::optional(cluster_->status()) : std::nullopt;
}

// Reading the settings asks the name service and the disk, so it is an errand.
void Daemon::reload(AfterReload done) {
  errands_.run([this, flags = flags_, done = std::move(done)]() -> io::Handler {
    try {
      return [this, done, fresh = flags.load_settings()] { finish_reload(fresh, done); };
    } catch (const std::runtime_error& error) {
      return [done, cause = std::string(error.what())] { done(refuse_reload(cause)); };
    }
  });
}

void Daemon::require_same_places(const settings::Settings& fresh) const {
  if (fresh.socket.path != settings_.socket.path || fresh.state_dir != settings_.state_dir ||
      fresh.cluster != settings_.cluster) {
    throw Error("a change to socket.path, state_dir or cluster needs a stop and a start");
  }
}

// Does all that can fail.
void Daemon::prepare_for(const settings::Settings& fresh) {
  require_same_places(fresh);
  const bool metrics_move = fresh.metrics_listen != settings_.metrics_listen;
  auto metrics = metrics_move ? open_metrics(fresh.metrics_listen) : nullptr;
  socket_.set_access(fresh.socket);
  if (metrics_move) metrics_ = std::move(metrics);
}

void Daemon::finish_reload(settings::Settings fresh, const AfterReload& done) {
  if (engine_.is_shutting_down()) {
    done({.refusal = Error(Reason::kShuttingDown, "the daemon is stopping")});
    return;
  }
  try {
    prepare_for(fresh);
  } catch (const std::runtime_error& error) {
    done(refuse_reload(error.what()));
    return;
  }
  Systemd::notify("RELOADING=1", "Reloading");
  const std::vector<std::string> sections = changed_sections(settings_, fresh);
  settings_ = std::move(fresh);
  apply_sizes();
  apply_policies();
  apply_settings();
  supervisor_.reload([this, done, sections](const supervisor::Changes& changes) {
    log::info("reloaded");
    if (!shutdown_) announce_ready();
    done({.added = changes.added,
          .replaced = changes.replaced,
          .removed = changes.removed,
          .sections = sections,
          .errors = changes.errors,
          .warnings = changes.warnings});
  });
}

// --check only reads the settings. Whether they fit what is in use can be seen only from here.
void Daemon::check_restart(const Restart::Done& done) {
  errands_.run([this, flags = flags_, done]() -> io::Handler {
    std::optional<settings::Settings> fresh;
    try {
      fresh = flags.load_settings();
    } catch (const std::runtime_error&) {
      fresh.reset();  // they may be written for the new program
    }
    return [this, done, fresh] {
      if (const auto objection = fresh ? objection_to(*fresh) : std::nullopt) {
        done(objection);
      } else {
        program_check_.run(done);
      }
    };
  });
}

std::optional<Error> Daemon::objection_to(const settings::Settings& fresh) {
  try {
    require_same_places(fresh);
    if (fresh.metrics_listen != settings_.metrics_listen) open_metrics(fresh.metrics_listen);
    if (!socket_.is_systemds()) server::check_group_is_ours(fresh.socket);
  } catch (const std::runtime_error& error) {
    return Error(error.what());
  }
  return std::nullopt;
}

void Daemon::on_signal(int signal) {
  if (signal == SIGCHLD) {
    supervisor_.reap_children();
  } else if (signal == SIGHUP) {
    reload([](const api::Reloaded&) {});
  } else if (!shutdown_) {
    restart_.call_off();
    begin_shutdown(Shutdown::Aim::kStop);
  } else if (shutdown_->aim() == Shutdown::Aim::kRestart) {
    restart_.call_off();
    shutdown_->stop_instead();
  } else {
    log::warn("stopping at once");
    socket_.release();
    store_.mark_stopped().wait_for(kTimeToMarkStop);  // so that no job is blamed for it
    log::flush();
    ::_exit(kFailure);  // each runner sees its link close
  }
}

void Daemon::end_round() {
  engine_.set_time(Clock::now(), wall_now());
  schedule_owners_.start_due();
  engine_.settle();
  // Runners, the disk and clients wait for these writes, so they also go before the reviews.
  bool more_to_do = supervisor_.flush();
  committer_->pump();
  more_to_do |= server_.flush();

  more_to_do |= supervisor_.review();
  restart_.advance();
  if (shutdown_) shutdown_->advance();
  more_to_do |= supervisor_.flush();
  if (cluster_) more_to_do |= cluster_->pump();
  committer_->pump();
  fetcher_.pump();
  more_to_do |= server_.flush();
  if (more_to_do) loop_.post([] {});

  engine_timer_.fire_by(engine_.next_deadline());
  date_timer_.fire_by(std::min(engine_.next_date(), scheduler_.next_due()));
  if (loop_.had_traffic()) {
    had_traffic_ = true;
    most_jobs_ = std::max(most_jobs_, engine_.job_count());
    tidy_timer_.fire_by(engine_.now() + kTidyInterval);
    release_memory_of_backlog();
  }
}

// The allocator stands still meanwhile, so a large backlog's memory goes back in pieces.
void Daemon::release_memory_of_backlog() {
  constexpr std::size_t kJobsInPiece = 40'000;
  constexpr std::size_t kFewestLeft = 100'000;  // fewer come and go with each burst of calls
  const std::size_t jobs = engine_.job_count();
  jobs_at_release_ = std::max(jobs_at_release_, jobs);
  if (jobs < kFewestLeft || jobs + kJobsInPiece > jobs_at_release_) return;
  jobs_at_release_ = jobs;
  release_freed_memory();
}

// Gives memory back once a backlog has drained or traffic has stopped, and then sleeps for good.
void Daemon::tidy() {
  constexpr std::size_t kLargeBacklog = 20'000;
  server_.tidy();
  const bool is_quiet = !std::exchange(had_traffic_, false);
  if (!is_quiet) tidy_timer_.start(kTidyInterval);
  if (!is_quiet && most_jobs_ < kLargeBacklog + 2 * engine_.job_count()) return;
  most_jobs_ = 0;
  jobs_at_release_ = 0;
  supervisor_.tidy();
  service_.json.shrink();
  engine_.shrink();
  store_.shrink();
}

void Daemon::begin_shutdown(Shutdown::Aim aim) {
  shutdown_.emplace(Shutdown::Parts{loop_, settings_, store_, engine_, supervisor_, server_,
                                    socket_, *committer_, cluster_},
                    aim);
}

}  // namespace jobmill::app
