#include "store/snapshot.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>

#include "base/units.hpp"
#include "store/files.hpp"

namespace jobmill::store {
namespace {

// A commit waits for at most one step. Saved pages are in the page cache, and have to keep up with
// the checkpoints, so more of them make a step.
constexpr std::int64_t kUntouchedBytesInStep = 512 * kKiB;
constexpr std::int64_t kSavedBytesInStep = 2 * kMiB;

constexpr const char* kSpillName = "the pages that a backup has saved";

Descriptor make_unnamed_file(const std::string& folder) {
  std::string name = folder + "/saved-pages-XXXXXX";
  Descriptor file(::mkostemp(name.data(), O_CLOEXEC));
  if (!file) throw_errno("cannot make a file for " + std::string(kSpillName));
  ::unlink(name.c_str());
  return file;
}

}  // namespace

std::shared_ptr<Snapshot> Snapshot::take(Connection& database) {
  Tap& tap = Tap::of(database);
  if (tap.follower_count() >= kMostAtOnce) return nullptr;
  database.checkpoint();

  // All snapshots together leave half of what is free.
  const std::filesystem::path file = sqlite3_db_filename(database.handle(), "main");
  std::error_code error;
  const std::uintmax_t available = std::filesystem::space(file.parent_path(), error).available;
  const auto share = static_cast<std::int64_t>(error ? 0 : available / (2 * kMostAtOnce));

  auto snapshot =
      std::make_shared<Snapshot>(database.number("PRAGMA page_size"),
                                 database.number("PRAGMA page_count"), file.parent_path(), share);
  tap.add(snapshot);
  return snapshot;
}

Snapshot::Snapshot(std::int64_t page_size, std::int64_t pages, std::string folder,
                   std::int64_t most_saved_bytes)
    : page_size_(page_size),
      folder_(std::move(folder)),
      most_saved_bytes_(most_saved_bytes),
      is_taken_(pages) {}

std::vector<Snapshot::Piece> Snapshot::next(Connection& database) {
  if (!failure_.empty()) throw std::runtime_error(failure_);
  std::vector<Piece> pieces = saved_.empty() ? take_untouched(Tap::of(database)) : take_saved();
  for (Piece& piece : pieces) {
    if (piece.offset == 0) mark_as_backup(piece.bytes);
    seal_.add(piece.offset, piece.bytes);
  }
  if (pieces.empty() && !is_sealed_) {
    is_sealed_ = true;
    pieces.push_back({std::ssize(is_taken_) * page_size_, seal_.text()});
  }
  return pieces;
}

// Whatever goes wrong here ends the backup, and never the checkpoint.
void Snapshot::before_write(Tap& tap, std::int64_t offset, std::int64_t count) noexcept {
  if (!failure_.empty()) return;
  const std::int64_t end = std::min(offset + count, std::ssize(is_taken_) * page_size_);
  try {
    for (std::int64_t page = offset / page_size_; page * page_size_ < end; ++page) {
      if (!is_taken_[page]) save(tap, page);
    }
  } catch (const std::runtime_error& error) {
    failure_ = error.what();
    saved_.clear();
    spill_.reset();
  }
}

void Snapshot::save(Tap& tap, std::int64_t page) {
  if (saved_bytes() + page_size_ > most_saved_bytes_) {
    throw std::runtime_error(
        fmt::format("the backup fell behind the store's changes by more than {}, its share of the "
                    "free space; write it to a faster disk, or take it under less load",
                    format_size(most_saved_bytes_)));
  }
  if (!spill_) spill_ = make_unnamed_file(folder_);
  write_at(spill_.get(), saved_bytes(), tap.content(page * page_size_, page_size_), kSpillName);
  saved_.push_back(page);
  is_taken_[page] = true;
}

// From the end of the file, so that its space goes back as they go out.
std::vector<Snapshot::Piece> Snapshot::take_saved() {
  std::vector<Piece> pieces;
  while (!saved_.empty() && std::ssize(pieces) * page_size_ < kSavedBytesInStep) {
    const std::int64_t page = saved_.back();
    saved_.pop_back();
    pieces.push_back(
        {page * page_size_, read_at(spill_.get(), saved_bytes(), page_size_, kSpillName)});
  }
  if (::ftruncate(spill_.get(), saved_bytes()) != 0) {
    throw_errno("cannot drop " + std::string(kSpillName));
  }
  return pieces;
}

std::vector<Snapshot::Piece> Snapshot::take_untouched(Tap& tap) {
  std::vector<Piece> pieces;
  std::int64_t bytes = 0;
  for (; first_untaken_ < std::ssize(is_taken_); ++first_untaken_) {
    if (is_taken_[first_untaken_]) continue;
    if (bytes >= kUntouchedBytesInStep) break;
    const std::int64_t offset = first_untaken_ * page_size_;
    if (pieces.empty() || pieces.back().offset + std::ssize(pieces.back().bytes) != offset) {
      pieces.push_back({offset, {}});
    }
    pieces.back().bytes += tap.content(offset, page_size_);
    is_taken_[first_untaken_] = true;
    bytes += page_size_;
  }
  return pieces;
}

}  // namespace jobmill::store
