// backup: puts together the pieces that the daemon sends.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "base/error.hpp"
#include "base/json_object.hpp"
#include "base/paths.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/interrupt.hpp"
#include "cli/output.hpp"
#include "cli/pending_file.hpp"
#include "cli/session.hpp"

namespace jobmill::cli {
namespace {

// The backup replaces whatever has its name.
void check_backup_name(const std::filesystem::path& file) {
  std::error_code unknown;
  const std::filesystem::file_status status = std::filesystem::symlink_status(file, unknown);
  const bool is_special = exists(status) && !is_regular_file(status);
  if (is_special || file == "-" || !file.has_filename()) {
    throw Error("a backup needs a regular file, which " + quoted_name(file.string()) + " is not");
  }
  const bool is_in_store = std::filesystem::exists(file.parent_path() / "jobs.db-witness", unknown);
  if (is_in_store && file.filename().string().starts_with("jobs.db")) {
    throw Error(quoted_name(file.string()) + " is a name of the store's own; choose another");
  }
}

// Nothing if a signal came first.
std::optional<Message> receive_unless_interrupted(client::Connection& connection) {
  while (!interrupted()) {
    if (const std::optional<Message> message = connection.next()) return message;
    std::array events{interrupt_event()};
    connection.exchange(client::kNoDeadline, events);
  }
  return std::nullopt;
}

// A copy of a damaged store must not replace the last good one. The daemon's program knows SQLite.
void check_structure(const std::string& file) {
  const std::string daemon = daemon_program_path();
  if (::access(daemon.c_str(), X_OK) != 0) {
    say("the backup is not checked for damage, since there is no " + printable(daemon));
    return;
  }
  const pid_t child = spawn({.program = daemon,
                             .argv = {daemon, "--check-backup", std::filesystem::absolute(file)},
                             .descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}});
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) ::kill(child, SIGKILL);
  if (status != 0 && !interrupted()) {
    throw std::runtime_error(
        "the copy is unsound, so the store may be damaged; no file was replaced");
  }
}

// Gives its size. After an interrupt there is no file.
std::size_t fetch_backup(client::Connection& connection, const std::string& name) {
  PendingFile file(name);
  connection.send(1, "backup", {"{}"});
  std::size_t received = 0;
  while (const std::optional<Message> message = receive_unless_interrupted(connection)) {
    throw_if_refusal(*message);
    if (message->kind == Message::Kind::kResult) {
      if (received != static_cast<std::size_t>(message->body["bytes"].number())) {
        throw std::runtime_error("a part of the backup did not arrive");
      }
      check_structure(file.temporary_name());
      if (!interrupted()) file.keep();
      break;
    }
    if (message->method != "backup") continue;
    const std::string bytes = message->body["data"].string();
    file.write(static_cast<std::int64_t>(message->body["offset"].number()), bytes);
    received += bytes.size();
  }
  return received;
}

}  // namespace

int backup_command(CommandLine& line) {
  const Words words = line.parse(1);
  if (words.empty()) throw Error("name the file to write");
  const std::string& name = words.front();
  check_backup_name(name);
  client::Connection connection(line.socket());
  catch_interrupts();
  std::signal(SIGXFSZ, SIG_IGN);  // so that a limit on file size is an error like a full disk
  const std::size_t bytes = fetch_backup(connection, name);
  die_if_interrupted();
  if (line.json()) {
    print_json_line(JsonObject().raw("file", json_bytes(name)).scalar("bytes", bytes).close());
  } else {
    print_line("wrote " + format_size(bytes) + " to " + printable(name));
  }
  return kSuccess;
}

}  // namespace jobmill::cli
