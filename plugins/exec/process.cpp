#include "process.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <jobmill/task_base.hpp>
#include <mutex>
#include <shared_mutex>

#include "base/exec_task.hpp"
#include "base/processes.hpp"
#include "base/text.hpp"

namespace jobmill::exec {
namespace {

constexpr const char* kMarkerName = "JOBMILL_COMMAND";

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
    reading.reset(ends[0]);
    writing.reset(ends[1]);
  }

  Descriptor reading;
  Descriptor writing;
};

std::string in_folder(const std::string& cwd, const std::string& path) {
  if (path.starts_with('/')) return path;
  if (cwd.empty()) throw PermanentError("'" + path + "' is relative and the job has no cwd");
  return cwd + "/" + path;
}

// posix_spawnp() would search the runner's PATH, not the command's.
std::string find_program(const Spawn& launch) {
  const std::string& name = launch.argv.front();
  if (name.find('/') != std::string::npos) return in_folder(launch.cwd, name);
  const auto path = launch.environment.find("PATH");
  const std::string folders = path != launch.environment.end() ? path->second : "/usr/bin:/bin";
  for (const std::string_view folder : split(folders, ':')) {
    if (!folder.starts_with('/') && launch.cwd.empty()) continue;
    std::string file = in_folder(launch.cwd, std::string(folder)) + "/" + name;
    struct stat status{};
    if (::stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        ::access(file.c_str(), X_OK) == 0) {
      return file;
    }
  }
  throw ExitError(name + ": command not found", kNotFound);
}

pid_t start(Spawn child) {
  try {
    return spawn(child);
  } catch (const std::system_error& error) {
    const int cause = error.code().value();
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

// A child inherits the umask of the whole runner, so only programs that want the same one start
// side by side.
pid_t start_under(std::optional<mode_t> umask, Spawn child) {
  static std::shared_mutex mutex;  // guards `current` and the runner's umask
  static mode_t current = S_IRWXG | S_IRWXO;
  static const mode_t daemons = ::umask(current);
  const mode_t wanted = umask.value_or(daemons);
  if (const std::shared_lock lock(mutex); current == wanted) return start(std::move(child));
  const std::unique_lock lock(mutex);
  ::umask(current = wanted);
  return start(std::move(child));
}

ProcessTest belongs_to(pid_t leader, const std::string& marker) {
  return [leader, entry = marker + '\0', runner = ::getpid()](const ProcessStatus& process) {
    if (process.session == leader) return true;
    if (process.parent != runner) return false;  // the runner adopts every orphan
    const auto environment = read_file("/proc/" + std::to_string(process.pid) + "/environ");
    return environment && environment->find(entry) != std::string::npos;
  };
}

}  // namespace

Process::Process(Spawn launch, std::optional<mode_t> umask) {
  static std::atomic<std::uint64_t> launches = 0;
  const std::string mark = std::to_string(::getpid()) + "." + std::to_string(++launches);
  marker_ = kMarkerName + ("=" + mark);
  launch.environment[kMarkerName] = mark;

  if (!launch.cwd.empty() && ::access(launch.cwd.c_str(), X_OK) != 0) {
    throw_errno("cannot enter the folder " + launch.cwd);
  }
  Pipe in;
  Pipe out;
  Pipe err;
  launch.program = find_program(launch);
  launch.descriptors = {in.reading.get(), out.writing.get(), err.writing.get()};
  pid_ = start_under(umask, std::move(launch));
  input = std::move(in.writing);
  output = std::move(out.reading);
  errors = std::move(err.reading);
  ::fcntl(input.get(), F_SETFL, O_NONBLOCK);
  // Without pidfd_open, as under an old kernel, the end of its output stands for its end.
  ended.reset(static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0)));
}

Process::~Process() {
  if (reaped_) return;
  kill_all();
  reap();
}

void Process::terminate_all() const {
  for (const pid_t pid : find_families(belongs_to(pid_, marker_))) {
    ::kill(pid, SIGTERM);
    ::kill(pid, SIGCONT);
  }
}

void Process::kill_all() const { kill_families(belongs_to(pid_, marker_)); }

bool Process::any_alive() const { return !find_families(belongs_to(pid_, marker_)).empty(); }

int Process::reap() {
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  reaped_ = true;
  return status;
}

}  // namespace jobmill::exec
