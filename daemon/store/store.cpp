#include "store/store.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <random>

#include "base/memory.hpp"
#include "io/log.hpp"
#include "protocol/users.hpp"
#include "store/folder.hpp"
#include "store/loss.hpp"
#include "store/repair.hpp"
#include "store/schema.hpp"

namespace jobmill::store {
namespace {

constexpr std::size_t kMostOutForParty = std::size_t{16} * Store::kUsual;
constexpr Duration kBetweenReports = std::chrono::minutes(1);
// A check takes a tenth as long as a small commit.
constexpr Duration kBetweenSizeChecks = std::chrono::milliseconds(5);

bool is_full_disk(const std::system_error& error) {
  return error.code().value() == ENOSPC || error.code().value() == EDQUOT;
}

}  // namespace

Store::Store(std::string folder, std::function<void(Work)> to_main_thread,
             const OnProgress& on_migration)
    : folder_(std::move(folder)),
      file_(folder_ + "/jobs.db"),
      to_main_thread_(std::move(to_main_thread)) {
  std::random_device random;
  opening_.identity = fmt::format("{:08x}{:08x}", random(), random());
  try {
    open(on_migration);
  } catch (const std::system_error& error) {
    const bool may_have_jobs = size_of(file_).value_or(0) > 0;
    if (!is_full_disk(error) || may_have_jobs) throw;
    return;
  } catch (const CannotCreate&) {
    return;  // there are no jobs to lose, and the first commit tries again
  }
  Connection& connection = *database_->connection;
  if (Query row = connection.query("SELECT identity, running FROM daemon"); row.step()) {
    opening_.identity = row.text(0);
    opening_.daemon_died = row.integer(1) != 0;
  }
  opening_.pages = connection.pages();
  opening_.last_serial = std::max(connection.number("SELECT max(serial) FROM unfinished"),
                                  connection.number("SELECT max(serial) FROM finished"));
  if (Query row = connection.query("SELECT finished FROM finished ORDER BY serial DESC");
      row.step()) {
    clock_ = WaryClock(std::min(row.time(0), wall_now()), Clock::now());
  }
  opening_.marks = database_->reader.schedule_marks();
  opening_.task_marks = database_->reader.task_marks();
  opening_.token_marks = database_->reader.token_marks();
  uses_ = database_->writer.books().usage.take_news();
}

Store::~Store() {
  if (!thread_.joinable()) return;
  queue_.stop();
  thread_.join();
}

void Store::open(const OnProgress& on_migration) {
  if (!lock_) lock_ = lock_folder(folder_);
  const Files files(folder_);
  finish_restore(files);
  refuse_loss(files);
  protect_database(file_);
  database_.emplace(open_database(file_, opening_.identity, TappedVfs::standard(), on_migration),
                    files);
  database_->set_limits(limits_);
  names_ = &database_->writer.books().names.table();
}

void Store::start(const std::function<void(const engine::StoredJob&)>& recover) {
  if (database_) database_->reader.for_each_unfinished(recover);
  thread_ = std::thread(&Store::serve, this);
}

std::future<void> Store::mark_stopped() {
  // If it fails, the next start is only more careful.
  const auto marking = std::make_shared<std::packaged_task<void()>>([this] {
    if (database_) database_->writer.set_running(false);
  });
  std::future<void> marked = marking->get_future();
  queue_.add_urgent([marking] { (*marking)(); });
  return marked;
}

void Store::commit(engine::Batch batch,
                   std::function<void(engine::Batch, const std::string&)> done) {
  queue_.add_urgent([this, batch = std::move(batch), done = std::move(done)]() mutable {
    std::string error = write(batch);
    answer([batch = std::make_shared<engine::Batch>(std::move(batch)), done = std::move(done),
            error = std::move(error)] { done(std::move(*batch), error); });
  });
}

std::string Store::write(engine::Batch& batch) {
  try {
    if (!database_) open();
    if (database_->connection->has_moved() || ::access((file_ + "-wal").c_str(), F_OK) != 0) {
      return file_ +
             " or its log was removed or replaced; while this daemon still runs, save its jobs "
             "with 'jobmill backup FILE', then stop it and run it with --restore FILE";
    }
    database_->retention.make_room_for(batch);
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
  has_changed_ = true;
  finished_any_ |= std::ranges::any_of(batch.changes, is_finish);
  return {};
}

void Store::read(Party party, Read read, AfterRead done, Weight weight) {
  take_turn(
      party, [this, read = std::move(read)] { read(database_->reader); }, std::move(done), weight);
}

void Store::erase(Party party, std::function<void(Eraser&)> erase, AfterRead done) {
  auto work = [this, erase = std::move(erase)] {
    Books& books = database_->writer.books();
    Eraser eraser(books, database_->retention.slice_for_erasing());
    books.transaction([&] { erase(eraser); });
    database_->retention.store_changed();
  };
  take_turn(party, std::move(work), std::move(done), kUsual);
}

void Store::take_turn(Party party, Work work, AfterRead done, Weight weight) {
  auto whole = [this, party, weight, work = std::move(work), done = std::move(done)]() mutable {
    std::string error;
    try {
      if (database_) work();
    } catch (const std::exception& failure) {
      error = fmt::format("cannot use {}: {}", file_, failure.what());
    }
    work = nullptr;
    answer([this, party, weight, done = std::move(done), error = std::move(error)] {
      reads_[party].out -= weight;
      start_reads(party);
      static log::Throttle throttle(10, 0.1);
      if (!error.empty()) throttle.write(log::Level::kError, error);
      done(error);
    });
  };
  reads_[party].waiting.emplace_back(std::move(whole), weight);
  start_reads(party);
}

void Store::start_reads(Party party) {
  Reads& reads = reads_[party];
  while (!reads.waiting.empty() && reads.out < kMostOutForParty) {
    auto& [work, weight] = reads.waiting.front();
    reads.out += weight;
    queue_.add_read(party, std::move(work));
    reads.waiting.pop_front();
  }
}

// What the work has done to the users' shares goes with its answer.
void Store::answer(Work work) {
  Uses news;
  if (database_ && !database_->writer.books().usage_is_stale()) {
    news = database_->writer.books().usage.take_news();
  }
  if (news.empty() && !work) return;
  to_main_thread_([this, news = std::move(news), work = std::move(work)] {
    for (const auto& [key, use] : news) uses_[key] = use;
    if (work) work();
  });
}

bool Store::may_have(engine::UserId user, std::string_view request_id) const {
  const NameTable* const names = names_;
  if (names != nullptr && names->may_have(user, request_id)) return true;
  return engine::GeneratedId::parse(request_id).has_value();
}

void Store::set_retention(const RetentionLimits& limits) {
  queue_.add_urgent([this, limits] {
    limits_ = limits;
    if (database_) database_->set_limits(limits);
  });
}

void Store::shrink() {
  queue_.add_urgent([this] {
    if (database_) sqlite3_db_release_memory(database_->connection->handle());
    release_freed_memory();
  });
}

std::size_t Store::file_bytes() const {
  std::size_t total = 0;
  for (const std::string& file : {file_, file_ + "-wal"}) {
    std::error_code is_unknown;
    const std::size_t bytes = std::filesystem::file_size(file, is_unknown);
    if (!is_unknown) total += bytes;
  }
  return total;
}

// Between two commits there are a few milliseconds of reads, and one step of retention.
void Store::serve() {
  Instant retention_at = Clock::now();
  bool retention_has_had_turn = false;
  while (queue_.wait_for_work(retention_at)) {
    if (const Work work = queue_.take_urgent()) {
      work();
      retention_has_had_turn = false;
    }
    const Instant end_of_reads = Clock::now() + Slice::kUsualLength;
    while (const Work read = queue_.take_read()) {
      read();
      if (Clock::now() >= end_of_reads) break;
    }
    retention_at = apply_retention(!retention_has_had_turn || !queue_.has_urgent());
    retention_has_had_turn = true;
  }
}

// Gives when to call it again.
Instant Store::apply_retention(bool may_step) {
  if (!database_) return Instant::max();
  Retention& retention = database_->retention;
  const Instant now = Clock::now();
  const WallTime date = clock_.read(wall_now(), now);
  if (finished_any_) retention.jobs_finished(date);
  finished_any_ = false;
  if (has_changed_ && now >= next_size_check_) {
    retention.store_changed();
    has_changed_ = false;
    next_size_check_ = now + kBetweenSizeChecks;
  }
  if (may_step && retention.due() <= date) {
    retention.step(date);
    answer(nullptr);
  }
  const Instant latest =
      std::min(report_trimming(now), has_changed_ ? next_size_check_ : Instant::max());
  if (retention.due() == WallTime::max()) return latest;
  const auto longest = std::chrono::floor<WallTime::duration>(kLongestDuration);
  const auto wait = std::clamp<WallTime::duration>(retention.due() - date, {}, longest);
  return std::min({now + wait, clock_.next_leap(), latest});
}

// Gives when there is more to say.
Instant Store::report_trimming(Instant now) {
  Retention& retention = database_->retention;
  if (!retention.has_trimmed()) return Instant::max();
  if (now < next_report_) return next_report_;
  next_report_ = now + kBetweenReports;
  to_main_thread_([limit = retention.limit_in_force(), users = retention.take_trimmed()] {
    for (const auto& [user, trimmed] : users) {
      const bool has_name = protocol::knows_name_of(user);
      log::warn("the store is at {}, so history of {} goes early: {} of output and errors, {} jobs",
                limit, has_name ? protocol::user_name(user) : fmt::format("uid {}", user),
                format_size(trimmed.trace_bytes), trimmed.jobs);
    }
  });
  return Instant::max();
}

}  // namespace jobmill::store
