// What the methods need of the runners, the cluster and the daemon as a whole.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "engine/job_view.hpp"
#include "io/loop.hpp"
#include "pool/report.hpp"
#include "pool/settings.hpp"
#include "protocol/cluster_status.hpp"

namespace jobmill::api {

struct TaskListing {
  std::string description;
  std::string plugin;
  std::string parameters;          // JSON, or empty if they are not known
  std::uint32_t only_crashes = 0;  // of this build, if its jobs have ended in no other way
};

// What a pool has seen of one task, or under `exec` of one program.
struct KindListing {
  std::string task;
  std::string program;
  pool::KindReport report;
};

// A plugin that is in service, or has failed to load.
struct PluginListing {
  std::string name;
  std::string build;
  std::optional<pid_t> pid;  // nothing while it has no runner
  pool::Report report;
  std::vector<KindListing> kinds;
  std::string path;
  std::string error;         // why its latest code did not load
  bool is_outdated = false;  // the file on disk is not the one that serves
};

struct Reloaded {
  std::optional<Error> refusal;  // if set, nothing has changed
  std::vector<std::string> added;
  std::vector<std::string> replaced;
  std::vector<std::string> removed;
  std::vector<std::string> sections;
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
};

struct RestartStatus {
  enum class State { kWaiting, kDraining, kAbandoned };

  State state;
  std::vector<engine::JobView> awaited;
  std::string error;  // why it was abandoned
};

class Surroundings {
 public:
  virtual std::map<std::string, TaskListing> tasks() const = 0;
  virtual std::vector<PluginListing> plugins() const = 0;
  // Resident, of all its runners, the draining ones too.
  virtual std::size_t memory_of(const std::string& plugin) const = 0;
  virtual std::optional<protocol::ClusterStatus> cluster() const = 0;

  // `done` is called once each pool's report is fresh, or it has had its time.
  virtual void refresh_reports(io::Handler done) = 0;

  // A method has changed the sizes of the queue or the pools in the settings.
  virtual void apply_sizes() = 0;
  virtual void reload(std::function<void(Reloaded)> done) = 0;

  // `done` is called once the restart is ordered or refused.
  virtual void restart(bool now, std::function<void(const std::optional<Error>& refusal)> done) = 0;
  virtual std::optional<RestartStatus> restart_status() const = 0;

 protected:
  ~Surroundings() = default;
};

}  // namespace jobmill::api
