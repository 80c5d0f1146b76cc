#include "supervisor/image.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>

#include "settings/trust.hpp"

namespace jobmill::supervisor {
namespace {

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

// Throws std::runtime_error if the file is incomplete, or open to other users' writing.
std::shared_ptr<const Image> read_image(const std::string& path) {
  namespace fs = std::filesystem;
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) throw_errno("cannot open it");
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is not a regular file");
  const settings::Trust trust;
  trust.check_folder(fs::path(path).parent_path());
  trust.check_folder(fs::canonical(path).parent_path());
  const std::string content = trust.read(path);
  check_whole(content);

  const std::string name = std::filesystem::path(path).filename().string().substr(0, 100);
  Descriptor memory(::memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory || !write_all(memory.get(), content) ||
      ::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    throw_errno("cannot copy it");
  }
  return std::make_shared<Image>(
      Image{std::move(memory), fmt::format("{:016x}", std::hash<std::string>()(content))});
}

// Changes whenever read_image() might give something else.
std::string fingerprint(const std::string& path) {
  struct stat file{};
  struct stat folder{};
  ::stat(path.c_str(), &file);
  ::stat(std::filesystem::path(path).parent_path().c_str(), &folder);
  return fmt::format("{} {} {} {} {}.{} {} {}", path, file.st_dev, file.st_ino, file.st_size,
                     file.st_ctim.tv_sec, file.st_ctim.tv_nsec, folder.st_mode, folder.st_uid);
}

}  // namespace

Reading read_if_changed(const std::string& path, const std::string& known_fingerprint) {
  Reading reading{path, fingerprint(path)};
  if (reading.fingerprint == known_fingerprint) return reading;
  try {
    reading.image = read_image(path);
  } catch (const std::runtime_error& error) {
    reading.error = error.what();
  }
  return reading;
}

}  // namespace jobmill::supervisor
