#include "process.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <jobmill/task_base.hpp>
#include <thread>

#include "base/clock.hpp"
#include "base/exec_task.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"
#include "census.hpp"

namespace jobmill::exec {
namespace {

// Well within the time that the daemon gives a command before it retires the runner.
constexpr Duration kTimeToDie = std::chrono::seconds(1);
constexpr Duration kDeathCheckInterval = std::chrono::milliseconds(2);

std::string in_folder(const std::string& cwd, const std::string& path) {
  if (path.starts_with('/')) return path;
  if (cwd.empty()) throw PermanentError("'" + path + "' is relative and the job has no cwd");
  return cwd + "/" + path;
}

// posix_spawnp() would search the runner's PATH, not the command's.
std::string find_program(const Spawn& launch) {
  const std::string& name = launch.argv.front();
  if (name.contains('/')) return in_folder(launch.cwd, name);
  const auto path = launch.environment.find("PATH");
  const std::string folders = path != launch.environment.end() ? path->second : "/usr/bin:/bin";
  if (auto file = find_in_path(name, folders, launch.cwd)) return std::move(*file);
  throw ExitError(name + ": command not found", kNotFound);
}

bool is_passing_lack(int error) {
  return error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE;
}

pid_t start(Spawn child) {
  try {
    return spawn(child);
  } catch (const std::system_error& error) {
    const int cause = error.code().value();
    if (is_passing_lack(cause)) throw;
    if (cause == ENOENT && ::access(child.program.c_str(), F_OK) == 0) {
      throw ExitError(child.argv.front() +
                          ": its interpreter was not found; check the #! line, "
                          "which must not end in CRLF",
                      kNotFound);
    }
    if (cause != ENOEXEC) throw ExitError(error.what(), cause == ENOENT ? kNotFound : kNotRunnable);
  }
  // A script with no #! line, which execvp() hands to the shell too.
  child.argv.front() = std::exchange(child.program, "/bin/sh");
  child.argv.insert(child.argv.begin(), "sh");
  return spawn(child);
}

// The runner itself reaps only orphans, and this is a worker's child.
void reap_later(pid_t pid) {
  try {
    std::thread([pid] {
      while (::waitpid(pid, nullptr, 0) < 0 && errno == EINTR) continue;
    }).detach();
  } catch (const std::system_error&) {
    return;  // it becomes an orphan when this worker ends
  }
}

}  // namespace

Process::Process(Spawn launch, const std::function<bool()>& wait_for_room) {
  static std::atomic<std::uint64_t> launches = 0;
  mark_ = runner_mark(::getpid()) + std::to_string(++launches);
  launch.environment[kMarkerName] = mark_;

  if (!launch.cwd.empty() && ::access(launch.cwd.c_str(), X_OK) != 0) {
    throw_errno("cannot enter the folder " + launch.cwd);
  }
  launch.program = find_program(launch);
  if (launch.cwd.empty()) launch.cwd = "/";
  while (pid_ == 0) {
    try {
      start_with_pipes(launch);
    } catch (const std::system_error& error) {
      if (!is_passing_lack(error.code().value())) throw;
      if (!wait_for_room()) throw ExitError(error.what(), kNotRunnable);
    }
  }
  // Without pidfd_open, as under an old kernel, the end of its output stands for its end.
  ended.reset(static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0)));
}

void Process::start_with_pipes(Spawn launch) {
  Pipe in;
  Pipe out;
  Pipe err;
  launch.descriptors = {in.reading.get(), out.writing.get(), err.writing.get()};
  pid_ = start(std::move(launch));
  input = std::move(in.writing);
  output = std::move(out.reading);
  errors = std::move(err.reading);
  ::fcntl(input.get(), F_SETFL, O_NONBLOCK);
}

Process::~Process() {
  if (!reaped_) kill_all();
}

void Process::terminate_all() const {
  // With no descriptor to spare, the census finds nobody.
  std::vector<pid_t> members = family();
  if (!reaped_ && std::ranges::count(members, pid_) == 0) members.push_back(pid_);
  for (const pid_t pid : members) {
    ::kill(pid, SIGTERM);
    ::kill(pid, SIGCONT);
  }
}

std::optional<int> Process::kill_all() {
  kill_found([this] { return family(); });
  if (!reaped_) ::kill(-pid_, SIGKILL);  // its group, which takes no census
  reaped_ = true;
  const Instant deadline = Clock::now() + kTimeToDie;
  do {
    int status = 0;
    const pid_t answer = ::waitpid(pid_, &status, WNOHANG);
    if (answer == pid_) return status;
    if (answer < 0) return std::nullopt;
    std::this_thread::sleep_for(kDeathCheckInterval);
  } while (Clock::now() < deadline);
  reap_later(pid_);
  return std::nullopt;
}

bool Process::any_alive() const { return !family().empty(); }

std::vector<pid_t> Process::family() const { return Census::fresh()->family(pid_, mark_); }

int Process::reap() {
  int status = 0;
  reaped_ = true;
  while (::waitpid(pid_, &status, 0) < 0) {
    if (errno != EINTR) throw_errno("cannot tell how the program ended");
  }
  return status;
}

}  // namespace jobmill::exec
