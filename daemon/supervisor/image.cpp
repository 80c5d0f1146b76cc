#include "supervisor/image.hpp"

#include <elf.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/backtrace.hpp"
#include "base/spawn.hpp"
#include "settings/trust.hpp"
#include "supervisor/launcher.hpp"

namespace jobmill::supervisor {
namespace {

namespace fs = std::filesystem;

// The loader would map a cut file without complaint, and fault later.
void check_whole(std::string_view content) {
  Elf64_Ehdr header{};
  content.copy(reinterpret_cast<char*>(&header), sizeof header);
  if (!content.empty() && !content.starts_with(ELFMAG)) {
    throw std::runtime_error("it is not a shared library");
  }
  if (content.size() < sizeof header || header.e_shoff > content.size() ||
      content.size() - header.e_shoff < std::size_t{header.e_shnum} * header.e_shentsize) {
    throw std::runtime_error("the file is incomplete");
  }
}

// Throws std::runtime_error if the file is open to other users' writing.
std::string read_trusted(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) throw_errno("cannot open it");
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is not a regular file");
  const settings::Trust trust;
  trust.check_folder(fs::path(path).parent_path());
  trust.check_folder(fs::canonical(path).parent_path());
  return trust.read(path);
}

std::string real_folder(const fs::path& folder) {
  std::error_code error;
  std::string real = fs::canonical(folder, error);
  if (error) throw std::system_error(error, "cannot enter " + folder.string());
  return real;
}

// The interpreter's own link is left as it is, since it finds its virtualenv by that.
settings::Python resolve(settings::Python python) {
  // As for any plugin, a relative path then finds and makes nothing.
  python.cwd = python.cwd.empty() ? "/proc/self/task" : real_folder(python.cwd);
  if (python.interpreter.empty()) python.interpreter = "python3";
  if (!python.interpreter.starts_with('/')) {
    const auto found = find_in_path(python.interpreter, runners_path());
    if (!found) {
      throw std::runtime_error(fmt::format(
          "there is no {} in PATH; install it, or name one with `python:`", python.interpreter));
    }
    python.interpreter = *found;
  }
  const fs::path program = python.interpreter;
  python.interpreter = real_folder(program.parent_path()) / program.filename();
  return python;
}

std::shared_ptr<const Image> read_image(Source source) {
  const std::string content = source.is_application() ? "" : read_trusted(source.path);
  std::string identity = content;
  if (source.python) {
    source.python = resolve(*source.python);
    identity += source.python->interpreter + source.python->cwd;
  } else {
    check_whole(content);
  }
  // Nothing tells which of an application's files have changed, so each reading is a new build.
  if (source.is_application()) identity += std::to_string(Clock::now().time_since_epoch().count());

  const std::string name = fs::path(source.path).filename();
  return std::shared_ptr<const Image>(
      new Image{.copy = {name, content, !source.python},
                .build = fmt::format("{:016x}", std::hash<std::string>()(identity)),
                .build_id = source.python ? "" : build_id_in(content),
                .source = source});
}

// Changes whenever read_image() might give something else.
std::string fingerprint(const Source& source) {
  const std::string& path = source.path;
  struct stat file{};
  struct stat folder{};
  ::stat(path.c_str(), &file);
  ::stat(fs::path(path).parent_path().c_str(), &folder);
  std::string print =
      fmt::format("{} {} {} {} {}.{} {} {}", path, file.st_dev, file.st_ino, file.st_size,
                  file.st_ctim.tv_sec, file.st_ctim.tv_nsec, folder.st_mode, folder.st_uid);
  if (!source.python) return print;
  std::error_code is_missing;
  for (const fs::path& way :
       {fs::path(source.python->cwd), fs::path(source.python->interpreter).parent_path()}) {
    print += " " + fs::canonical(way, is_missing).string();
  }
  return print;
}

}  // namespace

Reading read_if_changed(const Source& source, const std::string& known_fingerprint) {
  Reading reading{source, fingerprint(source)};
  if (reading.fingerprint == known_fingerprint) return reading;
  try {
    reading.image = read_image(source);
  } catch (const std::runtime_error& error) {
    reading.error = error.what();
  }
  return reading;
}

}  // namespace jobmill::supervisor
