#include <fcntl.h>
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "app/daemon.hpp"
#include "base/exit_codes.hpp"
#include "base/memory.hpp"
#include "server/socket_file.hpp"

namespace {

using namespace jobmill;

void prepare_process() {
  // A closed standard stream's number must not go to the database or a socket.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
  app::hold_signals();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  constexpr rlim_t kEnoughDescriptors = 65536;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, kEnoughDescriptors));
  ::setrlimit(RLIMIT_NOFILE, &files);
  keep_freed_memory(2 * kMaxLineBytes);
}

int serve(const app::Flags& flags) {
  prepare_process();
  settings::Settings settings = flags.load_settings();
  Descriptor activated = app::Systemd::take_socket();
  log::configure(settings.log.level, settings.log.json);
  if (!activated) server::check_socket_is_free(settings.socket.path);
  app::Daemon(flags, std::move(settings), std::move(activated)).run();
  log::info("stopped");
  return kSuccess;
}

int check(const app::Flags& flags) {
  flags.load_settings();
  const std::string file = flags.config_file();
  fmt::print("{}\n",
             file.empty() ? "there is no settings file; the defaults apply" : file + ": ok");
  return kSuccess;
}

}  // namespace

int main(int argc, char** argv) {
  app::Flags flags;
  bool only_check = false;
  CLI::App parser("Runs jobs for the clients of a local socket. It stays in the foreground.",
                  "jobmilld");
  parser.set_version_flag("--version", "jobmilld " JOBMILL_VERSION);
  parser.add_option("--config", flags.config, "The settings file")->type_name("FILE");
  parser.add_option("--socket", flags.socket, "Where to listen")->type_name("PATH");
  parser.add_option("--state-dir", flags.state_dir, "Where durable jobs are kept")
      ->type_name("DIR");
  parser
      .add_option("--plugin-dir", flags.plugin_dirs, "A folder of plugins; give it once for each")
      ->type_name("DIR");
  parser.add_flag("--check", only_check, "Check the settings and exit");
  try {
    parser.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return parser.exit(error) == 0 ? kSuccess : kWrongUsage;
  }

  int exit_code = kFailure;
  try {
    exit_code = only_check ? check(flags) : serve(flags);
  } catch (const std::exception& error) {
    log::error("{}", error.what());
  }
  if (!log::flush()) ::_exit(exit_code);  // exit() would wait for stderr's reader too
  return exit_code;
}
