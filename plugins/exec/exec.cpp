// The exec task: runs a program and carries its three streams, byte for byte.
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cstring>
#include <filesystem>
#include <jobmill/task.hpp>

#include "base/clock.hpp"
#include "base/exec_task.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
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

class Exec : public Task {
 public:
  explicit Exec(const nlohmann::json& args) {
    static const std::vector<std::string> kNames{
        "argv",  "env",          "clear_env", "umask",
        "stdin", "stream_stdin", "job"};  // the last comes with being a callback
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
    if (!args.value("clear_env", false)) inherit_environment();
    if (args.contains("env")) add_environment(args["env"]);
    correct_pwd();
    if (args.contains("umask")) umask_ = umask_in(args["umask"]);
    if (args.contains("stdin")) given_input_ = bytes_from_json(args["stdin"]);
    unwritten_ = given_input_;
    streams_input_ = args.value("stream_stdin", false);
  }

  bool run() override {
    const std::string program = launch_.argv.front();
    Process process(std::move(launch_), umask_);
    wait_for_process(process.pid());
    const bool knows_end = static_cast<bool>(process.ended);
    while ((knows_end ? process.ended : process.output) && !cancelled()) pump(process, -1);
    drain(process);
    if (cancelled()) stop(process);
    const int status = process.reap();
    if (status != 0) fail(program, status);
    set_result(RawJson{R"({"exit_code":0})"});
    return true;
  }

 private:
  static constexpr std::size_t kBlockBytes = 65536;
  static constexpr std::size_t kKeptErrorBytes = 500;
  static constexpr std::size_t kLargestPipes = 2 << 20;
  static constexpr Duration kForLateOutput = std::chrono::milliseconds(200);
  static constexpr int kStopCheckMilliseconds = 20;

  void inherit_environment() {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const char* equals = std::strchr(*entry, '=');
      if (equals != nullptr) launch_.environment[{*entry, equals - *entry + 0UL}] = equals + 1;
    }
  }

  void add_environment(const nlohmann::json& variables) {
    if (!variables.is_object()) throw PermanentError("env must be an object of names and values");
    for (const auto& variable : variables.items()) {
      launch_.environment[variable.key()] = bytes_from_json(variable.value());
    }
  }

  void correct_pwd() {
    const auto pwd = launch_.environment.find("PWD");
    if (pwd == launch_.environment.end() || launch_.cwd.empty() || pwd->second == launch_.cwd) {
      return;
    }
    std::error_code missing;
    if (!std::filesystem::equivalent(pwd->second, launch_.cwd, missing)) pwd->second = launch_.cwd;
  }

  // Waits for one round of events and moves what bytes it can.
  void pump(Process& process, int timeout) {
    if (process.input && unwritten_.empty()) {
      const auto more = streams_input_ ? read_input() : std::nullopt;
      unwritten_ = more.value_or("");
      if (!more) process.input.reset();
    }
    const int wake = wake_descriptor();
    std::array<pollfd, 5> watched{{{process.output.get(), POLLIN},
                                   {process.errors.get(), POLLIN},
                                   {unwritten_.empty() ? -1 : process.input.get(), POLLOUT},
                                   {process.ended.get(), POLLIN},
                                   {wake, POLLIN}}};
    if (::poll(watched.data(), watched.size(), timeout) < 0) {
      return;
    }
    if (watched[0].revents != 0) forward(process.output, "stdout", cut_output_);
    if (watched[1].revents != 0) forward(process.errors, "stderr", cut_errors_);
    if (watched[2].revents != 0) feed(process.input);
    if (watched[3].revents != 0) process.ended.reset();
    eventfd_t count = 0;
    if (watched[4].revents != 0) ::eventfd_read(wake, &count);
  }

  // Takes what the program left in its pipes, but does not wait long for a child that it left.
  void drain(Process& process) {
    const Instant deadline = Clock::now() + kForLateOutput;
    const std::size_t most = forwarded_ + kLargestPipes;
    for (std::size_t before = SIZE_MAX; (process.output || process.errors) && !cancelled();) {
      const bool flows = std::exchange(before, forwarded_) != forwarded_ && forwarded_ < most;
      if (!flows && Clock::now() >= deadline) return;
      pump(process, kStopCheckMilliseconds);
    }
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
    if (&held == &cut_errors_) {
      last_errors_ += bytes;
      last_errors_.erase(0, last_errors_.size() - std::min(last_errors_.size(), kKeptErrorBytes));
    }
    held.erase(0, bytes.size());
  }

  void stop(Process& process) {
    process.terminate_all();
    const auto deadline = Clock::now() + kill_grace();
    while (Clock::now() < deadline && (process.ended || process.any_alive())) {
      pump(process, kStopCheckMilliseconds);
    }
    process.kill_all();
  }

  [[noreturn]] void fail(const std::string& program, int status) const {
    const std::string_view said = trimmed(last_errors_);
    const std::string detail = said.empty() ? "" : ": " + std::string(said);
    if (WIFEXITED(status)) {
      const int code = WEXITSTATUS(status);
      throw ExitError(program + std::string(kExitedWithCode) + std::to_string(code) + detail, code);
    }
    throw ExitError(program + " was ended by " + signal_name(WTERMSIG(status)) + detail, 0,
                    WTERMSIG(status));
  }

  Spawn launch_;
  std::optional<mode_t> umask_;
  std::string given_input_;
  std::string_view unwritten_;
  bool streams_input_ = false;
  std::size_t forwarded_ = 0;
  std::string cut_output_;
  std::string cut_errors_;
  std::string last_errors_;
};

}  // namespace

JOBMILL_TASK(Exec, kExecTask, R"(Runs a program: {"argv": [...], "env": {...}, "stdin": TEXT})");

}  // namespace jobmill::exec
