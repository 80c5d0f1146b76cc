#include "runner/try.hpp"

#include <sys/wait.h>

#include <filesystem>
#include <iostream>
#include <jobmill/json.hpp>
#include <jobmill/local_job.hpp>
#include <thread>

#include "base/backtrace.hpp"
#include "base/exit_codes.hpp"
#include "base/text.hpp"
#include "runner/crash.hpp"
#include "runner/plugin.hpp"

namespace jobmill::runner {
namespace {

class PrintedJob final : public LocalJob {
 public:
  explicit PrintedJob(bool is_raw) : is_raw_(is_raw) {}

  void print_value() const {
    const nlohmann::json parsed = nlohmann::json::parse(value, nullptr, false);
    if (is_raw_ && holds_bytes(parsed)) {
      std::cout << bytes_from_json(parsed);
    } else if (!is_raw_ || !parsed.is_null()) {
      std::cout << value << '\n';
    }
    std::cout.flush();
  }

 private:
  void on_output(std::string_view json) override {
    (is_raw_ ? std::cerr : std::cout) << json << '\n' << std::flush;
  }
  void on_progress(double fraction, std::string_view note) override {
    std::cerr << static_cast<int>(fraction * 100) << "% " << printable(note) << '\n';
  }
  void on_log(std::string_view message) override { std::cerr << printable(message) << '\n'; }
  void on_resume_after(double seconds) override {
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  }

  const bool is_raw_;
};

int complain(int exit_code, std::string_view message) {
  std::cerr << "jobmill: " << printable(message) << '\n';
  return exit_code;
}

link::CrashNote own_note;
const char* tried_file = "";

// Another process prints it, since this one may have crashed inside malloc().
void have_crash_printed(int signal) {
  const char* cause = signal == 0 ? "a call of exit()" : ::sigdescr_np(signal);
  if (own_note.overflowed_stack != 0) cause = "a stack overflow; here `ulimit -s` sets the size";
  const pid_t printer = ::_Fork();
  if (printer == 0) {
    ::execl("/proc/self/exe", "jobmill-runner", "--crashed", tried_file, cause,
            own_note.backtrace.data(), nullptr);
    ::_exit(kFailure);
  }
  ::alarm(0);
  if (printer > 0) ::waitpid(printer, nullptr, 0);
}

}  // namespace

int print_crash(const std::string& file, const std::string& cause, const std::string& noted) {
  complain(kFailure, "the task crashed: " + cause);
  const std::string backtrace =
      readable_backtrace(noted, file, build_id_in(read_file(file).value_or("")));
  for (const std::string_view line : split(backtrace, '\n')) {
    std::cerr << "    " << printable(line) << '\n';
  }
  return kSuccess;
}

int try_task(const std::string& file, const std::string& task_name, const std::string& args,
             const std::string& settings, bool is_raw) {
  Plugin plugin;
  std::error_code folder_is_gone;
  const std::string cwd = std::filesystem::current_path(folder_is_gone);
  tried_file = file.c_str();
  catch_crashes(own_note, have_crash_printed);
  add_signal_stack();
  try {
    note_plugin(file);
    plugin = open_plugin(file);
    leave_working_folder();
  } catch (const std::exception& error) {
    return complain(kWrongUsage, "cannot load " + file + ": " + error.what());
  }
  std::vector<std::string> names;
  for (const abi::Task& task : plugin.tasks) {
    names.emplace_back(task.name);
    if (task.name != task_name) continue;
    if (const char* error = plugin.start(abi::text(settings))) {
      return complain(kFailure, file + " did not start: " + error);
    }
    PrintedJob job(is_raw);
    job.cwd = cwd;
    job.tasks = plugin.tasks;
    const bool succeeded = job.run(task, args);
    plugin.stop();
    if (!succeeded) return complain(kFailure, task_name + " failed: " + job.error);
    job.print_value();
    return std::cout ? kSuccess : complain(kFailure, "cannot write the output");
  }
  return complain(kWrongUsage,
                  file + " has no task " + quoted_name(task_name) + suggestion(task_name, names));
}

}  // namespace jobmill::runner
