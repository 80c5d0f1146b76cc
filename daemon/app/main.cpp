#include <fcntl.h>
#include <sys/resource.h>

#include <array>
#include <csignal>

#include "app/daemon.hpp"
#include "app/signals.hpp"
#include "app/store_orders.hpp"
#include "base/exec_task.hpp"
#include "base/exit_codes.hpp"
#include "base/memory.hpp"
#include "base/option_parser.hpp"
#include "base/text.hpp"
#include "server/socket_file.hpp"
#include "settings/places.hpp"
#include "settings/review.hpp"
#include "store/loss.hpp"
#include "store/repair.hpp"

namespace {

using namespace jobmill;

// Runners inherit the raised limit, and give programs the one that we started with.
void raise_limit_on_open_files() {
  constexpr rlim_t kEnoughDescriptors = 65536;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  ::setenv(kOpenFilesName, std::to_string(files.rlim_cur).c_str(), 1);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, kEnoughDescriptors));
  ::setrlimit(RLIMIT_NOFILE, &files);
}

// A closed standard stream's number must not go to the database or a socket.
void reserve_standard_streams() {
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

void prepare_process() {
  reserve_standard_streams();
  app::hold_signals();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  raise_limit_on_open_files();
  keep_freed_memory(2 * kMaxLineBytes);
}

int serve(const app::Flags& flags, Words argv, bool accepts_loss) {
  std::erase(argv, "--accept-loss");  // it is for this start, and not for a restart
  const app::Invocation invocation(argv);
  prepare_process();
  settings::Settings settings = flags.load_settings();
  app::Handover given = app::Handover::receive();
  log::configure(settings.log.level, settings.log.json);
  if (!given.listener) server::check_socket_is_free(settings.socket.path);
  if (accepts_loss) {
    const std::string report = store::accept_loss(store::Files(settings.state_dir));
    if (!report.empty()) log::warn("{}", report);
  }
  const std::optional<app::Handover> kept =
      app::Daemon(flags, std::move(settings), invocation, std::move(given)).run();
  if (!kept) {
    log::info("stopped");
    return kSuccess;
  }
  kept->leave_for_next_program();
  log::info("executing {}", invocation.program());
  log::flush();
  // The log has ended, so a failure is told directly.
  fmt::print(stderr, "jobmilld: cannot execute {}: {}\n", invocation.program(),
             invocation.execute().message());
  ::_exit(kFailure);
}

int print_result(const std::string& text) {
  if (!write_all(STDOUT_FILENO, text)) throw_errno("cannot write the output");
  return kSuccess;
}

// Root acts on behalf of the service, whose user owns the state folder and the env_files.
settings::Settings load_for_service(const app::Flags& flags) {
  settings::Trust trust;
  struct stat state{};
  if (::geteuid() == 0 && ::stat(settings::default_places().state_dir.c_str(), &state) == 0) {
    trust.add(state.st_uid);
  }
  return flags.load_settings(trust);
}

int check(const app::Flags& flags) {
  const settings::Settings loaded = load_for_service(flags);
  const supervisor::Launcher launcher;  // a start needs the runner program too
  for (const std::string& doubt : loaded.doubts) {
    log::warn("{}", doubt);
  }
  const std::string file = flags.config_file();
  return print_result(file.empty() ? "there is no settings file; the defaults apply\n"
                                   : file + ": ok\n");
}

// With no backup to restore, it accepts a loss.
int repair(const app::Flags& flags, const std::string& backup) {
  reserve_standard_streams();
  const std::string folder = load_for_service(flags).state_dir;
  const std::string report =
      backup.empty() ? app::accept_loss_as_owner(folder) : app::restore_as_owner(folder, backup);
  return print_result(report + "\n");
}

int run(const Words& argv) {
  const Words words(argv.begin() + 1, argv.end());
  app::Flags flags;
  bool only_check = false;
  std::string backup;
  std::string backup_to_check;
  bool accepts_loss = false;
  bool only_accepts_loss = false;
  bool wants_help = false;
  bool wants_version = false;
  OptionParser parser;
  parser.flag("-h,--help", "Show this help", wants_help);
  parser.flag("--version", "Show the version", wants_version);
  parser.option("--config", "FILE", "The settings file", flags.config);
  parser.option("--socket", "PATH", "Where to listen", flags.socket);
  parser.option("--state-dir", "DIR", "Where durable jobs are kept", flags.state_dir);
  parser.repeatable("--plugin-dir", "DIR", "A folder of plugins; give it once for each",
                    [&flags](const std::string& folder) { flags.plugin_dirs.push_back(folder); });
  parser.flag("--check", "Check the settings and exit", only_check);
  parser.option("--restore", "FILE", "Replace the store with a backup and exit", backup);
  parser.option("--check-backup", "FILE", "Check the structure of a backup and exit",
                backup_to_check);
  parser.flag("--accept-loss", "Start on a store that lacks acknowledged work", accepts_loss);
  parser.flag("--accept-loss-only", "Let the next start do so, and exit", only_accepts_loss);
  const std::array modes{"--check", "--check-backup", "--restore", "--accept-loss",
                         "--accept-loss-only"};
  for (std::size_t first = 0; first < modes.size(); ++first) {
    for (std::size_t second = first + 1; second < modes.size(); ++second) {
      parser.exclusive(modes[first], modes[second]);
    }
  }
  try {
    const Words rest = parser.read(words, OptionParser::Order::kOptionsFirst).after_mark;
    if (!rest.empty()) throw Error("did not expect " + quoted_name(rest.front()));
  } catch (const Error& error) {
    fmt::print(stderr, "jobmilld: {}\nSee 'jobmilld --help'.\n", error.what());
    return kWrongUsage;
  }
  if (wants_help) {
    return print_result(
        "Runs jobs for the clients of a local socket. It stays in the foreground.\n\n"
        "Usage: jobmilld [OPTION]...\n" +
        parser.describe());
  }
  if (wants_version) return print_result("jobmilld " JOBMILL_VERSION "\n");
  if (!backup_to_check.empty()) {
    store::check_backup(backup_to_check);
    return kSuccess;
  }
  if (!backup.empty() || only_accepts_loss) return repair(flags, backup);
  return only_check ? check(flags) : serve(flags, argv, accepts_loss);
}

}  // namespace

int main(int argc, char** argv) {
  int exit_code = kFailure;
  try {
    exit_code = run({argv, argv + argc});
  } catch (const store::LostWork& error) {
    log::error("{}", error.what());
    exit_code = kRefusedOrUnreachable;  // which the units do not restart
  } catch (const std::exception& error) {
    log::error("{}", error.what());
  }
  if (!log::flush()) ::_exit(exit_code);  // exit() would wait for stderr's reader too
  return exit_code;
}
