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
    Fingerprint fingerprint = 0;
    std::vector<Serial> children;
    std::shared_ptr<const Checkpoint> checkpoint;
  };

  // Like the store, it gives callbacks their arguments.
  void write(Batch& batch) {
    for (Change& change : batch.changes) {
      if (change.parent != 0) {
        change.args_apart = std::make_shared<const std::string>(change.record.args + " and parent");
        change.record.args_apart_size = change.args_apart->size();
      }
      write(change);
    }
    for (const TaskMark& mark : batch.task_marks) task_marks[mark.task] = mark;
    key_marks.insert(key_marks.end(), batch.key_marks.begin(), batch.key_marks.end());
    for (const StoredOutput& piece : batch.output) {
      Row& row = rows_.at(piece.serial);
      EXPECT_GT(piece.seq, row.last_seq) << "output was stored out of order";
      row.last_seq = piece.seq;
    }
  }

  StoredJob put(const StoredJob& job) {
    rows_[job.record.serial] = {job.record};
    return job;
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

  // A start leaves long arguments on disk, and `retry` reads them.
  StoredJob load(Serial serial) const {
    const Row& row = rows_.at(serial);
    StoredJob stored{.record = row.record, .last_seq = row.last_seq};
    if (is_finished(row.record.state)) {
      stored.record.args_apart_size = 0;
    } else if (row.record.args_apart_size > 0) {
      stored.record.args.clear();
    }
    for (const Serial needed : row.prerequisites) {
      stored.prerequisites.push_back(as_prerequisite(needed));
    }
    if (!row.children.empty()) stored.brood = brood_of(row);
    return stored;
  }

  Fetch filled(Fetch fetch) const {
    const Row& row = rows_.at(fetch.serial);
    if (fetch.wants_args) fetch.args = std::make_shared<const std::string>(row.record.args);
    for (std::size_t place = 0; place < row.prerequisites.size(); ++place) {
      const Prerequisite ended = as_prerequisite(row.prerequisites[place]);
      EXPECT_TRUE(ended.state == State::kSucceeded || !fetch.options->needs_success_of(place))
          << "a value was wanted before it was stored";
      append_outcome(fetch.prerequisites_json, "id", ended.state, 1,
                     ended.value ? *ended.value : "");
    }
    return fetch;
  }

  std::map<std::string, TaskMark> task_marks;
  std::vector<KeyMark> key_marks;

 private:
  StoredBrood brood_of(const Row& parent) const {
    StoredBrood brood{.last_child = parent.children.back()};
    if (parent.checkpoint) brood.unmatched = parent.checkpoint->unmatched;
    for (const Serial child : parent.children) {
      if (parent.checkpoint && child <= parent.checkpoint->last_child) continue;
      brood.unmatched.push_back(rows_.at(child).fingerprint);
    }
    return brood;
  }

  void write(const Change& change) {
    const Record& record = change.record;
    if (change.type == Change::Type::kFinish) check_callback(record);
    if (!record.durable) return;

    if (change.type == Change::Type::kAccept || change.type == Change::Type::kSpawn) {
      EXPECT_TRUE(rows_.emplace(record.serial, Row{record, change.prerequisites}).second);
      if (change.args_apart) rows_.at(record.serial).record.args = *change.args_apart;
      request_ids_.insert(record.request_id());
      rows_.at(record.serial).fingerprint = change.fingerprint;
      if (const auto& lineage = record.options->lineage) {
        rows_.at(lineage->parent()).children.push_back(record.serial);
      }
      return;
    }
    ASSERT_TRUE(has(record.serial));
    EXPECT_EQ(is_open(record.serial), change.type != Change::Type::kReopen);
    if (change.checkpoint) rows_.at(record.serial).checkpoint = change.checkpoint;
    Record& kept = rows_.at(record.serial).record;
    std::string args = std::move(kept.args);
    kept = record;
    const bool has_new_args = change.type == Change::Type::kAmend && !record.args.empty();
    if (change.args_apart) args = *change.args_apart;
    if (!has_new_args) kept.args = std::move(args);
    if (change.type == Change::Type::kFinish || !record.history) return;
    // The errors go into rows of their own.
    const auto history = std::make_shared<History>(*record.history);
    history->errors.clear();
    kept.history = history;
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
