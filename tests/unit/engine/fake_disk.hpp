// The store as a map. It checks that each change follows from what is there.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "engine/batch.hpp"

namespace jobmill::engine {

class FakeDisk {
 public:
  struct Row {
    Record record;
    std::vector<Serial> prerequisites;
    std::uint64_t last_seq = 0;
  };

  void write(const Batch& batch) {
    for (const Change& change : batch.changes) write(change);
    for (const StoredOutput& piece : batch.output) {
      Row& row = rows_.at(piece.serial);
      EXPECT_GT(piece.seq, row.last_seq) << "output was stored out of order";
      row.last_seq = piece.seq;
    }
  }

  const std::map<Serial, Row>& rows() const { return rows_; }
  bool has(Serial serial) const { return rows_.contains(serial); }
  bool is_open(Serial serial) const { return has(serial) && !is_finished(state_of(serial)); }
  State state_of(Serial serial) const { return rows_.at(serial).record.state; }

  Prerequisite as_prerequisite(Serial serial) const {
    if (!has(serial)) return {serial};
    const Record& record = rows_.at(serial).record;
    return {serial, record.state, record.attempts, std::make_shared<std::string>(record.value)};
  }

  StoredJob load(Serial serial) const {
    const Row& row = rows_.at(serial);
    StoredJob stored{.record = row.record, .last_seq = row.last_seq};
    for (const Serial needed : row.prerequisites) {
      stored.prerequisites.push_back(as_prerequisite(needed));
    }
    return stored;
  }

 private:
  void write(const Change& change) {
    const Record& record = change.record;
    if (change.type == Change::Type::kFinish) check_callback(record);
    if (!record.durable) return;

    if (change.type == Change::Type::kAccept || change.type == Change::Type::kSpawn) {
      EXPECT_TRUE(rows_.emplace(record.serial, Row{record, change.prerequisites}).second);
      request_ids_.insert(record.request_id());
      return;
    }
    ASSERT_TRUE(has(record.serial));
    EXPECT_EQ(is_open(record.serial), change.type != Change::Type::kReopen);
    Record& kept = rows_.at(record.serial).record;
    std::string args = std::move(kept.args);
    kept = record;
    kept.args = std::move(args);
  }

  // A callback with a key may be a job that was there already, and that one need not be durable.
  void check_callback(const Record& parent) const {
    const auto& callback = parent.options->callbacks[kOnFinish];
    if (!callback || !callback->options.unique_key.empty()) return;
    ASSERT_TRUE(parent.history && !parent.history->callbacks.empty());
    EXPECT_TRUE(request_ids_.contains(parent.history->callbacks.back())) << "a callback came later";
  }

  std::map<Serial, Row> rows_;
  std::set<std::string> request_ids_;
};

}  // namespace jobmill::engine
