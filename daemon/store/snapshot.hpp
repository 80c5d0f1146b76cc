// The store as it was at one moment, given out as a backup in small steps while commits go on.
//
// After a whole checkpoint, the main file alone is the database. Later commits go to the log, and
// reach that file only with later checkpoints. Before one of those overwrites a page that has not
// been given out, the page is saved to an unnamed file beside the store. Saved pages go out first,
// so that file stays small unless the reader stalls.
#pragma once

#include "base/descriptor.hpp"
#include "store/backup_file.hpp"
#include "store/tap.hpp"

namespace jobmill::store {

// It is used on the store's thread, and may be destroyed on any.
class Snapshot final : public Tap::Follower {
 public:
  static constexpr std::size_t kMostAtOnce = 4;

  struct Piece {
    std::int64_t offset;
    std::string bytes;
  };

  // Null if there are too many already. Throws SqlError or std::system_error.
  static std::shared_ptr<Snapshot> take(Connection& database);

  // Some more of the backup, in no order, or nothing once all is out. Throws std::runtime_error.
  std::vector<Piece> next(Connection& database);

  void before_write(Tap& tap, std::int64_t offset, std::int64_t count) noexcept override;

  // For take(). It gives up rather than save more than `most_saved_bytes` in the `folder`.
  Snapshot(std::int64_t page_size, std::int64_t pages, std::string folder,
           std::int64_t most_saved_bytes);

 private:
  void save(Tap& tap, std::int64_t page);
  std::vector<Piece> take_saved();
  std::vector<Piece> take_untouched(Tap& tap);
  std::int64_t saved_bytes() const { return std::ssize(saved_) * page_size_; }

  const std::int64_t page_size_;
  const std::string folder_;
  const std::int64_t most_saved_bytes_;

  std::vector<bool> is_taken_;       // for each page, whether it is out or saved
  std::int64_t first_untaken_ = 0;   // or an earlier one
  std::vector<std::int64_t> saved_;  // the pages in the spill file, in its order
  Descriptor spill_;
  Seal seal_;
  bool is_sealed_ = false;
  std::string failure_;
};

}  // namespace jobmill::store
