// The methods that show or steer the daemon itself.
#include "base/text.hpp"
#include "protocol/json_object.hpp"
#include "server/methods.hpp"

namespace jobmill::server {
namespace {

using protocol::JsonObject;
using supervisor::PluginRunners;

constexpr Duration kJoinCheckInterval = std::chrono::milliseconds(10);

void set_paused(Session& session, protocol::Params& params, const Reply& reply, bool paused) {
  const auto name = params.get("task");
  params.finish();
  require_operator(session);
  engine::Engine& engine = session.service().engine;
  engine::Task* task = name ? engine.queue().find_task(name->label()) : nullptr;
  if (name && (task == nullptr || task->lanes.empty())) {
    task = &granted_task(session, name->label());
  }
  engine.set_paused(task, paused);
  std::vector<std::string> names = keys_of(session.service().supervisor.tasks());
  std::erase_if(names, [&](const std::string& other) {
    return !engine.queue().all_paused && !engine.queue().task(other).paused;
  });
  reply.result(JsonObject().list("paused", names, json_string).close());
}

// The plugin that the call names, or all in service.
std::vector<const PluginRunners*> plugins_in(const Service& service,
                                             const std::optional<protocol::Param>& name) {
  std::vector<const PluginRunners*> chosen;
  std::vector<std::string> names;
  for (const PluginRunners& plugin : service.supervisor.plugins()) {
    if (plugin.tasks().empty()) continue;
    names.push_back(plugin.name());
    if (!name || name->label() == plugin.name()) chosen.push_back(&plugin);
  }
  if (name && chosen.empty()) {
    throw Error("there is no plugin " + quoted_name(name->text()) +
                suggestion(name->text(), names));
  }
  return chosen;
}

pool::Settings& own_pool(settings::Settings& settings, const std::string& plugin) {
  auto& own = settings.plugins[plugin].pool;
  return own ? *own : own.emplace(settings.pool);
}

std::string amount_json(pool::Amount amount) {
  if (amount.value == 0) return R"("auto")";
  return amount.is_multiple ? fmt::format(R"("{}x")", amount.value) : std::to_string(amount.value);
}

std::string sizes_json(const settings::Settings& settings, const pool::Settings& pool) {
  JsonObject threads;
  threads.text("grow_when", pool.grow_when == pool::GrowWhen::kBusy ? "busy" : "blocked");
  threads.scalar("tasks_per_request", pool.tasks_per_request);
  threads.raw("min_threads", amount_json(pool.min_threads)).scalar("max_threads", pool.max_threads);
  threads.raw("grow_step", amount_json(pool.grow_step))
      .raw("shrink_step", amount_json(pool.shrink_step));
  threads.raw("batch", amount_json({pool.batch}))
      .scalar("idle_timeout", to_seconds(pool.idle_timeout));
  JsonObject queue;
  queue.scalar("capacity", settings.queue.capacity).scalar("max_bytes", settings.queue.max_bytes);
  JsonObject results;
  results.scalar("capacity", settings.results.capacity)
      .scalar("max_bytes", settings.results.max_bytes);
  results.scalar("stall_timeout", to_seconds(settings.results.stall_timeout));
  return JsonObject()
      .raw("pool", threads.close())
      .raw("queue", queue.close())
      .raw("results", results.close())
      .close();
}

std::uint32_t threads_of(const PluginRunners& plugin) {
  return plugin.serving() != nullptr ? plugin.serving()->report().threads : 0;
}

// `workers.add` and `workers.dismiss`: moves the floor or the ceiling from the present size.
struct Resizing : std::enable_shared_from_this<Resizing> {
  Resizing(Service& daemon, Reply to) : service(daemon), reply(std::move(to)) {}

  void start(int change) {
    service.supervisor.refresh_reports([self = shared_from_this(), change] {
      for (const PluginRunners* plugin : self->plugins) {
        pool::Settings& pool = own_pool(self->service.settings, plugin->name());
        const std::uint32_t floor = pool.min_threads.resolve(pool.tasks_per_request);
        const std::int64_t present =
            std::min(std::max(threads_of(*plugin), floor), pool.max_threads);
        const auto size = static_cast<std::uint32_t>(
            std::clamp<std::int64_t>(present + change, 1, settings::kMostThreads));
        if (change > 0 || floor > size) pool.min_threads = {size};
        if (change < 0 || pool.max_threads < size) pool.max_threads = size;
      }
      self->service.settings.sections["pool"].clear();
      self->service.supervisor.configure_pools();
      self->check();
    });
  }

  void check() {
    service.supervisor.refresh_reports([self = shared_from_this()] {
      std::uint32_t threads = 0;
      bool have_gone = true;
      for (const PluginRunners* plugin : self->plugins) {
        const std::uint32_t ceiling = self->service.settings.pool_of(plugin->name()).max_threads;
        threads += std::min(threads_of(*plugin), ceiling);
        have_gone &= threads_of(*plugin) <= ceiling;
      }
      if (self->joins && !have_gone && self->reply.session()) {
        self->kept = self;
        self->timer.start(kJoinCheckInterval);
      } else {
        self->reply.result(JsonObject().scalar("threads", threads).close());
      }
    });
  }

  Service& service;
  Reply reply;
  std::vector<const PluginRunners*> plugins;
  bool joins = false;
  std::shared_ptr<Resizing> kept;  // while the timer runs
  io::Timer timer{service.loop, [this] { std::exchange(kept, nullptr)->check(); }};
};

void resize(Session& session, protocol::Params& params, const Reply& reply, int direction) {
  const auto resizing = std::make_shared<Resizing>(session.service(), reply);
  const auto count = params.get("count");
  const auto plugin = params.get("plugin");
  resizing->joins = params.flag("join");
  params.finish();
  require_operator(session);
  resizing->plugins = plugins_in(session.service(), plugin);
  resizing->start(direction *
                  static_cast<int>(count ? count->integer(1, settings::kMostThreads) : 1));
}

std::string schedule_json(const schedules::Scheduler::Entry& entry, const engine::Engine& engine) {
  const engine::ScheduleMark& mark = entry.mark;
  const bool has_run = mark.last_job != 0;
  JsonObject object;
  object.text("name", mark.name).text("cron", entry.schedule.expression);
  object.text("timezone", entry.schedule.zone.name()).text("task", entry.schedule.job.task);
  object.text("next_at", protocol::format_time(entry.next));
  object.raw("last_at", has_run ? json_string(protocol::format_time(mark.last_run)) : "null");
  object.raw("last_request_id",
             has_run ? json_string(engine::GeneratedId(mark.last_job).view()) : "null");
  return object.scalar("running", engine.chain_is_running(mark.name)).close();
}

}  // namespace

void require_operator(const Session& session) {
  if (session.peer().is_operator()) return;
  throw Error(Reason::kForbidden, "only root and the daemon's own user may do this");
}

void list_tasks(Session& session, protocol::Params& params, const Reply& reply) {
  params.finish();
  const Service& service = session.service();
  std::vector<std::string> tasks;
  for (const auto& [name, task] : service.supervisor.tasks()) {
    if (!session.peer().may_run(service.settings, name)) continue;
    const supervisor::RunnerProcess* runner = task.plugin->serving();
    JsonObject object;
    object.text("name", name).text("description", task.description);
    object.text("plugin", task.plugin->name()).text("build", task.plugin->build_hash());
    object.raw("pid", runner != nullptr ? std::to_string(runner->pid()) : "null");
    if (const engine::TaskPolicy& policy = service.engine.queue().task(name).policy;
        policy.is_command) {
      object.scalar("command", true);
      object.scalar("takes_cwd", policy.takes_callers_folder(session.peer().is_operator()));
    }
    tasks.push_back(object.close());
  }
  reply.result(JsonObject().list("tasks", tasks, std::identity()).close());
}

void pause_tasks(Session& session, protocol::Params& params, const Reply& reply) {
  set_paused(session, params, reply, true);
}

void resume_tasks(Session& session, protocol::Params& params, const Reply& reply) {
  set_paused(session, params, reply, false);
}

void configure(Session& session, protocol::Params& params, const Reply& reply) {
  Service& service = session.service();
  const auto pool = params.get("pool");
  const auto queue = params.get("queue");
  const auto results = params.get("results");
  const auto plugin = params.get("plugin");
  params.finish();
  if (pool || queue || results || plugin) require_operator(session);
  const std::string name = plugin ? plugins_in(service, plugin).front()->name() : "";
  if (pool || queue || results) {
    settings::Settings changed = service.settings;  // all of it holds, or none
    if (queue) settings::change_queue(queue->value.raw(), changed.queue);
    if (results) settings::change_results(results->value.raw(), changed.results);
    if (pool) {
      settings::change_pool(pool->value.raw(), plugin ? own_pool(changed, name) : changed.pool);
    }
    for (auto& [other, own] : changed.plugins) {
      if (pool && !plugin && own.pool) settings::change_pool(pool->value.raw(), *own.pool);
    }
    for (const auto& section : {pool, queue, results}) {
      if (section) changed.sections[std::string(section->name)].clear();  // so a reload reports it
    }
    service.settings = std::move(changed);
    service.engine.queue().limits = service.settings.queue;
    service.supervisor.configure_pools();
  }
  const std::string in_force = sizes_json(service.settings, service.settings.pool_of(name));
  if (pool) {
    service.supervisor.refresh_reports([reply, in_force] { reply.result(in_force); });
  } else {
    reply.result(in_force);
  }
}

void add_workers(Session& session, protocol::Params& params, const Reply& reply) {
  resize(session, params, reply, 1);
}

void dismiss_workers(Session& session, protocol::Params& params, const Reply& reply) {
  resize(session, params, reply, -1);
}

void reload(Session& session, protocol::Params& params, const Reply& reply) {
  params.finish();
  require_operator(session);
  session.service().reload([reply](const Reloaded& changes) {
    JsonObject result;
    result.list("added", changes.plugins.added, json_string);
    result.list("replaced", changes.plugins.replaced, json_string);
    result.list("removed", changes.plugins.removed, json_string);
    result.list("settings", changes.sections, json_string);
    if (!changes.plugins.warnings.empty()) {
      result.list("warnings", changes.plugins.warnings, json_string);
    }
    reply.result(result.list("errors", changes.plugins.errors, json_string).close());
  });
}

void list_schedules(Session& session, protocol::Params& params, const Reply& reply) {
  params.finish();
  require_operator(session);
  const Service& service = session.service();
  service.scheduler.replan();
  const auto write = [&service](const auto& entry) {
    return schedule_json(entry.second, service.engine);
  };
  reply.result(JsonObject().list("schedules", service.scheduler.entries(), write).close());
}

void run_schedule(Session& session, protocol::Params& params, const Reply& reply) {
  const std::string name(params.require("name").text());
  params.finish();
  require_operator(session);
  answer_once_accepted(session, session.service().scheduler.start_now(name), reply, std::nullopt);
}

}  // namespace jobmill::server
