#include <gtest/gtest.h>

#include <set>

#include "faulty_disk.hpp"
#include "scratch_folder.hpp"
#include "store/loss.hpp"
#include "store/reader.hpp"
#include "store/schema.hpp"
#include "store/witness.hpp"
#include "store/writer.hpp"

namespace jobmill::store {
namespace {

using engine::Change;

constexpr int kCommits = 14;
constexpr engine::Serial kCallbacks = 1000;  // added to the parent's serial

constexpr const char* kRefused = "the start is refused";

struct Trial {
  long fail_from = -1;
  long failures = 1;
  bool stops_at_failure = false;  // the power goes right then, so nothing is refused
  double chance_to_keep = 0;      // of a write that was not synced; 1 is a kill -9
  const char* change = "";        // SQL, to spoil the store's settings
  bool loses_log = false;
  bool spares_writes = false;
};

engine::Record record_of(engine::Serial serial, engine::State state) {
  return {.serial = serial,
          .state = state,
          .task = "t",
          .args = '"' + std::string(3000, 'x') + '"',
          .value = "1",
          .options = boost::make_shared<engine::Options>()};
}

// Each commit accepts a job, and finishes the one before with a callback.
class Workload {
 public:
  void run(FaultyDisk& disk, const Trial& trial) {
    const TappedVfs tapped("tapped-faulty", FaultyDisk::kName);
    auto database = open_database("/jobs.db", "id", "tapped-faulty");
    database->execute("PRAGMA wal_autocheckpoint = 12");
    database->execute("UPDATE daemon SET running = 1; PRAGMA wal_checkpoint");
    database->execute(trial.change);
    disk.operations = 0;
    disk.fail_from = trial.fail_from;
    disk.failures = trial.failures;
    disk.spares_writes = trial.spares_writes;
    Witness witness(*database, Files(folder_.path()).witness);
    Writer writer(*database);
    for (engine::Serial serial = 1; serial <= kCommits; ++serial) {
      if (!commit(writer, serial, trial)) break;
    }
    disk.frozen = true;
  }

  // As a start would judge the disk. The witness has kept every write, which is the hardest case.
  bool is_refused(FaultyDisk& disk) const {
    folder_.write("jobs.db", disk.content("/jobs.db"));
    folder_.write("jobs.db-wal", disk.content("/jobs.db-wal"));
    return find_loss(Files(folder_.path())).has_value();
  }

  // What is wrong with the database after a restart, or nothing.
  std::string check() const {
    auto database = open_database("/jobs.db", "id", FaultyDisk::kName);
    const NameTable names;
    Reader reader(*database, names);
    std::set<engine::Serial> unfinished;
    reader.for_each_unfinished(
        [&](const engine::StoredJob& job) { unfinished.insert(job.record.serial); });
    for (engine::Serial serial = 1; serial <= kCommits; ++serial) {
      const bool finished = reader.finished_state(serial).has_value();
      const bool stored = finished || unfinished.contains(serial);
      if (acknowledged_.contains(serial) && !stored) return "an acknowledged job is lost";
      if (refused_.contains(serial) && stored) return "a refused job came back";
      if (shown_.contains(serial) && !finished) return "a shown outcome is lost";
      if (finished != unfinished.contains(serial + kCallbacks)) {
        return "an outcome and its callback are apart";
      }
    }
    return "";
  }

 private:
  bool commit(Writer& writer, engine::Serial serial, const Trial& trial) {
    engine::Batch batch{{{Change::Type::kAccept, record_of(serial, engine::State::kQueued)}}};
    const bool finishes = acknowledged_.contains(serial - 1);
    if (finishes) {
      batch.changes.push_back(
          {Change::Type::kSpawn, record_of(serial - 1 + kCallbacks, engine::State::kQueued)});
      batch.changes.push_back(
          {Change::Type::kFinish, record_of(serial - 1, engine::State::kSucceeded)});
    }
    try {
      writer.commit(batch);
    } catch (const SqlError&) {
      if (!trial.stops_at_failure) refused_.insert(serial);
      return false;
    }
    acknowledged_.insert(serial);
    if (finishes) shown_.insert(serial - 1);
    return true;
  }

  ScratchFolder folder_;  // for the witness, which does not go through SQLite
  std::set<engine::Serial> acknowledged_;
  std::set<engine::Serial> refused_;
  std::set<engine::Serial> shown_;
};

// Runs the trial once for each write and sync that could fail. Gives what went wrong.
std::set<std::string> at_every_operation(Trial trial) {
  std::set<std::string> faults;
  for (trial.fail_from = 0;; ++trial.fail_from) {
    FaultyDisk disk;
    std::mt19937 random(trial.fail_from);
    Workload workload;
    workload.run(disk, trial);
    const bool reached = disk.operations > trial.fail_from;
    disk.lose_power(random, trial.chance_to_keep);
    disk.frozen = false;
    disk.fail_from = -1;
    if (trial.loses_log) disk.remove("/jobs.db-wal");
    const std::string fault = workload.is_refused(disk) ? kRefused : workload.check();
    if (!fault.empty()) faults.insert(fault);
    if (!reached) break;
  }
  EXPECT_GT(trial.fail_from, trial.spares_writes ? kCommits : 50) << "too little was tried";
  return faults;
}

using Faults = std::set<std::string>;

// As in a store of release 0.1.0, and as in a commit that does not fit the cache.
constexpr const char* kLargePages =
    "PRAGMA journal_mode = DELETE; PRAGMA page_size = 16384; VACUUM; PRAGMA journal_mode = WAL";
constexpr const char* kSpills = "PRAGMA cache_size = 1";

TEST(PowerLoss, KeepsWhatWasAcknowledgedOrShown) {
  Trial trial{.failures = INT32_MAX, .stops_at_failure = true};
  EXPECT_EQ(at_every_operation(trial), Faults());
  trial.chance_to_keep = 0.7;
  for (const char* change : {"", kLargePages, kSpills}) {
    trial.change = change;
    EXPECT_EQ(at_every_operation(trial), Faults()) << change;
  }
}

TEST(PowerLoss, ShowsWhenTheSyncIsRemoved) {
  const Faults faults = at_every_operation(
      {.failures = INT32_MAX, .stops_at_failure = true, .change = "PRAGMA synchronous = OFF"});
  EXPECT_TRUE(faults.contains(kRefused));
}

TEST(LostLog, IsNoticedWheneverItHeldWhatWasAcknowledged) {
  const Faults faults = at_every_operation(
      {.failures = INT32_MAX, .stops_at_failure = true, .chance_to_keep = 1, .loses_log = true});
  EXPECT_EQ(faults, Faults{kRefused});
}

TEST(FailedWriteOrSync, NeverBringsBackARefusedJob) {
  for (const double chance : {0.0, 0.7, 1.0}) {
    EXPECT_EQ(at_every_operation({.chance_to_keep = chance}), Faults());
  }
  EXPECT_EQ(at_every_operation({.chance_to_keep = 1, .change = kSpills}), Faults());
}

TEST(SyncsThatKeepFailing, NeverBringBackARefusedJob) {
  EXPECT_EQ(at_every_operation({.failures = INT32_MAX, .chance_to_keep = 1, .spares_writes = true}),
            Faults());
}

}  // namespace
}  // namespace jobmill::store
