#include "supervisor/private_copy.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/units.hpp"

namespace jobmill::supervisor {
namespace {

namespace fs = std::filesystem;

// The last of the volume is for the store.
constexpr std::size_t kRoomToLeave = 256 * kMiB;

// A `noexec` mount or a security module may forbid it.
bool can_be_executed(const Descriptor& file) {
  void* const page = ::mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0);
  return page != MAP_FAILED && ::munmap(page, 1) == 0;
}

}  // namespace

PrivateCopy::PrivateCopy(const fs::path& parent, const std::string& name,
                         std::string_view content) {
  if (!parent.empty() && write_file(parent, name, content)) return;
  remove_folder();
  constexpr std::size_t kLongestName = 100;
  file_.reset(
      ::memfd_create(name.substr(0, kLongestName).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file_ || !write_all(file_.get(), content) ||
      ::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    throw_errno("cannot copy it");
  }
}

bool PrivateCopy::write_file(const fs::path& parent, const std::string& name,
                             std::string_view content) {
  std::error_code error;
  const std::uintmax_t room = fs::space(parent.parent_path(), error).available;
  if (error || room < content.size() + kRoomToLeave) return false;
  ::mkdir(parent.c_str(), S_IRWXU);
  std::string folder = parent / "XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) return false;
  folder_ = folder;
  const fs::path path = folder_ / name;
  const Descriptor written(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR));
  if (!written || !write_all(written.get(), content)) return false;
  file_.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file_ && can_be_executed(file_);
}

void PrivateCopy::remove_folder() {
  std::error_code is_left_for_next_start;
  if (!folder_.empty()) fs::remove_all(folder_, is_left_for_next_start);
  folder_.clear();
}

}  // namespace jobmill::supervisor
