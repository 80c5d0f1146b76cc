#include "store/snapshot.hpp"

#include <gmock/gmock.h>

#include "base/units.hpp"
#include "scratch_folder.hpp"
#include "store/files.hpp"
#include "store/schema.hpp"

namespace jobmill::store {
namespace {

class SnapshotTest : public testing::Test {
 protected:
  SnapshotTest() {
    database_->execute(
        "CREATE TABLE filler (data);"
        "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400) "
        "INSERT INTO filler SELECT randomblob(10000) FROM n");
  }

  bool take_step(Snapshot& snapshot) {
    const std::vector<Snapshot::Piece> pieces = snapshot.next(*database_);
    for (const auto& [offset, bytes] : pieces) {
      backup_.resize(std::max(backup_.size(), offset + bytes.size()));
      backup_.replace(offset, bytes.size(), bytes);
    }
    return !pieces.empty();
  }

  void change(const char* script) {
    database_->execute(script);
    database_->checkpoint();
  }

  // Past the header, in which a backup differs.
  std::string image() { return Tap::of(*database_).content(100, *size_of(file_) - 100); }

  std::string image_in_backup() {
    const std::string file = folder_.write("backup", backup_);
    return unseal(file) ? read_file(file)->substr(100) : "a broken seal";
  }

  ScratchFolder folder_;
  const std::string file_ = folder_.path() + "/jobs.db";
  const std::unique_ptr<Connection> database_ = open_database(file_, "id", TappedVfs::standard());
  std::string backup_;
};

TEST_F(SnapshotTest, GivesTheBytesOfItsMomentThroughCheckpoints) {
  const auto snapshot = Snapshot::take(*database_);
  const std::string expected = image();
  for (int step = 0; take_step(*snapshot); ++step) {
    database_->run("UPDATE filler SET data = randomblob(12000) WHERE rowid % 7 = ?", step % 7);
    database_->checkpoint();
  }
  EXPECT_FALSE(image().starts_with(expected));
  EXPECT_TRUE(image_in_backup() == expected);
}

TEST_F(SnapshotTest, KeepsTheFileFromShrinkingOnlyWhileItLasts) {
  auto snapshot = Snapshot::take(*database_);
  const std::string expected = image();
  change("DELETE FROM filler; PRAGMA incremental_vacuum");
  while (take_step(*snapshot)) change("INSERT INTO filler VALUES (1)");
  EXPECT_TRUE(image_in_backup() == expected);

  snapshot.reset();
  change("INSERT INTO filler VALUES (1)");
  EXPECT_LT(*size_of(file_), kMiB);
}

TEST_F(SnapshotTest, GivesUpPastItsShareOfTheDiskAndLetsTheCheckpointGoOn) {
  database_->checkpoint();
  const auto snapshot =
      std::make_shared<Snapshot>(database_->number("PRAGMA page_size"),
                                 database_->number("PRAGMA page_count"), folder_.path(), kMiB);
  Tap::of(*database_).add(snapshot);
  change("UPDATE filler SET data = randomblob(10000)");
  EXPECT_THAT([&] { take_step(*snapshot); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("fell behind")));
}

}  // namespace
}  // namespace jobmill::store
