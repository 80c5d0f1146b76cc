#include "store/store.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <random>

#include "base/memory.hpp"
#include "store/folder.hpp"
#include "store/schema.hpp"

namespace jobmill::store {
namespace {

bool is_full_disk(const std::system_error& error) {
  return error.code().value() == ENOSPC || error.code().value() == EDQUOT;
}

}  // namespace

Store::Store(std::string folder, std::function<void(Work)> to_main_thread)
    : folder_(std::move(folder)),
      file_(folder_ + "/jobs.db"),
      to_main_thread_(std::move(to_main_thread)) {
  std::random_device random;
  opening_.identity = fmt::format("{:08x}{:08x}", random(), random());
  try {
    open();
  } catch (const std::system_error& error) {
    if (!is_full_disk(error)) throw;
    return;
  } catch (const CannotCreate&) {
    return;  // there are no jobs to lose, and the first commit tries again
  }
  Connection& connection = *database_->connection;
  if (Query row = connection.query("SELECT identity, running FROM daemon"); row.step()) {
    opening_.identity = row.text(0);
    opening_.daemon_died = row.integer(1) != 0;
  }
  opening_.last_serial = std::max(connection.number("SELECT max(serial) FROM unfinished"),
                                  connection.number("SELECT max(serial) FROM finished"));
  if (Query row = connection.query("SELECT finished FROM finished ORDER BY serial DESC");
      row.step()) {
    clock_ = WaryClock(std::min(row.time(0), wall_now()), Clock::now());
  }
  opening_.marks = database_->reader.schedule_marks();
  names_ = database_->reader.name_filter();
}

Store::~Store() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  work_came_.notify_one();
  thread_.join();
}

void Store::open() {
  if (!lock_) lock_ = lock_folder(folder_);
  protect_database(file_);
  database_.emplace(open_database(file_, opening_.identity, nullptr));
  database_->set_limits(limits_);
}

void Store::start(const std::function<void(engine::StoredJob)>& recover) {
  if (database_) database_->reader.for_each_unfinished(recover);
  thread_ = std::thread(&Store::serve, this);
}

std::future<void> Store::mark_stopped() {
  // If it fails, the next start is only more careful.
  const auto marking = std::make_shared<std::packaged_task<void()>>([this] {
    if (database_) database_->writer.set_running(false);
  });
  std::future<void> marked = marking->get_future();
  enqueue([marking] { (*marking)(); });
  return marked;
}

void Store::commit(engine::Batch batch,
                   std::function<void(engine::Batch, const std::string&)> done) {
  enqueue([this, batch = std::move(batch), done = std::move(done)]() mutable {
    std::string error = write(batch);
    to_main_thread_([this, batch = std::make_shared<engine::Batch>(std::move(batch)),
                     done = std::move(done), error = std::move(error)] {
      if (error.empty()) note_names(*batch);
      done(std::move(*batch), error);
    });
  });
}

std::string Store::write(const engine::Batch& batch) {
  try {
    if (!database_) open();
    if (database_->connection->has_moved() || ::access((file_ + "-wal").c_str(), F_OK) != 0) {
      return file_ + " or its log was removed or replaced; put it back, or restart the daemon";
    }
    if (!database_->marked_running || batch.empty()) database_->writer.set_running(true);
    database_->marked_running = true;
    database_->writer.commit(batch);
  } catch (const std::runtime_error& error) {
    return fmt::format("cannot write to {}: {}; durable jobs go on once that is mended", file_,
                       error.what());
  }
  const auto is_finish = [](const engine::Change& change) {
    return is_finished(change.record.state);
  };
  finished_any_ |= std::ranges::any_of(batch.changes, is_finish);
  return {};
}

void Store::note_names(const engine::Batch& batch) {
  for (const engine::Change& change : batch.changes) {
    const engine::Record& record = change.record;
    if (is_finished(record.state) && record.durable && !record.name.empty()) {
      names_.add(record.user, record.name);
    }
  }
  if (!names_.is_full() || rebuilding_names_) return;
  rebuilding_names_ = true;
  const auto fresh = std::make_shared<NameFilter>();
  read([fresh](Reader& reader) { *fresh = reader.name_filter(); },
       [this, fresh](const std::string& error) {
         if (error.empty()) names_ = std::move(*fresh);
         rebuilding_names_ = false;
       });
}

void Store::read(Read read, AfterRead done) {
  enqueue([this, read = std::move(read), done = std::move(done)]() mutable {
    std::string error;
    try {
      if (database_) read(database_->reader);
    } catch (const std::exception& failure) {
      error = fmt::format("cannot read {}: {}", file_, failure.what());
    }
    read = nullptr;
    to_main_thread_([done = std::move(done), error = std::move(error)] { done(error); });
  });
}

bool Store::may_have(engine::UserId user, std::string_view request_id) const {
  return names_.may_have(user, request_id) || engine::GeneratedId::parse(request_id);
}

void Store::set_retention(const RetentionLimits& limits) {
  enqueue([this, limits] {
    limits_ = limits;
    if (database_) database_->set_limits(limits);
  });
}

void Store::shrink() {
  enqueue([this] {
    if (database_) sqlite3_db_release_memory(database_->connection->handle());
    release_freed_memory();
  });
}

std::size_t Store::file_bytes() const {
  std::size_t bytes = 0;
  for (const std::string& file : {file_, file_ + "-wal"}) {
    struct stat status{};
    if (::stat(file.c_str(), &status) == 0) bytes += status.st_size;
  }
  return bytes;
}

void Store::enqueue(Work work) {
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(work));
  }
  work_came_.notify_one();
}

void Store::serve() {
  Instant sweep_at = Instant::max();
  while (true) {
    std::unique_lock lock(mutex_);
    const auto has_work = [this] { return !queue_.empty() || stopping_; };
    if (sweep_at == Instant::max()) {
      work_came_.wait(lock, has_work);
    } else {
      work_came_.wait_until(lock, sweep_at, has_work);
    }
    if (queue_.empty() && stopping_) return;
    const std::deque<Work> round = std::exchange(queue_, {});
    lock.unlock();

    for (const Work& work : round) work();
    if (database_) sweep_at = apply_retention();
  }
}

// Gives when to call it again.
Instant Store::apply_retention() {
  Retention& retention = database_->retention;
  const Instant now = Clock::now();
  const WallTime date = clock_.read(wall_now(), now);
  try {
    if (finished_any_) retention.jobs_finished(date);
    finished_any_ = false;
    if (retention.due() <= date) retention.step(date);
  } catch (const SqlError&) {  // NOLINT(bugprone-empty-catch): it is due again shortly
  }
  if (retention.due() == WallTime::max()) return Instant::max();
  const auto longest = std::chrono::floor<WallTime::duration>(kLongestDuration);
  const auto wait = std::clamp<WallTime::duration>(retention.due() - date, {}, longest);
  return std::min(now + wait, clock_.next_leap());
}

}  // namespace jobmill::store
