#include "base/spawn.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/exit_codes.hpp"
#include "base/text.hpp"

namespace jobmill {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) {
    if (text.contains('\0')) {
      throw std::invalid_argument("an argument or a variable cannot hold a NUL");
    }
    pointers.push_back(text.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

// What the child does between vfork() and exec. It shares the parent's memory, so it only makes
// system calls. posix_spawn() does the same, but can set neither a umask nor a limit.
class Birth {
 public:
  Birth(const Spawn& child, char* const* argv, char* const* environment, int report)
      : child_(child), argv_(argv), environment_(environment), report_(report) {}

  // Comes back only with the error.
  int execute() {
    if (!arrange_descriptors() || !apply_limits() || ::setsid() < 0) return errno;
    if (!child_.cwd.empty() && ::chdir(child_.cwd.c_str()) != 0) return errno;
    if (child_.dies_with_thread) ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    reset_signals();
    ::execve(child_.program.c_str(), argv_, environment_);
    return errno;
  }

  int report() const { return report_; }

 private:
  bool arrange_descriptors() {
    int next = 0;
    for (const int descriptor : child_.descriptors) {
      if (::dup2(descriptor, next++) < 0) return false;
    }
    if (report_ != next && ::dup3(report_, next, O_CLOEXEC) < 0) return false;
    report_ = next;
    ::closefrom(next + 1);
    return true;
  }

  bool apply_limits() const {
    if (child_.umask) ::umask(*child_.umask);
    if (!child_.open_files) return true;
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::min(limit.rlim_max, *child_.open_files);
    return ::setrlimit(RLIMIT_NOFILE, &limit) == 0;
  }

  // By the bare system call, since sigaction() will not touch the C library's own two signals.
  static void reset_signals() {
    constexpr std::array<long, 8> kDefaultAction{};
    for (int signal = 1; signal < NSIG; ++signal) {
      ::syscall(SYS_rt_sigaction, signal, kDefaultAction.data(), nullptr, NSIG / CHAR_BIT);
    }
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
  }

  const Spawn& child_;
  char* const* argv_;
  char* const* environment_;
  int report_;  // a pipe to the parent, which a successful exec closes
};

// None of our handlers may run in the child, so signals are held until it has reset them.
[[gnu::noinline]] pid_t give_birth(Birth birth) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  // NOLINTNEXTLINE(bugprone-unsafe-functions): posix_spawn() cannot set a limit in the child
  const pid_t pid = ::vfork();
  if (pid == 0) {
    const int error = birth.execute();
    ::_exit(::write(birth.report(), &error, sizeof error) < 0 ? kFailure : kSuccess);
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return pid;
}

}  // namespace

std::optional<std::string> find_in_path(const std::string& name, std::string_view folders,
                                        const std::string& cwd) {
  for (const std::string_view folder : split(folders, ':')) {
    const bool is_absolute = folder.starts_with('/');
    if (!is_absolute && cwd.empty()) continue;
    std::string file = is_absolute ? "" : cwd + "/";
    file.append(folder).append("/").append(name);
    struct stat status{};
    if (::stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        ::access(file.c_str(), X_OK) == 0) {
      return file;
    }
  }
  return std::nullopt;
}

pid_t spawn(Spawn child) {
  std::vector<std::string> variables;
  variables.reserve(child.environment.size());
  for (const auto& [name, value] : child.environment) {
    if (name.empty() || name.contains('=')) {
      throw std::invalid_argument(quoted_name(name) + " is no name for a variable");
    }
    variables.push_back(name + '=' += value);
  }
  const std::vector<char*> argv = pointers_to(child.argv);
  const std::vector<char*> environment = pointers_to(variables);

  // A descriptor with a low number could be overwritten before its turn to be moved.
  const int count = static_cast<int>(child.descriptors.size());
  std::vector<Descriptor> raised;
  const auto out_of_the_way = [&](int descriptor) {
    if (descriptor >= count) return descriptor;
    if (!raised.emplace_back(::fcntl(descriptor, F_DUPFD_CLOEXEC, count))) {
      throw_errno(child.argv.front());
    }
    return raised.back().get();
  };
  std::ranges::transform(child.descriptors, child.descriptors.begin(), out_of_the_way);

  Pipe report;
  const pid_t pid =
      give_birth({child, argv.data(), environment.data(), out_of_the_way(report.writing.get())});
  if (pid < 0) throw_errno(child.argv.front());
  raised.clear();
  report.writing.reset();
  int error = 0;
  while (::read(report.reading.get(), &error, sizeof error) < 0 && errno == EINTR) continue;
  if (error == 0) return pid;
  ::waitpid(pid, nullptr, 0);
  throw std::system_error(error, std::generic_category(), child.argv.front());
}

void become(std::vector<std::string> argv) {
  ::execvp(argv.front().c_str(), pointers_to(argv).data());
  throw_errno("cannot start " + argv.front());
}

}  // namespace jobmill
