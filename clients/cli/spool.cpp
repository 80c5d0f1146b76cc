#include "cli/spool.hpp"

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>

#include "base/units.hpp"

namespace jobmill::cli {
namespace {

constexpr std::size_t kSmallestSpill = 4 * kKiB;

Descriptor open_nameless_file() {
  std::string path = std::filesystem::temp_directory_path() / "jobmill-XXXXXX";
  Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) throw_errno("cannot hold output in " + path + " (TMPDIR names another folder)");
  ::unlink(path.c_str());
  return file;
}

}  // namespace

void Spool::append(Text& text, std::string_view bytes) {
  text.tail += bytes;
  in_memory_ += bytes.size();
  if (in_memory_ > memory_budget_ && text.tail.size() >= kSmallestSpill) spill(text);
}

void Spool::release(Text& text, Stream stream) {
  for (const auto [offset, size] : text.on_disk) {
    std::string bytes(size, '\0');
    if (::pread(file_.get(), bytes.data(), size, offset) != std::ssize(bytes)) {
      throw_errno("cannot read held output back");
    }
    print(stream, bytes);
  }
  print(stream, text.tail);
  discard(text);
}

void Spool::discard(Text& text) {
  for (const auto [offset, size] : text.on_disk) {
    ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset,
                static_cast<off_t>(size));
  }
  text.on_disk.clear();
  drop_tail(text);
}

void Spool::spill(Text& text) {
  if (!file_) file_ = open_nameless_file();
  if (!write_all(file_.get(), text.tail)) throw_errno("cannot hold output in a temporary file");
  text.on_disk.push_back({file_end_, text.tail.size()});
  file_end_ += std::ssize(text.tail);
  drop_tail(text);
}

void Spool::drop_tail(Text& text) {
  in_memory_ -= text.tail.size();
  text.tail.clear();
  if (text.tail.capacity() > kSmallestSpill) text.tail.shrink_to_fit();
}

}  // namespace jobmill::cli
