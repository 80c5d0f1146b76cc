#include "supervisor/image.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>
#include <filesystem>

#include "base/paths.hpp"

namespace jobmill::supervisor {
namespace {

// Whoever owns Jobmill's own programs could replace those as well.
bool is_trusted(uid_t user) {
  struct stat program{};
  return user == 0 || user == ::geteuid() ||
         (::stat(runner_program_path().c_str(), &program) == 0 && program.st_uid == user);
}

// As with a umask of 002, where each user has a group to themselves.
bool is_private_group(gid_t id, uid_t owner) {
  const passwd* user = ::getpwuid(owner);
  const group* entry = ::getgrgid(id);
  return user != nullptr && entry != nullptr && user->pw_gid == id &&
         std::strcmp(user->pw_name, entry->gr_name) == 0 && *entry->gr_mem == nullptr;
}

void check_writers(const struct stat& status, const std::string& path) {
  if (!is_trusted(status.st_uid)) {
    throw std::runtime_error(
        fmt::format("another user owns {} and can write to it; chown it", path));
  }
  if ((status.st_mode & S_IWOTH) != 0 ||
      ((status.st_mode & S_IWGRP) != 0 && !is_private_group(status.st_gid, status.st_uid))) {
    throw std::runtime_error(fmt::format("other users can write to {}; chmod go-w it", path));
  }
}

void check_folder_of(const std::filesystem::path& file) {
  struct stat status{};
  if (::stat(file.parent_path().c_str(), &status) != 0) throw_errno("cannot read its folder");
  check_writers(status, file.parent_path());
}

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

}  // namespace

std::shared_ptr<const Image> read_image(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) throw_errno("cannot open it");
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is not a regular file");
  check_writers(status, path);
  check_folder_of(path);
  check_folder_of(std::filesystem::canonical(path));

  const auto content = read_file("/proc/self/fd/" + std::to_string(file.get()));
  if (!content) throw_errno("cannot read it");
  check_whole(*content);
  const std::string name = std::filesystem::path(path).filename().string().substr(0, 100);
  Descriptor memory(::memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory || !write_all(memory.get(), *content) ||
      ::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    throw_errno("cannot copy it");
  }
  return std::make_shared<Image>(
      Image{std::move(memory), fmt::format("{:016x}", std::hash<std::string>()(*content))});
}

std::string fingerprint(const std::string& path) {
  struct stat file{};
  struct stat folder{};
  ::stat(path.c_str(), &file);
  ::stat(std::filesystem::path(path).parent_path().c_str(), &folder);
  return fmt::format("{} {} {} {} {}.{} {} {}", path, file.st_dev, file.st_ino, file.st_size,
                     file.st_ctim.tv_sec, file.st_ctim.tv_nsec, folder.st_mode, folder.st_uid);
}

}  // namespace jobmill::supervisor
