#include "cli/pending_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "base/units.hpp"

namespace jobmill::cli {
namespace {

// One large sync at the end would hold up the daemon's own, if the disk is the same.
constexpr std::size_t kBytesBetweenSyncs = 4 * kMiB;

}  // namespace

PendingFile::PendingFile(std::string name)
    : name_(std::move(name)),
      temporary_name_(name_ + ".partial-XXXXXX"),
      file_(::mkostemp(temporary_name_.data(), O_CLOEXEC)) {
  if (!file_) throw_errno("cannot write " + name_);
  ::fchmod(file_.get(), S_IRUSR | S_IWUSR);  // a umask can only have taken from this
}

PendingFile::~PendingFile() {
  if (!temporary_name_.empty()) ::unlink(temporary_name_.c_str());
}

void PendingFile::write(std::int64_t offset, std::string_view bytes) {
  if (::lseek(file_.get(), offset, SEEK_SET) < 0 || !write_all(file_.get(), bytes)) {
    throw_errno("cannot write " + name_);
  }
  unsynced_bytes_ += bytes.size();
  if (unsynced_bytes_ >= kBytesBetweenSyncs) sync();
}

void PendingFile::keep() {
  sync();
  if (std::rename(temporary_name_.c_str(), name_.c_str()) != 0) {
    throw_errno("cannot write " + name_);
  }
  temporary_name_.clear();
  const std::filesystem::path folder = std::filesystem::absolute(name_).parent_path();
  const Descriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened && ::fsync(opened.get()) != 0 && errno != EINVAL) {
    throw_errno("cannot sync " + folder.string());
  }
}

void PendingFile::sync() {
  if (::fsync(file_.get()) != 0) throw_errno("cannot write " + name_);
  unsynced_bytes_ = 0;
}

}  // namespace jobmill::cli
