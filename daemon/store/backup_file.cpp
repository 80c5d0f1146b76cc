#include "store/backup_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <boost/crc.hpp>

#include "base/descriptor.hpp"
#include "base/invariant.hpp"
#include "base/units.hpp"
#include "store/files.hpp"

namespace jobmill::store {
namespace {

// From "The Database Header" in SQLite's description of its file format.
constexpr std::size_t kJournalModeOffset = 18;
constexpr std::string_view kWithoutLog = "\1\1";
constexpr std::int64_t kApplicationIdOffset = 68;

constexpr std::string_view kIdOfStore = "JMIL";
constexpr std::string_view kIdOfBackup = "JMBK";

constexpr std::int64_t kSector = 512;

}  // namespace

FileKind kind_of(const std::string& file) {
  const Descriptor opened(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!opened) throw_errno("the daemon's user cannot read " + file);
  const std::string id = read_at(opened.get(), kApplicationIdOffset, kIdOfStore.size(), file);
  if (id == kIdOfStore) return FileKind::kStore;
  return id == kIdOfBackup ? FileKind::kBackup : FileKind::kOther;
}

void mark_as_backup(std::string& first_page) {
  // Whoever looks into a file in WAL mode makes a log beside it.
  first_page.replace(kJournalModeOffset, kWithoutLog.size(), kWithoutLog);
  first_page.replace(kApplicationIdOffset, kIdOfBackup.size(), kIdOfBackup);
}

void Seal::add(std::int64_t offset, std::string_view bytes) {
  invariant(offset % kSector == 0, "a part of a backup starts at a sector");
  invariant(bytes.size() % kSector == 0, "a part of a backup has whole sectors");
  for (auto sector = offset / kSector; !bytes.empty(); ++sector, bytes.remove_prefix(kSector)) {
    boost::crc_32_type checksum(static_cast<std::uint32_t>(sector));
    checksum.process_bytes(bytes.data(), kSector);
    sum_ += checksum.checksum();
  }
}

std::string Seal::text() const {
  std::string text = fmt::format("The end of a Jobmill backup, with the checksum {:016x}\n", sum_);
  text.resize(kSector);
  return text;
}

bool unseal(const std::string& file) {
  const Descriptor opened(::open(file.c_str(), O_RDWR | O_CLOEXEC));
  if (!opened) throw_errno("cannot open " + file);
  const std::int64_t image_size = size_of(file).value_or(0) - kSector;
  if (image_size <= 0 || image_size % kSector != 0) return false;

  constexpr std::int64_t kStep = kMiB;
  Seal seal;
  for (std::int64_t offset = 0; offset < image_size; offset += kStep) {
    seal.add(offset, read_at(opened.get(), offset, std::min(kStep, image_size - offset), file));
  }
  if (read_at(opened.get(), image_size, kSector, file) != seal.text()) return false;

  if (::ftruncate(opened.get(), image_size) != 0) throw_errno("cannot write " + file);
  write_at(opened.get(), kApplicationIdOffset, kIdOfStore, file);
  return true;
}

}  // namespace jobmill::store
