// The engine's side of the store: what goes into a batch, and what follows when it comes back.
#include <algorithm>

#include "engine/engine.hpp"

namespace jobmill::engine {
namespace {

// With more values and output than this in memory, durable jobs wait for the disk.
constexpr std::size_t kMostUnstoredBytes = 64 * kMiB;

constexpr std::size_t kUsualChanges = 2048;

template <typename Item>
void put_in_front(std::vector<Item>& earlier, std::vector<Item>& later) {
  std::ranges::move(later, std::back_inserter(earlier));
  later = std::move(earlier);
}

}  // namespace

void Engine::store_update(Job& job) {
  output_tails.release(job.serial, batch_);
  job.start_stored = job.state == State::kRunning;
  batch_.changes.emplace_back(Change::Type::kUpdate, job.record(false));
}

void Engine::store_output(Job& job, std::string_view data) {
  output_tails.add({job.serial, job.rare->last_seq, job.attempts, std::string(data)}, now_, batch_);
}

bool Engine::has_changes() const { return !batch_.empty() || store_starts_at_ <= now_; }

Batch Engine::take_batch() {
  if (store_starts_at_ <= now_) {
    store_starts_at_ = Instant::max();
    for (const Serial serial : std::exchange(unstored_starts_, {})) {
      Job* job = table_.find(serial);
      const bool running = job != nullptr && job->phase == Phase::kSent;
      if (running && job->state == State::kRunning && !job->start_stored) store_update(*job);
    }
  }
  result_bytes_out_ += batch_.result_bytes;
  Batch taken = std::exchange(batch_, {});
  batch_.changes.reserve(std::min(taken.changes.size(), kUsualChanges));
  return taken;
}

void Engine::batch_committed(const Batch& batch) {
  result_bytes_out_ -= batch.result_bytes;
  storage_error_.clear();
  Serial last = 0;
  for (const StoredOutput& output : batch.output) {
    const Job* job =
        std::exchange(last, output.serial) != output.serial ? table_.find(last) : nullptr;
    if (job != nullptr && job->observed) observer_.on_output_stored(*job);
  }
  for (const Change& change : batch.changes) {
    Job& job = *table_.find(change.record.serial);
    if (change.type == Change::Type::kFinish) {
      conclude(job, change.record.outcome());
    } else if (change.type != Change::Type::kUpdate) {
      accept(job);
    } else if (change.record.state == State::kRunning && job.awaits_go && job.start_stored &&
               change.record.attempts == job.attempts) {
      job.awaits_go = false;
      send_orders(job, true);
    }
  }
}

void Engine::batch_failed(Batch batch, const std::string& cause) {
  result_bytes_out_ -= batch.result_bytes;
  put_in_front(batch.changes, batch_.changes);
  put_in_front(batch.output, batch_.output);
  put_in_front(batch.marks, batch_.marks);
  batch_.result_bytes += batch.result_bytes;
  set_storage_error(cause);
}

void Engine::set_storage_error(std::string cause) {
  storage_error_ = std::move(cause);
  const Error error(Reason::kStorage, storage_error_);
  std::erase_if(batch_.changes, [&](const Change& change) {
    if (change.refusable()) refuse(*table_.find(change.record.serial), error);
    return change.refusable();
  });
}

void Engine::update_backlog() {
  const bool behind =
      !storage_error_.empty() || batch_.result_bytes + result_bytes_out_ > kMostUnstoredBytes;
  if (std::exchange(store_behind_, behind) == behind) return;
  if (!behind) requeue_all(held_for_store_);
  for_each_sent_job([this](Job& job) { update_hold(job); });
}

}  // namespace jobmill::engine
