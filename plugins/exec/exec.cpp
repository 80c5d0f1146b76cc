// The exec task: runs a program and carries its three streams, byte for byte.
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <jobmill/task.hpp>

#include "base/clock.hpp"
#include "base/exec_task.hpp"
#include "base/job_token.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "last_words.hpp"
#include "process.hpp"

namespace jobmill::exec {
namespace {

// Holds back a character that a read cut in two, so that text stays text.
std::size_t whole_characters(std::string_view bytes) {
  constexpr std::size_t kLongestCharacter = 4;
  const std::size_t valid = utf8_prefix_length(bytes);
  if (valid == bytes.size() || bytes.size() - valid >= kLongestCharacter) return bytes.size();
  return static_cast<unsigned char>(bytes[valid]) >= 0xc2 && valid > 0 ? valid : bytes.size();
}

mode_t umask_in(const nlohmann::json& value) {
  if (value.is_number_unsigned() && value <= ACCESSPERMS) return value.get<mode_t>();
  throw PermanentError("umask must be a number from 0 to 511; octal 022 is 18");
}

// Programs that use select(), or close every possible descriptor, suffer under a high limit. One
// at the very ceiling is not the caller's choice: runtimes such as Go and Node raise theirs to it.
rlim_t open_files_in(const nlohmann::json& args) {
  static const char* const kOfDaemon = std::getenv(kOpenFilesName);
  rlimit ours{};
  ::getrlimit(RLIMIT_NOFILE, &ours);
  const auto wanted = checked<rlim_t>(args, "open_files", RLIM_INFINITY);
  if (wanted < ours.rlim_max) return wanted;
  return kOfDaemon != nullptr ? parse_count(kOfDaemon) : ours.rlim_cur;
}

class Exec : public Task {
 public:
  explicit Exec(const nlohmann::json& args) {
    static const std::vector<std::string> kNames{
        "argv",       "env",   "clear_env",    "umask",
        "open_files", "stdin", "stream_stdin", "job"};  // the last comes with being a callback
    if (!args.contains("argv") || !args["argv"].is_array() || args["argv"].empty()) {
      throw PermanentError(R"(exec takes {"argv": [PROGRAM, ARGUMENT...]})");
    }
    for (const auto& member : args.items()) {
      if (std::ranges::find(kNames, member.key()) != kNames.end()) continue;
      throw PermanentError("unknown argument " + quoted_name(member.key()) +
                           suggestion(member.key(), kNames));
    }
    for (const auto& argument : args["argv"]) launch_.argv.push_back(bytes_from_json(argument));
    launch_.cwd = cwd();
    if (!checked(args, "clear_env", false)) inherit_environment();
    if (args.contains("env")) add_environment(args["env"]);
    correct_pwd();
    add_shares();
    add_job_variables();
    if (args.contains("umask")) launch_.umask = umask_in(args["umask"]);
    launch_.open_files = open_files_in(args);
    if (args.contains("stdin")) given_input_ = bytes_from_json(args["stdin"]);
    unwritten_ = given_input_;
    streams_input_ = checked(args, "stream_stdin", false);
  }

  bool run() override {
    const std::string program = launch_.argv.front();
    open_wake_descriptor();
    wait_for_process(kProcessToCome);
    Process process(std::move(launch_), [this] { return wait_for_room(); });
    wait_for_process(process.pid());
    const bool knows_end = static_cast<bool>(process.ended);
    while ((knows_end ? process.ended : process.output) && !cancelled()) pump(process, -1);
    const bool is_cut = !drain(process);
    const int status = cancelled() ? stop(process, program) : process.reap();
    if (is_cut) log().warn(kOutputWasCut);
    if (is_cut && status != 0) note_cut_on_stderr();
    if (status != 0) fail(program, status, is_cut);
    set_result(RawJson{is_cut ? R"({"exit_code":0,"truncated":true})" : R"({"exit_code":0})"});
    return true;
  }

 private:
  // Stored output is kept or dropped a piece at a time.
  static constexpr std::size_t kBlockBytes = 16 * kKiB;
  static constexpr std::size_t kMostLateBytes = 256 * kMiB;
  static constexpr Duration kForLateOutput = std::chrono::seconds(8);
  static constexpr int kStopCheckMilliseconds = 20;

  void inherit_environment() {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const char* equals = std::strchr(*entry, '=');
      if (equals != nullptr) launch_.environment[{*entry, equals - *entry + 0UL}] = equals + 1;
    }
    launch_.environment.erase(kOpenFilesName);
  }

  void add_environment(const nlohmann::json& variables) {
    if (!variables.is_object()) throw PermanentError("env must be an object of names and values");
    for (const auto& variable : variables.items()) {
      launch_.environment[variable.key()] = bytes_from_json(variable.value());
    }
  }

  // Those of a job that submitted this one are not this one's.
  void add_shares() {
    const std::string prefix = "JOBMILL_RESOURCE_";
    std::erase_if(launch_.environment,
                  [&](const auto& variable) { return variable.first.starts_with(prefix); });
    for (const auto& [name, share] : resources()) {
      std::string variable = prefix;
      for (const unsigned char letter : name) variable += static_cast<char>(std::toupper(letter));
      launch_.environment[variable] = share;
    }
  }

  void add_job_variables() {
    launch_.environment.erase(kTokenName);
    for (auto& [name, value] : variables()) launch_.environment[name] = std::move(value);
  }

  void correct_pwd() {
    const auto pwd = launch_.environment.find("PWD");
    if (pwd == launch_.environment.end() || launch_.cwd.empty() || pwd->second == launch_.cwd) {
      return;
    }
    std::error_code missing;
    if (!std::filesystem::equivalent(pwd->second, launch_.cwd, missing)) pwd->second = launch_.cwd;
  }

  // Before the program starts, while a lack of descriptors can still be waited out.
  void open_wake_descriptor() {
    while (wake_ < 0) {
      try {
        wake_ = wake_descriptor();
      } catch (const std::runtime_error&) {
        if (!wait_for_room()) throw;
      }
    }
  }

  // Waits for one round of events and moves what bytes it can. Gives how long it waited.
  Duration pump(Process& process, int timeout) {
    if (process.input && unwritten_.empty()) {
      const auto more = streams_input_ ? read_input() : std::nullopt;
      unwritten_ = more.value_or("");
      if (!more) process.input.reset();
    }
    std::array<pollfd, 5> watched{{{process.output.get(), POLLIN},
                                   {process.errors.get(), POLLIN},
                                   {unwritten_.empty() ? -1 : process.input.get(), POLLOUT},
                                   {process.ended.get(), POLLIN},
                                   {wake_, POLLIN}}};
    const Instant start = Clock::now();
    if (::poll(watched.data(), watched.size(), timeout) < 0 && errno != EINTR) {
      throw_errno("cannot wait for the program");
    }
    const Duration waited = Clock::now() - start;
    if (watched[0].revents != 0) forward(process.output, "stdout", cut_output_);
    if (watched[1].revents != 0) forward(process.errors, "stderr", cut_errors_);
    if (watched[2].revents != 0) feed(process.input);
    if (watched[3].revents != 0) process.ended.reset();
    eventfd_t count = 0;
    if (watched[4].revents != 0) ::eventfd_read(wake_, &count);
    return waited;
  }

  // The program's children may still write, as they could to a shell's pipe. False if one held a
  // stream open for too long. Time in which our own reader is slow does not count against it.
  bool drain(Process& process) {
    const std::size_t most = forwarded_ + kMostLateBytes;
    Duration waited{};
    while ((process.output || process.errors) && !cancelled()) {
      if (waited >= kForLateOutput || forwarded_ >= most) return false;
      waited += pump(process, kStopCheckMilliseconds);
    }
    return true;
  }

  void feed(Descriptor& input) {
    const ssize_t count = ::write(input.get(), unwritten_.data(), unwritten_.size());
    if (count >= 0) {
      unwritten_.remove_prefix(count);
    } else if (errno != EAGAIN) {
      input.reset();
      unwritten_ = {};
    }
  }

  void forward(Descriptor& stream, std::string_view name, std::string& held) {
    std::array<char, kBlockBytes> block;
    const ssize_t count = ::read(stream.get(), block.data(), block.size());
    if (count > 0) held.append(block.data(), count);
    if (count > 0) forwarded_ += count;
    if (count == 0) stream.reset();
    // Only a full block can have been cut by us; anything less is sent as it came.
    const bool cut = count == static_cast<ssize_t>(block.size());
    const std::string_view bytes(held.data(), cut ? whole_characters(held) : held.size());
    if (bytes.empty()) return;
    emit(RawJson{"{" + json_string(name) + ":" + json_bytes(bytes) + "}"});
    if (&held == &cut_errors_) last_words_.add(bytes);
    held.erase(0, bytes.size());
  }

  // Gives the status with which the program ended.
  int stop(Process& process, const std::string& program) {
    process.terminate_all();
    const auto deadline = Clock::now() + kill_grace();
    while (Clock::now() < deadline && (process.ended || process.any_alive())) {
      pump(process, kStopCheckMilliseconds);
    }
    if (const auto status = process.kill_all()) return *status;
    const std::string message = program + " (process " + std::to_string(process.pid()) +
                                ") has not died of SIGKILL, and is left behind";
    log().warn(message);
    throw ExitError(message, 0, SIGKILL);
  }

  // A failure has no value that could say "truncated", so whoever follows the output is told there.
  void note_cut_on_stderr() {
    const std::string line = "jobmill: " + std::string(kOutputWasCut) + '\n';
    emit(RawJson{R"({"stderr":)" + json_string(line) + "}"});
  }

  // The first line of the message stands alone, and what led up to it follows.
  [[noreturn]] void fail(const std::string& program, int status, bool is_cut) const {
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    const int signal = WIFEXITED(status) ? 0 : WTERMSIG(status);
    std::string message = program;
    message += signal == 0 ? " exited with code " + std::to_string(code)
                           : " was ended by " + signal_name(signal);
    if (const std::string line = last_words_.last_line(); !line.empty()) message += ": " + line;
    if (is_cut) message.append(" (").append(kOutputWasCut).append(")");
    if (const std::string lines = last_words_.context(); !lines.empty()) message += '\n' + lines;
    throw ExitError(message, code, signal);
  }

  Spawn launch_;
  int wake_ = -1;
  std::string given_input_;
  std::string_view unwritten_;
  bool streams_input_ = false;
  std::size_t forwarded_ = 0;
  std::string cut_output_;
  std::string cut_errors_;
  LastWords last_words_;
};

}  // namespace

JOBMILL_TASK(Exec, kExecTask, "Runs a program");
JOBMILL_PARAMETERS(kExecTask, parameter<std::vector<std::string>>("argv"),
                   parameter<std::optional<std::map<std::string, std::string>>>("env"),
                   parameter<std::optional<Bytes>>("stdin"));

}  // namespace jobmill::exec
