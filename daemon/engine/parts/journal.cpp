#include "parts/journal.hpp"

#include <algorithm>

#include "parts/lanes.hpp"

namespace jobmill::engine {
namespace {

constexpr Duration kBeforeStoringStart = std::chrono::milliseconds(20);
// With more outcomes and output than this in memory, durable jobs wait for the disk.
constexpr std::size_t kMostUnstoredForUser = 24 * kMiB;
constexpr std::size_t kMostUnstored = 96 * kMiB;
constexpr std::size_t kUsualChanges = 2048;

// What a change out of order is taken to rewrite in each table: the largest page of any store.
// A smaller page takes nearly as long.
constexpr std::size_t kPageBytes = 16 * kKiB;

template <typename Item>
void move_behind(std::vector<Item>& items, std::vector<Item>& more) {
  if (items.empty()) {
    items = std::move(more);
  } else {
    std::ranges::move(more, std::back_inserter(items));
  }
}

std::size_t weight_of(const Batch& batch) { return batch.bytes + batch.rewritten_bytes; }

// A new error changes a page of their index, which it shares with a few jobs. Once the job has as
// many as are kept, it also changes the page of the one that goes.
std::size_t rewritten_for_errors(const Change& change) {
  const auto& history = change.record.history;
  if (change.type != Change::Type::kUpdate || !history || history->errors.empty()) return 0;
  return change.record.attempts > kErrorsKept ? kPageBytes : kPageBytes / 8;
}

void merge(Batch& batch, Batch& part) {
  move_behind(batch.changes, part.changes);
  move_behind(batch.output, part.output);
  move_behind(batch.marks, part.marks);
  move_behind(batch.task_marks, part.task_marks);
  move_behind(batch.token_marks, part.token_marks);
  move_behind(batch.key_marks, part.key_marks);
  move_behind(batch.result_bytes, part.result_bytes);
  batch.bytes += part.bytes;
  batch.rewritten_bytes += part.rewritten_bytes;
}

void take_out_new_jobs(Batch& batch, std::vector<Serial>& serials) {
  for (const Change& change : batch.changes) {
    if (!change.refusable()) continue;
    serials.push_back(change.record.serial);
    batch.bytes -= change.bytes();
  }
  std::erase_if(batch.changes, std::mem_fn(&Change::refusable));
}

std::size_t memory_of(const Batch& batch) {
  const std::size_t spare_changes = batch.changes.capacity() - batch.changes.size();
  return node_bytes(sizeof batch) + batch.bytes + spare_changes * sizeof(Change) +
         heap_bytes(batch.output) + heap_bytes(batch.marks) + heap_bytes(batch.task_marks) +
         heap_bytes(batch.key_marks) + heap_bytes(batch.token_marks);
}

}  // namespace

void Journal::set_limits(const Limits& limits) {
  part_bytes_ = limits.batch_bytes;
  own_user_ = limits.own_user;
  tails_.limit = limits.max_output;
}

void Journal::may_split(UserId user) {
  Pending& pending = pending_[user];
  if (pending.parts.empty()) return;
  if (weight_of(pending.parts.back()) >= part_bytes_) start_part(pending);
}

Batch& Journal::open_part(Pending& pending) {
  return pending.parts.empty() ? start_part(pending) : pending.parts.back();
}

Batch& Journal::start_part(Pending& pending) {
  ++part_count_;
  pending.pages.clear();
  pending.last_page = 0;
  Batch& part = pending.parts.emplace_back();
  part.changes.reserve(std::exchange(usual_changes_, 0));
  return part;
}

// Neighbours share their pages, so jobs that change in no order cost far more than their bytes.
std::size_t Journal::rewritten_for(Pending& pending, Serial job) {
  constexpr Serial kJobsOnPage = 128;
  constexpr std::size_t kTablesChanged = 2;
  const Serial page = 1 + job / kJobsOnPage;
  if (page == pending.last_page) return 0;
  pending.last_page = page;
  return pending.pages.insert(page).second ? kTablesChanged * kPageBytes : 0;
}

void Journal::count_result(UserId user, Pending& pending, std::size_t bytes) {
  auto& counted = pending.parts.back().result_bytes;
  if (counted.empty()) counted.emplace_back(user, 0);
  counted.front().second += bytes;
  pending.result_bytes += bytes;
  result_bytes_ += bytes;
}

void Journal::add(Change change) {
  const UserId user = change.record.user;
  Pending& pending = pending_[user];
  Batch& part = open_part(pending);
  const bool is_new = change.type == Change::Type::kAccept || change.type == Change::Type::kSpawn;
  const std::size_t rewritten =
      is_new ? 0 : rewritten_for(pending, change.record.serial) + rewritten_for_errors(change);
  const std::size_t bytes = change.bytes();
  part.bytes += bytes;
  part.rewritten_bytes += rewritten;
  if (!change.refusable()) count_result(user, pending, bytes + rewritten);
  part.changes.push_back(std::move(change));
}

void Journal::add(StoredOutput piece) {
  may_split(piece.user);
  Pending& pending = pending_[piece.user];
  Batch& part = open_part(pending);
  part.bytes += piece.bytes();
  count_result(piece.user, pending, piece.bytes());
  part.output.push_back(std::move(piece));
}

void Journal::add(TaskMark mark) {
  open_part(pending_[own_user_]).task_marks.push_back(std::move(mark));
  ++own_marks_.added;
}

void Journal::add(TokenMark mark) {
  open_part(pending_[own_user_]).token_marks.push_back(std::move(mark));
  ++own_marks_.added;
}

// It stays in one part with the run that it tells of.
void Journal::add(ScheduleMark mark) {
  ++marks_of(mark.owner).added;
  Batch& part = open_part(pending_[mark.owner.value_or(own_user_)]);
  part.marks.push_back(std::move(mark));
}

MarkCounts Journal::marks(std::optional<UserId> owner) const {
  if (!owner) return own_marks_;
  const auto found = users_marks_.find(*owner);
  return found != users_marks_.end() ? found->second : MarkCounts();
}

void Journal::add(KeyMark mark) {
  may_split(mark.user);
  Pending& pending = pending_[mark.user];
  Batch& part = open_part(pending);
  part.bytes += mark.bytes();
  count_result(mark.user, pending, mark.bytes());
  part.key_marks.push_back(std::move(mark));
}

void Journal::add_entry(const Job& job, Change::Type type, Fingerprint of_child) {
  Change change{.type = type, .record = job.record(!job.args_are_apart), .fingerprint = of_child};
  if (const Extras* extras = job.find_extras()) {
    for (const Edge& edge : extras->links.prerequisites) {
      change.prerequisites.push_back(edge.serial);
    }
    if (extras->cargo) change.args_apart = extras->cargo->args;
  }
  may_split(job.lane->user.id);
  add(std::move(change));
}

void Journal::add_callback(const Job& job, const Blueprint& blueprint, Serial parent) {
  Change change{.type = Change::Type::kSpawn, .record = job.record(false), .parent = parent};
  change.record.args = blueprint.args;
  add(std::move(change));
}

void Journal::add_update(const Job& job, std::uint64_t start_number) {
  release_output(job);
  may_split(job.lane->user.id);
  add({.type = Change::Type::kUpdate, .record = job.record(false), .start_number = start_number});
}

Receipt Journal::add_checkpoint(const Job& job, Checkpoint checkpoint) {
  may_split(job.lane->user.id);
  add({.type = Change::Type::kUpdate,
       .record = job.record(false),
       .checkpoint = std::make_shared<const Checkpoint>(std::move(checkpoint)),
       .receipt = ++last_receipt_});
  return last_receipt_;
}

Receipt Journal::add_amendment(const Job& job, std::shared_ptr<const std::string> args_apart) {
  may_split(job.lane->user.id);
  add({.type = Change::Type::kAmend,
       .record = job.record(),
       .args_apart = std::move(args_apart),
       .receipt = ++last_receipt_});
  return last_receipt_;
}

void Journal::add_finish(Record record) { add({Change::Type::kFinish, std::move(record)}); }

void Journal::release_outcomes() {
  for (Record& record : held_.take()) {
    may_split(record.user);
    add_finish(std::move(record));
  }
}

void Journal::pass_time(Instant now) {
  tails_.release_due(now);
  if (held_.due() <= now) release_outcomes();
}

void Journal::add_output(const Job& job, std::string_view data, Instant now) {
  const bool can_be_kept = data.size() + kBytesPerOutput <= tails_.limit;
  tails_.add({job.serial, job.rare->last_seq, job.attempts, std::string(can_be_kept ? data : ""),
              job.lane->user.id},
             now);
}

void Journal::note_start(const Job& job, Instant now) {
  starts_.push_back(job.serial);
  starts_due_ = std::min(starts_due_, now + kBeforeStoringStart);
}

std::vector<Serial> Journal::take_due_starts(Instant now) {
  if (starts_due_ > now) return {};
  starts_due_ = Instant::max();
  return std::exchange(starts_, {});
}

// Starts that are due already wait for the store, and not for a time.
Instant Journal::next_deadline(Instant now) const {
  const Instant starts = starts_due_ > now ? starts_due_ : Instant::max();
  return std::min({starts, tails_.next_release(), std::max(held_.due(), now)});
}

bool Journal::is_large(const Batch& batch) const { return weight_of(batch) > part_bytes_ / 16; }

// Each user's first. Once the batch is full, those with large ones take turns. False if it took
// none.
bool Journal::take_parts(Batch& batch, bool also_large) {
  const std::size_t count_before = part_count_;
  auto next = pending_.upper_bound(last_large_);
  for (std::size_t seen = 0; seen < pending_.size(); ++seen, ++next) {
    if (next == pending_.end()) next = pending_.begin();
    std::list<Batch>& parts = next->second.parts;
    if (parts.empty()) continue;
    if (is_large(parts.front())) {
      if (!also_large || weight_of(batch) >= part_bytes_) continue;
      last_large_ = next->first;
    }
    merge(batch, parts.front());
    parts.pop_front();
    --part_count_;
  }
  return part_count_ < count_before;
}

Batch Journal::take_batch() {
  Batch batch = std::move(returned_).value_or(Batch());
  returned_.reset();
  if (!batch.empty()) return batch;
  // Small parts always go. They have every second commit to themselves, so that it is short.
  const bool is_for_small = was_last_large_ && take_parts(batch, false);
  was_last_large_ = !is_for_small && take_parts(batch, true) && is_large(batch);
  usual_changes_ = std::min(batch.changes.size(), kUsualChanges);
  return batch;
}

void Journal::note_committed(const Batch& batch) {
  for (const auto& [user, bytes] : batch.result_bytes) {
    pending_[user].result_bytes -= bytes;
    result_bytes_ -= bytes;
  }
  own_marks_.stored += batch.task_marks.size() + batch.token_marks.size();
  for (const ScheduleMark& mark : batch.marks) ++marks_of(mark.owner).stored;
  error_.clear();
}

std::vector<Serial> Journal::note_failed(Batch batch, const std::string& cause) {
  invariant(!returned_, "one commit is out at a time");
  error_ = cause;
  std::vector<Serial> refused;
  take_out_new_jobs(batch, refused);
  if (!batch.empty()) returned_ = std::move(batch);
  for (auto& [user, pending] : pending_) {
    for (Batch& part : pending.parts) take_out_new_jobs(part, refused);
    part_count_ -= pending.parts.remove_if(std::mem_fn(&Batch::empty));
  }
  return refused;
}

bool Journal::has_much_of(UserId user, bool had_much) const {
  const auto found = pending_.find(user);
  const std::size_t own = found != pending_.end() ? found->second.result_bytes : 0;
  const std::size_t most = result_bytes_ > kMostUnstored ? part_bytes_ : kMostUnstoredForUser;
  return own > (had_much ? most / 2 : most);
}

std::size_t Journal::bytes() const {
  std::size_t total = tails_.held_bytes() + heap_bytes(starts_);
  if (returned_) total += memory_of(*returned_);
  for (const auto& [user, pending] : pending_) {
    for (const Batch& part : pending.parts) total += memory_of(part);
  }
  return total;
}

}  // namespace jobmill::engine
