#include "cli/private_daemon.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/descriptor.hpp"
#include "base/paths.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "cli/output.hpp"

namespace jobmill::cli {
namespace {

namespace fs = std::filesystem;

pid_t start_daemon(const std::string& folder) {
  const std::string settings = folder + "/jobmill.yaml";
  const Descriptor empty(::open(settings.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
  const Descriptor log(::open((folder + "/log").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!empty || !log) throw_errno("cannot write in " + quoted_name(folder));
  Spawn daemon{.program = daemon_program_path(),
               .argv = {"jobmilld", "--config", settings, "--socket", folder + "/socket",
                        "--state-dir", folder + "/state"},
               .descriptors = {empty.get(), log.get(), log.get()}};
  for (const char* name :
       {"PATH", "HOME", "USER", "LANG", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "XDG_CONFIG_HOME"}) {
    if (const char* value = std::getenv(name)) daemon.environment.emplace(name, value);
  }
  return spawn(std::move(daemon));
}

// Runs the daemon until SIGTERM comes, which it does also when the parent dies.
void keep_daemon(const std::string& folder, const sigset_t& awaited) {
  const pid_t daemon = start_daemon(folder);
  int signal = 0;
  while (::sigwait(&awaited, &signal) == 0 && signal == SIGCHLD) {
    if (::waitpid(daemon, nullptr, WNOHANG) != daemon) continue;
    throw std::runtime_error("the private daemon has ended: " +
                             std::string(trimmed(read_file(folder + "/log").value_or(""))));
  }
  ::kill(daemon, SIGTERM);
  ::waitpid(daemon, nullptr, 0);
}

[[noreturn]] void become_keeper(const std::string& folder, pid_t parent) {
  sigset_t awaited;
  ::sigemptyset(&awaited);
  ::sigaddset(&awaited, SIGTERM);
  ::sigaddset(&awaited, SIGCHLD);
  ::sigprocmask(SIG_BLOCK, &awaited, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGPIPE, SIG_IGN);
  ::setsid();  // out of reach of Ctrl-C
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  try {
    if (::getppid() == parent) keep_daemon(folder, awaited);
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, message_line(error.what()));
  }
  std::error_code has_nobody_to_tell;
  fs::remove_all(folder, has_nobody_to_tell);
  ::_exit(0);
}

}  // namespace

PrivateDaemon::PrivateDaemon()
    : folder_(fs::absolute(fs::temp_directory_path() / "jobmill-XXXXXX")) {
  if (::mkdtemp(folder_.data()) == nullptr) throw_errno("cannot make " + quoted_name(folder_));
  const pid_t parent = ::getpid();
  keeper_ = ::fork();
  if (keeper_ == 0) become_keeper(folder_, parent);
  if (keeper_ > 0) return;
  ::rmdir(folder_.c_str());
  throw_errno("cannot start a private daemon");
}

PrivateDaemon::~PrivateDaemon() {
  if (keeper_ == 0) return;
  ::kill(keeper_, SIGTERM);
  ::waitpid(keeper_, nullptr, 0);
}

client::Connection PrivateDaemon::connect() {
  constexpr auto kPause = std::chrono::milliseconds(2);
  while (::waitpid(keeper_, nullptr, WNOHANG) == 0) {
    try {
      return client::Connection(folder_ + "/socket");
    } catch (const client::ConnectionError&) {
      std::this_thread::sleep_for(kPause);
    }
  }
  keeper_ = 0;
  throw client::ConnectionError("--local needs a daemon, and none could be started");
}

}  // namespace jobmill::cli
