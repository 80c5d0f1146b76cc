// The migration from format 1, cut short at every write and sync.
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "faulty_disk.hpp"
#include "protocol/records.hpp"
#include "store/books.hpp"
#include "store/reader.hpp"
#include "store/schema.hpp"

namespace jobmill::store {
namespace {

constexpr const char* kFile = "/jobs.db";
constexpr int kJobsAdded = 12;

// The released fixture, with a backlog of the kinds that the migration moves.
void make_format_1(FaultyDisk& disk) {
  std::ostringstream fixture;
  fixture << std::ifstream(JOBMILL_FIXTURES "/format-1.db").rdbuf();
  disk.put_file(kFile, fixture.str());
  Connection database(kFile, FaultyDisk::kName);
  database.execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL");
  for (int job = 1; job <= kJobsAdded; ++job) {
    database.run("INSERT INTO unfinished VALUES (?, 7, 't', NULL, 0, 2, 1, 1, NULL, ?, ?)", job,
                 R"({"errors":[{"attempt":1,"kind":"exit","message":"one"},)"
                 R"({"attempt":2,"kind":"crash","message":"tw\u0000o"}],"failures":2})",
                 '"' + std::string(std::size_t{1000} * job, 'x') + '"');
    database.run("INSERT INTO output VALUES (?, 1, 1, '\"said\"')", job);
  }
}

// All that a user can see of it, and how much it counts for.
std::string everything_in(Connection& database) {
  const NameIndex names(database);
  Reader reader(database, names.table());
  std::vector<engine::Record> records = reader.list({}, kAboveAll, 1000).records;
  reader.for_each_unfinished([&](const engine::StoredJob& job) { records.push_back(job.record); });
  std::string text = std::to_string(Books(database).usage.bytes());
  for (engine::Record& record : records) {
    if (!is_finished(record.state)) reader.complete(record);
    if (is_finished(record.state)) {
      EXPECT_EQ(reader.serial_of(record.user, record.request_id()), record.serial);
    }
    text += '\n' + protocol::record_json(record);
    for (const engine::StoredOutput& piece : reader.output(record.serial, 0)) text += piece.data;
  }
  return text;
}

std::string after_whole_migration() {
  FaultyDisk disk;
  make_format_1(disk);
  return everything_in(*open_database(kFile, "id", FaultyDisk::kName));
}

TEST(Migration, MovesLongArgumentsAndErrorsOutOfTheRowsAndKeepsThem) {
  FaultyDisk disk;
  make_format_1(disk);
  const auto database = open_database(kFile, "id", FaultyDisk::kName);
  EXPECT_EQ(database->number("SELECT count(*) FROM unfinished WHERE user = 7 AND args IS NULL "
                             "AND history = '{\"failures\":2}'"),
            kJobsAdded);
  engine::Record job;
  const NameTable names;
  Reader reader(*database, names);
  reader.for_each_unfinished([&job](const engine::StoredJob& each) {
    if (each.record.serial == 3) job = each.record;
  });
  reader.complete(job);
  EXPECT_EQ(job.args, '"' + std::string(3000, 'x') + '"');
  ASSERT_EQ(job.history->errors.size(), 2U);
  EXPECT_EQ(job.history->errors[1].kind, engine::Kind::kCrash);
  EXPECT_EQ(job.history->errors[1].message, std::string("tw\0o", 4));
}

TEST(Migration, LosesNothingToAFullDiskOrAPowerLoss) {
  const std::string expected = after_whole_migration();
  for (const double chance_to_keep : {0.0, 0.7, 1.0}) {
    long operation = 0;
    for (bool was_cut_short = true; was_cut_short; ++operation) {
      FaultyDisk disk;
      make_format_1(disk);
      disk.operations = 0;
      disk.fail_from = operation;
      disk.failures = INT32_MAX;
      try {
        const auto database = open_database(kFile, "id", FaultyDisk::kName);
        disk.frozen = true;
      } catch (const Unusable& refusal) {
        EXPECT_NE(std::string(refusal.what()).find("nothing is lost"), std::string::npos);
      }
      was_cut_short = disk.operations > operation;
      std::mt19937 random(operation);
      disk.lose_power(random, chance_to_keep);
      disk.frozen = false;
      disk.fail_from = -1;
      ASSERT_EQ(everything_in(*open_database(kFile, "id", FaultyDisk::kName)), expected)
          << "at operation " << operation;
    }
    EXPECT_GT(operation, 50) << "too little was tried";
  }
}

}  // namespace
}  // namespace jobmill::store
