// The room that the database takes on its volume, and that it has left there.
#pragma once

#include "engine/batch.hpp"
#include "store/sqlite.hpp"
#include "store/volume.hpp"

namespace jobmill::store {

// Others have taken the volume. Nothing has been written.
class NoRoom : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Space {
 public:
  Space(Connection& database, std::string file);

  // As of the last measure().
  const Volume& volume() const { return volume_; }
  void measure();

  // How far the database is over its cap, or would be after the batch. It may be negative.
  std::int64_t excess_after(const engine::Batch& batch);
  // Whether the volume would still have its reserve.
  bool has_room_for(const engine::Batch& batch);

  // A little free space is soon used again. More goes back to the system, a bounded step at a time.
  bool has_much_unused();
  void give_some_back();
  // As much as the log needs for this batch, if there is so much.
  void give_back(const engine::Batch& batch);

 private:
  std::size_t log_for(const engine::Batch& batch) const;
  std::size_t bytes_in_step() const;
  std::size_t pages_bytes(const char* pragma);

  Connection& database_;
  const std::string file_;
  const std::size_t page_bytes_;
  Volume volume_;
  std::size_t log_bytes_ = 0;  // that SQLite has been told
};

}  // namespace jobmill::store
