// The class that tasks derive from. Include <jobmill/task.hpp> to use it.
#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <jobmill/abi.hpp>
#include <jobmill/children.hpp>
#include <jobmill/json.hpp>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>

namespace jobmill {

// JSON text that is passed on unparsed. As a task's arguments it lasts as long as the task.
struct RawJson {
  std::string_view text;
};

namespace detail {

// Set while a task is constructed, so that its constructor can already use the job.
inline thread_local Binding constructing;

struct Access;

}  // namespace detail

// Writes to the daemon's log, with the task's name and the request_id.
class Logger {
 public:
  explicit Logger(detail::Binding binding) : binding_(binding) {}

  void debug(std::string_view message) const { write(abi::Level::kDebug, message); }
  void info(std::string_view message) const { write(abi::Level::kInfo, message); }
  void warn(std::string_view message) const { write(abi::Level::kWarning, message); }
  void error(std::string_view message) const { write(abi::Level::kError, message); }

 private:
  void write(abi::Level level, std::string_view message) const {
    binding_.host->log(binding_.job, level, abi::text(message));
  }

  detail::Binding binding_;
};

// One object is made for each attempt. Its steps may run on different threads, never two at once.
class Task {
 public:
  Task() : binding_(detail::constructing) {
    if (job() == nullptr) throw std::logic_error("run a task with jobmill::testing::run()");
  }
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() noexcept(false) = default;

  // One step. Called until it returns true.
  virtual bool run() = 0;

  // The job's value, null by default.
  void set_result(const nlohmann::json& value) { set_result(RawJson{dump_exact(value)}); }
  void set_result(std::same_as<RawJson> auto value) {
    host().set_result(job(), abi::text(value.text));
  }

  // Sends output to the caller now. Blocks, like a pipe, while the caller is not reading.
  void emit(const nlohmann::json& data) { emit(RawJson{dump_exact(data)}); }
  void emit(std::same_as<RawJson> auto data) { host().emit(job(), abi::text(data.text)); }

  void progress(double fraction, std::string_view note = "") {
    host().progress(job(), fraction, abi::text(note));
  }

  // True after a cancel or a timeout. Return soon: the value is no longer wanted.
  bool cancelled() const { return host().cancelled(job()); }

  // Delays the next step, and holds no thread meanwhile. Return false after it.
  void resume_after(std::chrono::duration<double> delay) {
    host().resume_after(job(), delay.count());
  }

  std::string request_id() const { return std::string(fact(abi::Fact::kRequestId)); }
  int attempt() const { return static_cast<int>(host().attempt(job())); }
  Logger log() const { return Logger(binding_); }

  // The caller's folder; empty if it gave none.
  std::string cwd() const { return std::string(fact(abi::Fact::kCwd)); }

  // A path from the arguments, made absolute. Throws if it is relative and there is no cwd().
  std::string resolve(const std::string& path) const {
    // NOLINTNEXTLINE(readability-container-contains): plugins may be C++20
    if (path.find('\0') != std::string::npos) throw PermanentError("a path cannot hold a NUL");
    if (path.starts_with('/')) return path;
    if (cwd().empty()) {
      throw PermanentError("the path '" + path + "' is relative and the job has no cwd");
    }
    return cwd() + "/" + path;
  }

  // The outcomes of the jobs named in `after` and then `after_finished`, in that order.
  nlohmann::json prerequisites() const {
    const std::string_view text = fact(abi::Fact::kPrerequisites);
    return text.empty() ? nlohmann::json::array() : detail::parse(host(), text);
  }

  // The next bytes sent with the `input` method: empty if none have come yet, and no value at
  // the end. They last until the next call.
  std::optional<std::string_view> read_input() {
    abi::Text bytes{};
    if (host().read_input(job(), &bytes) == abi::Input::kEnd) return std::nullopt;
    return abi::view(bytes);
  }

  // An eventfd to poll, signalled by a cancel or by input, even one from before this call.
  // Read it to reset it.
  int wake_descriptor() {
    const int descriptor = host().wake_descriptor(job());
    if (descriptor < 0) throw std::runtime_error("the runner has no descriptor left to wait on");
    return descriptor;
  }

  // Says that this step waits for a child, so that the pool counts the child's use of the CPU.
  // kProcessToCome counts the step as computing while it starts the child, and 0 undoes either.
  static constexpr int kProcessToCome = abi::kProcessToCome;
  void wait_for_process(int pid) { host().wait_for_process(job(), pid); }

  // The job's share of a resource that it needs: the items of a listed one, such as "0,1", or else
  // the amount. Empty if it holds none.
  std::string resource(const std::string& name) const {
    const auto all = resources();
    const auto found = all.find(name);
    return found != all.end() ? found->second : "";
  }

  std::map<std::string, std::string> resources() const {
    std::map<std::string, std::string> all;
    if (!host_has(offsetof(abi::Host, shares)) || host().shares == nullptr) return all;
    for (std::string_view rest = abi::view(host().shares(job())); !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      const std::size_t equals = line.find('=');
      all.emplace(line.substr(0, equals), line.substr(equals + 1));
    }
    return all;
  }

  // For when the kernel has refused a process, a descriptor or memory. It waits a moment, in which
  // the pool starts no more jobs and the timeout stands still. False if it is no use to try again.
  bool wait_for_room() {
    if (!host_has(offsetof(abi::Host, wait_for_room))) return false;
    return host().wait_for_room != nullptr && host().wait_for_room(job());
  }

  // Makes a child job. A run that repeats this call makes no second one. Throws PermanentError if
  // the child is refused, and ends the run as gather() does while the queue has no room.
  void spawn(std::string_view task, const nlohmann::json& args = nlohmann::json::object(),
             const nlohmann::json& options = {}) {
    if (!options.is_null() && !options.is_object()) {
      throw PermanentError("a child's options must be an object");
    }
    binding_.require_questions();
    const std::string args_text = dump_exact(args);
    const std::string options_text = options.empty() ? "{}" : dump_exact(options);
    detail::Answer answer;
    answer.check(host().spawn(job(), abi::text(task), abi::text(args_text), abi::text(options_text),
                              detail::Answer::take, &answer));
  }

  // Returns once all the job's children have ended. Until then it ends the run, and the job starts
  // again from the top when they have, as the same attempt.
  Children gather() { return Children(binding_); }

  // A durable job's is on disk when this returns. Spawns before it are not expected again.
  void checkpoint(const nlohmann::json& data) {
    binding_.ask(abi::Question::kCheckpoint, R"({"data":)" + dump_exact(data) + "}");
  }

  // Null until there is one.
  nlohmann::json last_checkpoint() const {
    return std::move(binding_.ask(abi::Question::kLastCheckpoint)["data"]);
  }

  // What a program that this job starts needs in its environment for `jobmill job` to work.
  std::map<std::string, std::string> variables() const {
    std::map<std::string, std::string> all{{"JOBMILL_REQUEST_ID", request_id()},
                                           {"JOBMILL_ATTEMPT", std::to_string(attempt())}};
    const nlohmann::json access = binding_.ask(abi::Question::kToken);
    if (access.contains("token")) {
      all["JOBMILL_SOCKET"] = bytes_from_json(access["socket"]);
      all["JOBMILL_TOKEN"] = access["token"].get<std::string>();
    }
    return all;
  }

  // How long a job has to stop once cancelled() is true.
  std::chrono::duration<double> kill_grace() const {
    return std::chrono::duration<double>(host().kill_grace(job()));
  }

 private:
  friend struct detail::Access;

  const abi::Host& host() const { return *binding_.host; }
  bool host_has(std::size_t member_offset) const { return member_offset < host().size; }
  abi::Job* job() const { return binding_.job; }
  std::string_view fact(abi::Fact which) const { return abi::view(host().fact(job(), which)); }

  detail::Binding binding_;
};

}  // namespace jobmill
