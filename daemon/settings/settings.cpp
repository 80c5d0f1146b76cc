#include "settings/settings.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/exec_task.hpp"
#include "base/text.hpp"
#include "settings/places.hpp"
#include "settings/sections.hpp"

namespace jobmill::settings {
namespace {

constexpr std::size_t kMostJobs = 1'000'000'000;
constexpr Duration kMoment = std::chrono::milliseconds(1);

Node::Reader text_into(std::string& target) {
  return [&target](const Node& node) { target = node.text(); };
}
Node::Reader path_into(std::string& target) {
  return [&target](const Node& node) { target = node.path(); };
}
Node::Reader size_into(std::size_t& target, std::size_t least = 0) {
  return [&target, least](const Node& node) { target = node.size(least); };
}
Node::Reader duration_into(Duration& target, Duration least = {}) {
  return [&target, least](const Node& node) { target = node.duration(least); };
}
template <typename Count>
Node::Reader count_into(Count& target, std::size_t most) {
  return [&target, most](const Node& node) { target = node.count(1, most); };
}

Node::Reader amount_into(pool::Amount& target, bool may_be_automatic) {
  return [&target, may_be_automatic](const Node& node) {
    const std::string text = node.text();
    target = {0, text.ends_with('x')};
    if (may_be_automatic && text == "auto") return;
    const char* end = text.data() + text.size() - (target.is_multiple ? 1 : 0);
    if (std::from_chars(text.data(), end, target.value).ptr != end || target.value == 0 ||
        target.value > kMostThreads) {
      node.refuse(fmt::format("must be {}a count from 1 to {}, or a multiple such as 4x, not {}",
                              may_be_automatic ? "auto, " : "", kMostThreads, quoted_name(text)));
    }
  };
}

void read_pool(const Node& node, pool::Settings& pool) {
  const pool::Settings before = pool;
  node.read({
      {"grow_when",
       [&](const Node& value) {
         const bool busy = value.is_either("busy", "blocked");
         pool.grow_when = busy ? pool::GrowWhen::kBusy : pool::GrowWhen::kBlocked;
       }},
      {"tasks_per_request", count_into(pool.tasks_per_request, kMostThreads)},
      {"min_threads", amount_into(pool.min_threads, false)},
      {"max_threads",
       [&](const Node& value) {
         pool.max_threads = value.count(1, kMostThreads);
         pool.spare_threads = 0;
       }},
      {"grow_step", amount_into(pool.grow_step, true)},
      {"shrink_step", amount_into(pool.shrink_step, true)},
      {"batch",
       [&](const Node& value) {
         pool.batch = value.text() == "auto" ? 0 : value.count(1, 100'000);
       }},
      {"idle_timeout", duration_into(pool.idle_timeout, kMoment)},
  });
  const std::uint32_t floor = pool.min_threads.resolve(pool.tasks_per_request);
  if (floor <= pool.max_threads) return;
  if (pool.min_threads != before.min_threads) {
    node.refuse(fmt::format("min_threads ({}) is above max_threads ({})", floor, pool.max_threads));
  }
  pool.min_threads = {pool.max_threads};  // a floor that was not named gives way to the ceiling
}

void read_queue(const Node& node, engine::QueueLimits& queue) {
  node.read({{"capacity", count_into(queue.capacity, kMostJobs)},
             {"max_bytes", size_into(queue.max_bytes, kKiB)},
             {"max_disk", [&queue](const Node& value) {
                queue.max_disk = value.text() == "auto" ? SIZE_MAX : value.size(kKiB);
              }}});
}

void read_results(const Node& node, Results& results) {
  node.read({{"capacity", count_into(results.capacity, kMostJobs)},
             {"max_bytes", size_into(results.max_bytes, 1)},
             {"stall_timeout", duration_into(results.stall_timeout, kMoment)}});
}

void read_socket(const Node& node, Socket& socket) {
  const auto read_mode = [&socket](const Node& value) {
    const std::string text = value.text();
    const char* end = text.data() + text.size();
    if (text.empty() || text.size() > 4 ||
        std::from_chars(text.data(), end, socket.mode, 8).ptr != end || socket.mode > 0777) {
      value.refuse(quoted_name(text) + R"( is not an octal mode such as "0660")");
    }
  };
  node.read(
      {{"path", path_into(socket.path)}, {"mode", read_mode}, {"group", text_into(socket.group)}});
}

std::string read_module(const Node& node) {
  const std::string name = node.text();
  const bool has_empty_part = std::ranges::contains(split(name, '.'), "");
  if (name.empty() || has_empty_part || name.contains('/') || name.ends_with(".py")) {
    node.refuse(quoted_name(name) + " is no module; name it as for `import`, such as app.tasks");
  }
  return name;
}

std::size_t read_stack_size(const Node& node) {
  constexpr std::size_t kLeast = 256 * kKiB;
  const std::size_t size = node.size(kLeast);
  if (size > kGiB) node.refuse("must be at most 1GiB, since each worker has a stack of its own");
  return size;
}

Plugin read_plugin(const Node& node, const pool::Settings& shared_pool, const Trust& trust) {
  Plugin plugin;
  node.read({
      {"python",
       [&](const Node& value) {
         const bool is_path = value.text().contains('/');
         plugin.python.interpreter = is_path ? value.path() : value.text();
       }},
      {"module", [&](const Node& value) { plugin.python.module = read_module(value); }},
      {"cwd", path_into(plugin.python.cwd)},
      {"settings", [&](const Node& value) { plugin.settings = value.json(); }},
      {"env_file", [&](const Node& value) { plugin.environment = read_env_file(value, trust); }},
      {"memory_limit", size_into(plugin.memory_limit, kMiB)},
      {"stack_size", [&](const Node& value) { plugin.stack_size = read_stack_size(value); }},
      {"load_timeout", duration_into(plugin.load_timeout, kMoment)},
      {"pool", [&](const Node& value) { read_pool(value, plugin.pool.emplace(shared_pool)); }},
  });
  return plugin;
}

void read_retention(const Node& node, Retention& retention) {
  node.read({{"succeeded", duration_into(retention.succeeded)},
             {"failed", duration_into(retention.failed)},
             {"max_bytes", size_into(retention.max_bytes)},
             {"max_output", size_into(retention.max_output)}});
}

void read_metrics(const Node& node, std::string& listen) {
  node.read({{"listen", [&listen](const Node& value) {
                listen = value.text();
                const std::size_t colon = listen.rfind(':');
                if (colon == std::string::npos || colon == 0 ||
                    parse_count(listen.substr(colon + 1)) > UINT16_MAX) {
                  value.refuse("expected an address and a port, such as 127.0.0.1:9464");
                }
              }}});
}

void read_cluster(const Node& node, Cluster& cluster) {
  constexpr std::size_t kMostReplicas = 5;
  const auto read_name = [&cluster](const Node& value) {
    cluster.name = value.text();
    const auto plain = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '-';
    };
    if (cluster.name.empty() || !std::ranges::all_of(cluster.name, plain)) {
      value.refuse("use only letters, digits and -");
    }
  };
  bool any = false;
  node.for_each_entry([&any](const auto&, const auto&) { any = true; });
  node.read({{"url", text_into(cluster.url)},
             {"tasks", [&](const Node& value) { cluster.tasks = value.texts(); }},
             {"name", read_name},
             {"host", text_into(cluster.host)},
             {"replicas", count_into(cluster.replicas, kMostReplicas)},
             {"ack_wait", duration_into(cluster.ack_wait, std::chrono::seconds(1))},
             {"credentials_file", path_into(cluster.credentials_file)},
             {"token_file", path_into(cluster.token_file)},
             {"ca_file", path_into(cluster.ca_file)},
             {"cert_file", path_into(cluster.cert_file)},
             {"key_file", path_into(cluster.key_file)}});
  if (any && cluster.url.empty()) {
    node.refuse("a cluster needs a url, such as nats://127.0.0.1:4222");
  }
  if (cluster.cert_file.empty() != cluster.key_file.empty()) {
    node.refuse("cert_file and key_file go together");
  }
}

void read_log(const Node& node, Log& log) {
  const auto read_level = [&log](const Node& value) {
    log.level = value.text() == "warn" ? "warning" : value.text();
    if (!std::ranges::contains(split("debug info warning error", ' '), log.level)) {
      value.refuse("must be debug, info, warning or error, not " + quoted_name(log.level));
    }
  };
  node.read({{"level", read_level},
             {"format", [&](const Node& value) { log.json = value.is_either("json", "text"); }}});
}

template <typename Map, typename Read>
Node::Reader named_into(Map& target, Read read) {
  return [&target, read](const Node& node) {
    node.for_each_entry(
        [&](const std::string& name, const Node& value) { target.emplace(name, read(value)); });
  };
}

template <typename Section>
Node::Reader section_into(Section& target, void (*read)(const Node&, Section&)) {
  return [&target, read](const Node& node) { read(node, target); };
}

void read_roles(const Node& node, Roles& roles) {
  node.read({{"viewer", section_into(roles.viewer, read_grant)},
             {"support", section_into(roles.support, read_grant)}});
}

}  // namespace

const Plugin& Settings::plugin(const std::string& name) const {
  static const Plugin kDefaults;
  const auto found = plugins.find(name);
  return found != plugins.end() ? found->second : kDefaults;
}

const pool::Settings& Settings::pool_of(const std::string& plugin_name) const {
  const auto& own = plugin(plugin_name).pool;
  return own ? *own : pool;
}

engine::TaskPolicy Settings::policy_of(std::string_view task,
                                       const engine::TaskPolicy& declared) const {
  const auto found = tasks.find(task);
  engine::TaskPolicy policy = found != tasks.end() ? found->second.policy : engine::TaskPolicy();
  policy.defaults.fill_from(declared.defaults);
  if (policy.concurrency == SIZE_MAX) policy.concurrency = declared.concurrency;
  if (policy.interval == Duration::zero()) policy.interval = declared.interval;
  if (!policy.per_key.has_limits()) policy.per_key = declared.per_key;
  policy.is_command = task == kExecTask || commands.contains(task);
  const auto command = commands.find(task);
  if (command != commands.end() && !command->second.in_callers_folder) {
    using FolderOf = engine::TaskPolicy::FolderOf;
    policy.folder_of = command->second.cwd.empty() ? FolderOf::kOperators : FolderOf::kSettings;
  }
  return policy;
}

Settings parse(const std::string& text, const std::string& file, const Trust& trust,
               const Machine& machine) {
  const Places& places = default_places();
  Settings settings{
      .socket = {places.socket}, .state_dir = places.state_dir, .plugin_dirs = places.plugin_dirs};
  const Node root = Node::parse(text, file);
  root.for_each_entry([&](const std::string& name, const Node& section) {
    settings.sections[name] = section.outline();
    // Plugins' pools start from this one, wherever in the file it stands.
    if (name == "pool") read_pool(section, settings.pool);
    if (name == "resources") settings.resources = read_resources(section);
  });
  const engine::Supplies supplies = settings.resources.on(machine);
  std::optional<Node> schedules;
  root.read({
      {"socket", section_into(settings.socket, read_socket)},
      {"state_dir", path_into(settings.state_dir)},
      {"plugin_dirs",
       [&](const Node& node) {
         settings.plugin_dirs.clear();
         for (const Node& dir : node.elements()) settings.plugin_dirs.push_back(dir.path());
       }},
      {"plugins",
       named_into(settings.plugins,
                  [&](const Node& node) { return read_plugin(node, settings.pool, trust); })},
      {"roles", section_into(settings.roles, read_roles)},
      {"queue", section_into(settings.queue, read_queue)},
      {"results", section_into(settings.results, read_results)},
      {"pool", [](const Node&) {}},
      {"resources", [](const Node&) {}},
      {"tasks",
       named_into(settings.tasks, [&](const Node& node) { return read_task(node, supplies); })},
      {"commands",
       [&](const Node& node) {
         const auto read = [&trust](const Node& command) { return read_command(command, trust); };
         named_into(settings.commands, read)(node);
         if (settings.commands.contains(kExecTask)) node.refuse("the name exec is taken");
       }},
      {"schedules", [&](const Node& node) { schedules.emplace(node); }},
      {"retention", section_into(settings.retention, read_retention)},
      {"kill_grace", duration_into(settings.kill_grace)},
      {"drain_timeout", duration_into(settings.drain_timeout)},
      {"shutdown_grace", duration_into(settings.shutdown_grace)},
      {"metrics", section_into(settings.metrics_listen, read_metrics)},
      {"cluster", section_into(settings.cluster, read_cluster)},
      {"log", section_into(settings.log, read_log)},
  });
  if (schedules) {
    named_into(settings.schedules, [&](const Node& node) {
      return read_schedule(node, settings, supplies);
    })(*schedules);
  }
  return settings;
}

Settings load(const std::string& file, const Trust& trust, const Machine& machine) {
  return parse(trust.read(file), file, trust, machine);
}

engine::TaskPolicy read_declared(const Settings& settings, const std::string& task,
                                 const std::string& json) {
  const Node node = Node::parse(json, "", task);
  const Task declared = read_task(node, settings.resources.on({}));
  if (!declared.allow.empty()) {
    node.refuse("only the settings can say who may run a task");
  }
  return declared.policy;
}

void change_pool(std::string_view json, pool::Settings& pool) {
  read_pool(Node::parse(std::string(json), "", "pool"), pool);
}

void change_queue(std::string_view json, engine::QueueLimits& queue) {
  read_queue(Node::parse(std::string(json), "", "queue"), queue);
}

void change_results(std::string_view json, Results& results) {
  read_results(Node::parse(std::string(json), "", "results"), results);
}

}  // namespace jobmill::settings
