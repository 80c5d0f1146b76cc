// The state folder and the thread that uses it. Answers come back to the main thread in the order
// that the work was done, so a read sees exactly the commits that were answered before it. One
// party's reads stay in order, and none overtakes a commit.
#pragma once

#include <future>
#include <thread>

#include "base/descriptor.hpp"
#include "store/files.hpp"
#include "store/migration.hpp"
#include "store/retention.hpp"
#include "store/wary_clock.hpp"
#include "store/witness.hpp"
#include "store/work_queue.hpp"
#include "store/writer.hpp"

namespace jobmill::store {

class Store {
 public:
  using Read = std::function<void(Reader&)>;
  using AfterRead = std::function<void(const std::string& error)>;

  // How much of a caller's allowance a read takes while it is out. A light one is quick, and its
  // answer is small. The allowance comes back once for each commit, so it bounds the rate of reads.
  enum Weight : std::uint8_t { kLight = 1, kUsual = 128 };

  // What the start needs to know.
  struct Opening {
    std::string identity;  // random, and lasts as long as the database
    bool daemon_died = false;
    engine::Pages pages;
    engine::Serial last_serial = 0;
    std::vector<engine::ScheduleMark> marks;
    std::vector<engine::TaskMark> task_marks;
    std::vector<engine::TokenMark> token_marks;
  };

  // `to_main_thread` runs a function there. Throws if the folder is in use or unusable, but not
  // for a full disk.
  Store(std::string folder, std::function<void(Work)> to_main_thread,
        const OnProgress& on_migration = {});
  ~Store();  // finishes what is queued

  const Opening& opening() const { return opening_; }

  // Only before start(). There may be too many to keep in the Opening.
  void for_each_key_mark(const std::function<void(const engine::KeyMark&)>& visit) {
    if (database_) database_->reader.for_each_key_mark(visit);
  }

  // Gives the unfinished jobs to `recover`, then starts the thread.
  void start(const std::function<void(const engine::StoredJob&)>& recover);

  // Notes on disk that the daemon stops on purpose.
  std::future<void> mark_stopped();

  // `done` gets the batch back, with why it failed or nothing. An empty batch tests the disk.
  void commit(engine::Batch batch, std::function<void(engine::Batch, const std::string&)> done);

  // `read` runs on the store's thread, unless there is no database yet. `done` gets why it failed.
  void read(Party party, Read read, AfterRead done, Weight weight = kUsual);
  // The same for one step of deleting, which is on disk when it is answered.
  void erase(Party party, std::function<void(Eraser&)> erase, AfterRead done);

  // False if no finished job has this id.
  bool may_have(engine::UserId user, std::string_view request_id) const;

  void set_retention(const RetentionLimits& limits);
  void shrink();
  std::size_t file_bytes() const;
  Volume volume() const { return Volume::holding(folder_); }
  // As of the last work that was answered.
  const Uses& uses() const { return uses_; }

 private:
  struct Database {
    Database(std::unique_ptr<Connection> opened, const Files& files)
        : connection(std::move(opened)),
          witness(*connection, files.witness),
          retention(writer.books(), files.database) {}

    void set_limits(const RetentionLimits& limits) {
      writer.books().output.set_limit(limits.max_output);
      retention.set_limits(limits);
    }

    std::unique_ptr<Connection> connection;
    Witness witness;
    Writer writer{*connection};
    Reader reader{*connection, writer.books().names.table()};
    Retention retention;
    bool marked_running = false;
  };

  // A party has only so many out, since their answers may all come in one round.
  struct Reads {
    std::deque<std::pair<Work, Weight>> waiting;
    std::size_t out = 0;  // by weight
  };

  void open(const OnProgress& on_migration = {});
  std::string write(engine::Batch& batch);
  void take_turn(Party party, Work work, AfterRead done, Weight weight);
  void start_reads(Party party);
  void answer(Work work);
  void serve();
  Instant apply_retention(bool may_step);
  Instant report_trimming(Instant now);

  const std::string folder_;
  const std::string file_;
  const std::function<void(Work)> to_main_thread_;
  Opening opening_;

  std::atomic<const NameTable*> names_ = nullptr;  // once there is a database

  // The main thread's.
  std::map<Party, Reads> reads_;
  Uses uses_;

  // The store thread's, once it runs.
  Descriptor lock_;
  std::optional<Database> database_;
  RetentionLimits limits_;
  WaryClock clock_{wall_now(), Clock::now()};
  bool finished_any_ = false;
  bool has_changed_ = false;  // since retention was last told
  Instant next_size_check_;
  Instant next_report_;

  WorkQueue queue_;
  std::thread thread_;
};

}  // namespace jobmill::store
