// The state folder and the thread that uses it. Commits and reads run in the order given, and
// their answers come back to the main thread in that order too, so a read sees exactly the commits
// that were answered before it.
#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "base/descriptor.hpp"
#include "store/reader.hpp"
#include "store/retention.hpp"
#include "store/wary_clock.hpp"
#include "store/writer.hpp"

namespace jobmill::store {

class Store {
 public:
  using Work = std::function<void()>;
  using Read = std::function<void(Reader&)>;
  using AfterRead = std::function<void(const std::string& error)>;

  // What the start needs to know.
  struct Opening {
    std::string identity;  // random, and lasts as long as the database
    bool daemon_died = false;
    engine::Serial last_serial = 0;
    std::vector<engine::ScheduleMark> marks;
  };

  // `to_main_thread` runs a function there. Throws if the folder is in use or unusable, but not
  // for a full disk.
  Store(std::string folder, std::function<void(Work)> to_main_thread);
  ~Store();  // finishes what is queued

  const Opening& opening() const { return opening_; }

  // Gives the unfinished jobs to `recover`, then starts the thread.
  void start(const std::function<void(engine::StoredJob)>& recover);

  // Notes on disk that the daemon stops on purpose.
  std::future<void> mark_stopped();

  // `done` gets the batch back, with why it failed or nothing. An empty batch tests the disk.
  void commit(engine::Batch batch, std::function<void(engine::Batch, const std::string&)> done);

  // `read` runs on the store's thread, unless there is no database yet. `done` gets why it failed.
  void read(Read read, AfterRead done);

  // False if no finished job has this id.
  bool may_have(engine::UserId user, std::string_view request_id) const;

  void set_retention(const RetentionLimits& limits);
  void shrink();
  std::size_t file_bytes() const;

 private:
  struct Database {
    explicit Database(std::unique_ptr<Connection> opened) : connection(std::move(opened)) {}

    void set_limits(const RetentionLimits& limits) {
      writer.set_output_limit(limits.max_output);
      retention.set_limits(limits);
    }

    std::unique_ptr<Connection> connection;
    Reader reader{*connection};
    Writer writer{*connection};
    Retention retention{*connection};
    bool marked_running = false;
  };

  void open();
  std::string write(const engine::Batch& batch);
  void note_names(const engine::Batch& batch);
  void enqueue(Work work);
  void serve();
  Instant apply_retention();

  const std::string folder_;
  const std::string file_;
  const std::function<void(Work)> to_main_thread_;
  Opening opening_;

  // The main thread's.
  NameFilter names_;
  bool rebuilding_names_ = false;

  // The store thread's, once it runs.
  Descriptor lock_;
  std::optional<Database> database_;
  RetentionLimits limits_;
  WaryClock clock_{wall_now(), Clock::now()};
  bool finished_any_ = false;

  std::mutex mutex_;  // guards the next two
  std::deque<Work> queue_;
  bool stopping_ = false;
  std::condition_variable work_came_;
  std::thread thread_;
};

}  // namespace jobmill::store
