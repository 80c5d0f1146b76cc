#include "store/output_log.hpp"

namespace jobmill::store {
namespace {

// The marks of gaps weigh nothing, so that they always fit.
std::size_t weight_of(std::size_t data_bytes) {
  return data_bytes == 0 ? 0 : data_bytes + engine::kBytesPerOutput;
}

Query rows_after(Connection& database, engine::Serial job, std::uint64_t seq) {
  return database.query(
      "SELECT seq, length(CAST(data AS BLOB)), attempt FROM output WHERE job = ? AND seq > ? "
      "ORDER BY seq",
      job, seq);
}

}  // namespace

void OutputLog::set_limit(std::size_t bytes) {
  if (limit_ == bytes) return;
  limit_ = bytes;
  forget_all();
}

void OutputLog::add(const std::vector<engine::StoredOutput>& pieces) {
  std::map<engine::Serial, std::vector<const engine::StoredOutput*>> by_job;
  for (const engine::StoredOutput& piece : pieces) by_job[piece.serial].push_back(&piece);
  for (const auto& [job, own] : by_job) add_to_job(job, own);
}

OutputLog::Kept& OutputLog::kept_of(engine::Serial job) {
  const auto [place, is_new] = kept_.try_emplace(job);
  Kept& kept = place->second;
  if (!is_new) return kept;
  for (Query rows = rows_after(database_, job, 0); rows.step();) {
    if (!count_in(kept, rows.integer(0), rows.integer(1))) {
      kept.end_bytes += weight_of(rows.integer(1));
    }
  }
  return kept;
}

// Counts the piece as part of the start, if it is.
bool OutputLog::count_in(Kept& kept, std::uint64_t seq, std::size_t data_bytes) const {
  const std::size_t weight = weight_of(data_bytes);
  if (weight == 0 || kept.start_bytes + weight > limit_ / 2) kept.start_is_complete = true;
  if (kept.start_is_complete) return false;
  kept.start_bytes += weight;
  kept.start_until = seq;
  return true;
}

void OutputLog::add_to_job(engine::Serial job, Pieces pieces) {
  Kept& kept = kept_of(job);
  while (!pieces.empty() && count_in(kept, pieces.front()->seq, pieces.front()->data.size())) {
    insert(*pieces.front());
    pieces = pieces.subspan(1);
  }
  if (pieces.empty()) return;

  // Pieces that the ones after them would push out are never written.
  std::size_t room = limit_ - kept.start_bytes;
  std::size_t first_kept = pieces.size();
  while (first_kept > 0 && weight_of(pieces[first_kept - 1]->data.size()) <= room) {
    --first_kept;
    room -= weight_of(pieces[first_kept]->data.size());
  }
  if (first_kept > 0) {
    const engine::StoredOutput& last_lost = *pieces[first_kept - 1];
    trim_end(last_lost, kept, 0);
    cut(kept.start_until, {job, last_lost.seq, last_lost.attempt});
  } else {
    trim_end(*pieces.back(), kept, room);
  }
  for (const engine::StoredOutput* piece : pieces.subspan(first_kept)) {
    insert(*piece);
    kept.end_bytes += weight_of(piece->data.size());
  }
}

void OutputLog::trim_end(const engine::StoredOutput& newest, Kept& kept, std::size_t most) {
  if (kept.end_bytes <= most) return;
  engine::StoredOutput gap{newest.serial};
  for (Query rows = rows_after(database_, newest.serial, kept.start_until);
       kept.end_bytes > most && rows.step();) {
    gap.seq = rows.integer(0);
    gap.attempt = rows.integer(2);
    kept.end_bytes -= weight_of(rows.integer(1));
    if (rows.integer(1) > 0) usage_.count_trace(newest.user, rows.integer(1), -1);
  }
  cut(kept.start_until, gap);
}

bool OutputLog::erase(engine::UserId user, engine::Serial job, Slice& slice, std::size_t wanted) {
  // Deleting rows takes longer than reading them, and comes afterwards.
  constexpr int kMostRows = 2000;
  engine::StoredOutput gap{job};
  std::size_t freed = 0;
  bool has_more = false;
  {
    Query rows = rows_after(database_, job, 0);
    for (int count = 0; rows.step(); ++count) {
      has_more = freed > 0 && (freed >= wanted || count >= kMostRows || slice.is_over());
      if (has_more) break;
      const std::size_t bytes = rows.integer(1);
      gap.seq = rows.integer(0);
      gap.attempt = rows.integer(2);
      if (bytes > 0) usage_.count_trace(user, bytes, -1);
      freed += weight_of(bytes);
      slice.count(bytes);
    }
  }
  if (freed == 0) return true;
  forget(job);
  cut(0, gap);
  return !has_more;
}

// The mark takes the place of the last piece that goes, so a reader within the gap comes upon it.
void OutputLog::cut(std::uint64_t after, const engine::StoredOutput& gap) {
  database_.run("DELETE FROM output WHERE job = ? AND seq > ? AND seq <= ?", gap.serial, after,
                gap.seq);
  insert(gap);
}

void OutputLog::insert(const engine::StoredOutput& piece) {
  if (!piece.data.empty()) usage_.count_trace(piece.user, piece.data.size(), +1);
  database_.run("INSERT OR REPLACE INTO output VALUES (?, ?, ?, ?)", piece.serial, piece.seq,
                piece.attempt, TextOrNull{piece.data});
}

}  // namespace jobmill::store
