#include "flows/commits.hpp"

namespace jobmill::engine {

Batch Commits::take_batch() {
  for (const Serial serial : parts_.journal.take_due_starts(parts_.time.now)) {
    if (Job* job = parts_.table.find(serial)) attempts_.journal_start(*job);
  }
  return parts_.journal.take_batch();
}

void Commits::committed(const Batch& batch) {
  parts_.journal.note_committed(batch);
  announce_output(batch);
  for (const Change& change : batch.changes) {
    const Record& record = change.record;
    Job& job = job_in_batch(record.serial);
    if (change.type == Change::Type::kFinish) {
      outcomes_.conclude(job, record.outcome());
      continue;
    }
    forget_stored_errors(job, record);
    if (change.checkpoint && job.extras().checkpoint == change.checkpoint->data) {
      std::string().swap(job.extras().checkpoint);
      job.recharge();
    }
    if (change.parent != 0) {
      job.args_size = change.args_apart->size();
      give_cargo(job, change.args_apart, {});
    }
    if (change.type == Change::Type::kAmend) {
      --job.extras().unstored_amendments;
      job.recharge();
      waiting_.advance(job);
    } else if (change.type != Change::Type::kUpdate) {
      waiting_.accept(job);
    } else if (change.start_number != 0) {
      attempts_.release(job, change.start_number);
    }
    if (change.receipt != 0) parts_.observer.on_stored(job, change.receipt);
  }
}

void Commits::forget_stored_errors(Job& job, const Record& stored) {
  if (!stored.history || stored.history->errors.empty() || job.story() == nullptr) return;
  std::vector<FailedAttempt>& errors = job.story()->errors;
  const std::uint32_t last = stored.history->errors.back().attempt;
  std::erase_if(errors, [last](const FailedAttempt& error) { return error.attempt <= last; });
  errors.shrink_to_fit();
  job.recharge();
}

void Commits::failed(Batch batch, const std::string& cause) {
  const Error error(Reason::kStorage, cause);
  for (const Serial serial : parts_.journal.note_failed(std::move(batch), cause)) {
    outcomes_.refuse(job_in_batch(serial), error);
  }
  parts_.observer.on_commit_failed(cause);
}

void Commits::announce_output(const Batch& batch) {
  Serial last = 0;
  for (const StoredOutput& output : batch.output) {
    if (output.serial == last) continue;
    last = output.serial;
    Job* job = parts_.table.find(last);
    if (job != nullptr && job->is_observed) parts_.observer.on_output_stored(*job);
  }
}

Job& Commits::job_in_batch(Serial serial) {
  Job* job = parts_.table.find(serial);
  invariant(job != nullptr, "a job stays in memory until its changes have come back");
  return *job;
}

}  // namespace jobmill::engine
