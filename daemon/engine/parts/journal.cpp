#include "parts/journal.hpp"

#include <algorithm>

namespace jobmill::engine {
namespace {

constexpr Duration kBeforeStoringStart = std::chrono::milliseconds(20);
// With more values and output than this in memory, durable jobs wait for the disk.
constexpr std::size_t kMostUnstoredBytes = 64 * kMiB;
constexpr std::size_t kUsualChanges = 2048;

template <typename Item>
void put_in_front(std::vector<Item>& earlier, std::vector<Item>& later) {
  std::ranges::move(later, std::back_inserter(earlier));
  later = std::move(earlier);
}

}  // namespace

void Journal::add_entry(const Job& job, Change::Type type) {
  Change& change = batch_.changes.emplace_back(type, job.record());
  if (!job.rare) return;
  for (const Prerequisite& prerequisite : job.rare->links.prerequisites) {
    change.prerequisites.push_back(prerequisite.serial);
  }
}

void Journal::add_update(const Job& job) {
  tails_.release(job.serial, batch_);
  batch_.changes.emplace_back(Change::Type::kUpdate, job.record(false));
}

void Journal::add_finish(Record record) {
  tails_.release(record.serial, batch_);
  batch_.result_bytes += record.value.size();
  batch_.changes.emplace_back(Change::Type::kFinish, std::move(record));
}

void Journal::add_output(const Job& job, std::string_view data, Instant now) {
  tails_.add({job.serial, job.rare->last_seq, job.attempts, std::string(data)}, now, batch_);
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
  return std::min(starts_due_ > now ? starts_due_ : Instant::max(), tails_.next_release());
}

Batch Journal::take_batch() {
  result_bytes_out_ += batch_.result_bytes;
  Batch taken = std::exchange(batch_, {});
  batch_.changes.reserve(std::min(taken.changes.size(), kUsualChanges));
  return taken;
}

void Journal::note_committed(const Batch& batch) {
  result_bytes_out_ -= batch.result_bytes;
  error_.clear();
}

std::vector<Serial> Journal::note_failed(Batch batch, const std::string& cause) {
  error_ = cause;
  result_bytes_out_ -= batch.result_bytes;
  batch_.result_bytes += batch.result_bytes;
  put_in_front(batch.changes, batch_.changes);
  put_in_front(batch.output, batch_.output);
  put_in_front(batch.marks, batch_.marks);

  std::vector<Serial> refused;
  for (const Change& change : batch_.changes) {
    if (change.refusable()) refused.push_back(change.record.serial);
  }
  std::erase_if(batch_.changes, std::mem_fn(&Change::refusable));
  return refused;
}

bool Journal::is_behind() const {
  return !error_.empty() || batch_.result_bytes + result_bytes_out_ > kMostUnstoredBytes;
}

}  // namespace jobmill::engine
