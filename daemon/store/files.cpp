#include "store/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/rfc3339.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobmill::store {

std::optional<std::int64_t> size_of(const std::string& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) == 0) return status.st_size;
  if (errno != ENOENT) throw_errno("cannot look at " + file);
  return std::nullopt;
}

std::string read_at(int descriptor, std::int64_t offset, std::size_t count,
                    const std::string& name) {
  std::string bytes(count, '\0');
  std::size_t filled = 0;
  while (filled < count) {
    const ssize_t got = ::pread(descriptor, &bytes[filled], count - filled, offset);
    if (got < 0) throw_errno("cannot read " + name);
    if (got == 0) break;
    filled += got;
    offset += got;
  }
  bytes.resize(filled);
  return bytes;
}

void write_at(int descriptor, std::int64_t offset, std::string_view bytes,
              const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(descriptor, bytes.data(), bytes.size(), offset);
    if (written < 0) throw_errno("cannot write " + name);
    bytes.remove_prefix(written);
    offset += written;
  }
}

void copy_to_new_file(int source, const std::string& source_name, const std::string& target) {
  const Descriptor copy(
      ::open(target.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!copy) throw_errno("cannot make " + target);
  std::string block(kMiB, '\0');
  while (const ssize_t count = ::read(source, block.data(), block.size())) {
    if (count < 0) throw_errno("cannot read " + source_name);
    if (!write_all(copy.get(), std::string_view(block).substr(0, count))) {
      throw_errno("cannot write " + target);
    }
  }
  if (::fsync(copy.get()) != 0) throw_errno("cannot write " + target);
}

void sync_folder(const std::string& folder) {
  const Descriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened) throw_errno("cannot open " + folder);
  if (::fsync(opened.get()) != 0 && errno != EINVAL) throw_errno("cannot sync " + folder);
}

SetAside::SetAside(const Files& files, WallTime time)
    : files_(files),
      folder_(files.folder + "/set-aside-" + replaced(format_rfc3339(time), ":", "")) {}

void SetAside::move(const std::string& file) {
  if (!size_of(file)) return;
  const std::string place = make_place_for(file);
  if (std::rename(file.c_str(), place.c_str()) != 0) throw_errno("cannot set aside " + file);
  sync_folder(folder_);
  sync_folder(files_.folder);
}

void SetAside::copy(const std::string& file) {
  if (!size_of(file)) return;
  const Descriptor source(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!source) throw_errno("cannot read " + file);
  copy_to_new_file(source.get(), file, make_place_for(file));
  sync_folder(folder_);
}

// The witness goes last, so that no start takes what a crash leaves of the rest for a whole store.
void SetAside::move_whole_store() {
  move(files_.database);
  move(files_.log);
  move(files_.journal);
  move(files_.witness);
}

std::string SetAside::make_place_for(const std::string& file) {
  if (::mkdir(folder_.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    throw_errno("cannot make " + folder_);
  }
  sync_folder(files_.folder);
  std::string place = folder_ + file.substr(files_.folder.size());
  if (size_of(place)) {
    throw std::system_error(EEXIST, std::generic_category(), "cannot make " + place);
  }
  return place;
}

}  // namespace jobmill::store
