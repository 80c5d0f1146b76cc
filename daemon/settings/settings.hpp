// The daemon's settings, typed and checked. docs/settings.md describes each.
#pragma once

#include <sys/types.h>

#include "commands/command.hpp"
#include "engine/tasks.hpp"
#include "pool/settings.hpp"
#include "schedules/scheduler.hpp"
#include "settings/env_file.hpp"
#include "settings/trust.hpp"

namespace jobmill::settings {

struct Socket {
  std::string path;
  mode_t mode = 0600;
  std::string group;
  std::optional<gid_t> group_id;  // looked up when the settings are loaded

  bool operator==(const Socket&) const = default;
};

// For a plugin in Python. Each may be empty.
struct Python {
  std::string interpreter;
  std::string module;  // which makes it an application, with no file in a plugin folder
  std::string cwd;
};

struct Plugin {
  Python python;
  std::string settings = "{}";  // JSON
  Environment environment;
  std::size_t memory_limit = 0;  // zero for none
  std::size_t stack_size = 8 * kMiB;
  Duration load_timeout = std::chrono::seconds(10);
  std::optional<pool::Settings> pool;
};

struct Results {
  std::size_t capacity = 100'000;
  std::size_t max_bytes = 32 * kMiB;
  Duration stall_timeout = std::chrono::seconds(60);
};

// By name or number.
struct Grant {
  std::vector<std::string> users;
  std::vector<std::string> groups;

  bool empty() const { return users.empty() && groups.empty(); }
};

struct Roles {
  Grant viewer;
  Grant support;
};

struct Task {
  engine::TaskPolicy policy;
  Grant allow;  // who may run it, beside operators
};

// What `auto` stands for under `resources`.
struct Machine {
  double cpus = engine::kMostAmount;
  std::size_t memory = static_cast<std::size_t>(engine::kMostAmount);
};

struct Resources {
  std::optional<double> cpus;  // these two are empty for `auto`
  std::optional<std::size_t> memory;
  engine::Supplies others;

  engine::Supplies on(const Machine& machine) const;
  bool names(std::string_view resource) const;  // with a value other than `auto`
};

struct Retention {
  Duration succeeded = std::chrono::days(7);
  Duration failed = std::chrono::days(30);
  std::size_t max_bytes = 4 * kGiB;
  std::size_t max_output = 16 * kMiB;
};

struct Cluster {
  std::string url;  // empty for none
  std::vector<std::string> tasks;
  std::string name = "jobmill";
  std::string host;
  std::size_t replicas = 0;  // zero is automatic
  Duration ack_wait = std::chrono::seconds(15);
  std::string credentials_file;
  std::string token_file;
  std::string ca_file;
  std::string cert_file;
  std::string key_file;

  bool operator==(const Cluster&) const = default;
};

struct Log {
  std::string level = "info";
  bool json = false;
};

struct Settings {
  Socket socket;
  std::string state_dir;
  std::vector<std::string> plugin_dirs;
  std::map<std::string, Plugin> plugins;
  engine::QueueLimits queue;
  Results results;
  pool::Settings pool{.spare_threads = 64};  // until max_threads is set
  Resources resources;
  Roles roles;
  std::map<std::string, Task, std::less<>> tasks;
  std::map<std::string, commands::Command, std::less<>> commands;
  schedules::Schedules schedules;
  Retention retention;
  Duration kill_grace = std::chrono::seconds(1);
  Duration drain_timeout = std::chrono::seconds(60);
  Duration shutdown_grace = std::chrono::seconds(30);
  std::string metrics_listen;
  Cluster cluster;
  Log log;

  std::vector<std::string> doubts;  // what is allowed, but seems a mistake

  // Each top-level section in outline, to tell what a reload changed.
  std::map<std::string, std::string> sections;

  const Plugin& plugin(const std::string& name) const;
  const pool::Settings& pool_of(const std::string& plugin_name) const;
  // `declared` is what the task's own code asks for, which gives way to the settings.
  engine::TaskPolicy policy_of(std::string_view task,
                               const engine::TaskPolicy& declared = {}) const;
};

// These throw Error, with file and line. Relative paths start from the file's folder. Needs are
// checked against `machine`.
Settings parse(const std::string& text, const std::string& file, const Trust& trust = {},
               const Machine& machine = {});
Settings load(const std::string& file, const Trust& trust, const Machine& machine = {});

// Throws Error if the job could never run under these settings, whoever asks.
void check_job(const Settings& settings, const engine::Proposal& job);

// Reads what a task's own code asks for: as under `tasks.NAME`, but with no grant. Throws Error.
engine::TaskPolicy read_declared(const Settings& settings, const std::string& task,
                                 const std::string& json);

// For `configure`: changes only the keys that the JSON object has. Throws Error.
void change_pool(std::string_view json, pool::Settings& pool);
void change_queue(std::string_view json, engine::QueueLimits& queue);
void change_results(std::string_view json, Results& results);

inline constexpr std::uint32_t kMostThreads = 30'000;

}  // namespace jobmill::settings
