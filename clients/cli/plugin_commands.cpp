// new and try: for plugin authors. Neither needs a daemon.
#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/paths.hpp"
#include "base/spawn.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/formats.hpp"
#include "cli/job_arguments.hpp"
#include "cli/job_display.hpp"
#include "cli/output.hpp"
#include "cli/project_files.hpp"

namespace jobmill::cli {
namespace {

void check_project_name(const std::string& name, bool is_python) {
  constexpr std::array kBuildTargets{"all", "clean", "help", "install", "package", "test"};
  const auto is_letter = [](char letter) {
    return std::isalpha(static_cast<unsigned char>(letter)) != 0;
  };
  const auto is_allowed = [&](char letter) {
    return is_letter(letter) || (letter >= '0' && letter <= '9') || letter == '_' || letter == '-';
  };
  if (name.empty() || !is_letter(name.front()) || !std::ranges::all_of(name, is_allowed)) {
    throw Error(quoted_name(name) + " cannot name a plugin: start with a letter, then use " +
                "letters, digits, _ and -");
  }
  if (is_python && (name.contains('-') || name == "jobmill")) {
    throw Error("Python could not import " + quoted_name(name) +
                "; choose another name, with no -");
  }
  if (!is_python && std::ranges::contains(kBuildTargets, name)) {
    throw Error("CMake keeps " + quoted_name(name) + " for itself; choose another name");
  }
}

void write_new_file(const std::string& path, std::string_view content) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file || !write_all(file.get(), content)) throw_errno("cannot write " + quoted_name(path));
}

// For text that may be too long for an argument. The file stays open for the next program.
std::string path_of_text(std::string_view text) {
  const int file = ::memfd_create("jobmill-try", 0);
  if (file < 0 || !write_all(file, text)) throw_errno("cannot pass on the JSON");
  return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace

int new_command(CommandLine& line) {
  namespace fs = std::filesystem;
  bool is_python = false;
  line.flag("--python", "In Python, and not in C++", is_python);
  const Words words = line.parse(1);
  if (words.empty()) throw Error("name the plugin");
  fs::path folder = words.front();
  if (!folder.has_filename()) folder = folder.parent_path();
  const std::string name = folder.filename();
  check_project_name(name, is_python);
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    throw Error(quoted_name(folder.string()) + " is there already; choose another name");
  }

  // Both a build tree and an installation have the package one level above this program's folder.
  const std::string prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  fs::create_directories(folder);
  const std::string package = (fs::path(python_script_path()) / "../../..").lexically_normal();
  using Files = std::span<const ProjectFile>;
  for (const ProjectFile& file : is_python ? Files(kPythonProjectFiles) : Files(kProjectFiles)) {
    const std::string content =
        replaced(replaced(file.content, "@NAME@", name), "@PREFIX@", prefix);
    write_new_file(folder / replaced(file.name, "@NAME@", name),
                   replaced(content, "@PACKAGE@", package));
  }
  const std::string shown = printable(folder.string());
  const std::string build =
      is_python ? "" : "  cmake -B build && cmake --build build && ctest --test-dir build\n";
  const std::string plugin = is_python ? name + ".py" : "build/" + name + ".so";
  print(Stream::kError, "Made " + shown + ". Next:\n  cd " + shown + "\n" + build +
                            "  jobmill try " + plugin + " " + name + " name=world\n");
  return kSuccess;
}

int try_command(CommandLine& line) {
  JobArguments arguments(line);
  bool is_raw = false;
  offer_raw(line, is_raw);
  std::string settings = "{}";
  line.option("--settings", "JSON", "The plugin's settings",
              [&](const std::string& value) { settings = json_option(value); });
  std::string python = "python3";
  line.option("--python", "PROGRAM", "The interpreter for a .py file; default python3",
              [&](const std::string& value) { python = value; });
  const Words words = line.parse();
  if (words.size() < 2) throw Error("name a plugin's file and one of its tasks");

  // The runner or the interpreter takes over this process, so a debugger follows it into the task.
  const std::string file = std::filesystem::absolute(words[0]);
  const std::string args = path_of_text(arguments.text(std::span(words).subspan(2)));
  Words command =
      file.ends_with(".py") ? Words{python, python_script_path()} : Words{runner_program_path()};
  command.insert(command.end(), {"--try", file, words[1], args, path_of_text(settings),
                                 is_raw && !is_terminal(Stream::kOut) ? "raw" : "json"});
  become(std::move(command));
}

}  // namespace jobmill::cli
