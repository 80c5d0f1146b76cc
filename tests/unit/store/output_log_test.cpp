#include "store/output_log.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "store/reader.hpp"
#include "store/schema.hpp"

namespace jobmill::store {
namespace {

// What must be kept of all the pieces, however they were split into commits.
std::vector<std::uint64_t> both_ends(const std::vector<engine::StoredOutput>& all,
                                     std::size_t limit) {
  std::vector<std::uint64_t> kept;
  std::size_t used = 0;
  auto start_end = all.begin();
  for (; start_end != all.end() && used + start_end->bytes() <= limit / 2; ++start_end) {
    used += start_end->bytes();
    kept.push_back(start_end->seq);
  }
  auto end_start = all.end();
  for (; end_start != start_end && used + end_start[-1].bytes() <= limit; --end_start) {
    used += end_start[-1].bytes();
  }
  if (end_start != start_end) kept.push_back(0);  // stands for the gap
  for (; end_start != all.end(); ++end_start) kept.push_back(end_start->seq);
  return kept;
}

RC_GTEST_PROP(OutputLog, KeepsTheStartAndTheEndWithOneGap, ()) {
  const auto database = open_database(":memory:", "identity", nullptr);
  const auto limit = *rc::gen::inRange<std::size_t>(0, 5000);
  Usage usage(*database);
  OutputLog log(*database, usage);
  log.set_limit(limit);
  std::vector<engine::StoredOutput> all;
  for (int commits = *rc::gen::inRange(1, 20); commits > 0; --commits) {
    std::vector<engine::StoredOutput> batch;
    for (int count = *rc::gen::inRange(0, 12); count > 0; --count) {
      all.push_back({7, all.size() + 1, 1, std::string(*rc::gen::inRange(1, 600), '1')});
      batch.push_back(all.back());
    }
    if (*rc::gen::arbitrary<bool>()) log.forget_all();
    log.add(batch);
  }

  std::vector<std::uint64_t> stored;
  for (const engine::StoredOutput& piece : Reader(*database, NameTable()).output(7, 0)) {
    stored.push_back(piece.data.empty() ? 0 : piece.seq);
  }
  RC_ASSERT(stored == both_ends(all, limit));

  Slice endless(kLongestDuration);
  RC_ASSERT(log.erase(0, 7, endless));
  RC_ASSERT(usage.bytes() == 0);
}

}  // namespace
}  // namespace jobmill::store
