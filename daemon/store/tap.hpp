// A thin layer between SQLite and the main file of a database. Only checkpoints change that file,
// and SQLite tells nobody what they overwrite or whether they got through. The tap does.
#pragma once

#include <memory>
#include <vector>

#include "store/gathered_file.hpp"
#include "store/sqlite.hpp"

namespace jobmill::store {

// Belongs to the thread of its connection.
class Tap final : public GatheredFile {
 public:
  // One who needs the file's content as it was.
  class Follower {
   public:
    virtual void before_write(Tap& tap, std::int64_t offset, std::int64_t count) noexcept = 0;

   protected:
    ~Follower() = default;
  };

  // The connection must have been opened with a TappedVfs.
  static Tap& of(Connection& database);

  using GatheredFile::GatheredFile;

  // Through SQLite's own descriptor, since closing another would drop its locks. Throws SqlError.
  std::string content(std::int64_t offset, std::int64_t count);

  // A follower leaves by being destroyed, on any thread. While there is one, the file does not
  // shrink; a later checkpoint sees to that.
  void add(std::weak_ptr<Follower> follower) { followers_.push_back(std::move(follower)); }
  std::size_t follower_count();

  // How often all of the log has been moved into the file, and synced there.
  std::uint64_t whole_checkpoints() const { return syncs_; }

  bool is_checkpointing() const { return is_checkpointing_; }
  // It is called as a checkpoint begins, and once that is whole. It must not use the connection.
  void on_checkpoint(std::function<void()> handler) { on_checkpoint_ = std::move(handler); }

  // For SQLite.
  int write(const void* bytes, int count, sqlite3_int64 offset) override;
  int truncate(sqlite3_int64 size) override;
  int sync(int flags) override;

 private:
  void set_checkpointing(bool is_checkpointing);

  std::function<void()> on_checkpoint_;
  bool is_checkpointing_ = false;
  std::vector<std::weak_ptr<Follower>> followers_;
  std::uint64_t syncs_ = 0;
};

// Gives each database a Tap, and its log a LogFile. It offers no shared memory, so WAL
// mode needs exclusive locking.
class TappedVfs {
 public:
  // The name of the one that lies over the system's.
  static const char* standard();

  // `under` names the VFS that does the work.
  TappedVfs(const char* name, const char* under);
  TappedVfs(const TappedVfs&) = delete;
  TappedVfs& operator=(const TappedVfs&) = delete;
  ~TappedVfs() { sqlite3_vfs_unregister(&vfs_); }

 private:
  sqlite3_vfs vfs_{};
};

}  // namespace jobmill::store
