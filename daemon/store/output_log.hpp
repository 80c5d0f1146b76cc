// Stores jobs' output within a limit for each. Past the limit a job keeps the start of its output,
// up to half, and as much of the end as fits. A row with no data marks the gap between them.
// All of it happens in the caller's transaction.
#pragma once

#include <map>
#include <span>

#include "engine/batch.hpp"
#include "store/slice.hpp"
#include "store/usage.hpp"

namespace jobmill::store {

class OutputLog {
 public:
  OutputLog(Connection& database, Usage& usage) : database_(database), usage_(usage) {}

  void set_limit(std::size_t bytes);
  void add(const std::vector<engine::StoredOutput>& pieces);

  // Turns the job's oldest output into a gap, until the slice is over or `wanted` bytes have gone.
  // Gives whether only the gap is left.
  bool erase(engine::UserId user, engine::Serial job, Slice& slice, std::size_t wanted = SIZE_MAX);

  // What is known about a job is read again when it is next needed.
  void forget(engine::Serial job) { kept_.erase(job); }
  void forget_all() { kept_.clear(); }

 private:
  using Pieces = std::span<const engine::StoredOutput* const>;

  struct Kept {
    std::size_t start_bytes = 0;
    std::size_t end_bytes = 0;
    std::uint64_t start_until = 0;  // the seq of its last piece
    bool start_is_complete = false;
  };

  Kept& kept_of(engine::Serial job);
  bool count_in(Kept& kept, std::uint64_t seq, std::size_t data_bytes) const;
  void add_to_job(engine::Serial job, Pieces pieces);
  void trim_end(const engine::StoredOutput& newest, Kept& kept, std::size_t most);
  void cut(std::uint64_t after, const engine::StoredOutput& gap);
  void insert(const engine::StoredOutput& piece);

  Connection& database_;
  Usage& usage_;
  std::size_t limit_ = SIZE_MAX;
  std::map<engine::Serial, Kept> kept_;  // of unfinished jobs
};

}  // namespace jobmill::store
