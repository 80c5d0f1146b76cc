#include "store/gathered_file.hpp"

#include <gtest/gtest.h>

#include "faulty_disk.hpp"

namespace jobmill::store {
namespace {

class GatheredFileTest : public testing::Test {
 protected:
  sqlite3_file* open() {
    sqlite3_vfs* vfs = sqlite3_vfs_find(FaultyDisk::kName);
    memory_.resize(vfs->szOsFile);
    auto* handle = reinterpret_cast<sqlite3_file*>(memory_.data());
    vfs->xOpen(vfs, "file", handle, 0, nullptr);
    return handle;
  }

  int write(std::string_view bytes, std::size_t offset) {
    return file_.write(bytes.begin(), static_cast<int>(bytes.size()),
                       static_cast<sqlite3_int64>(offset));
  }

  std::string read_all() {
    sqlite3_int64 size = 0;
    EXPECT_EQ(file_.size(&size), SQLITE_OK);
    std::string bytes(size, '?');
    EXPECT_EQ(file_.read(bytes.data(), static_cast<int>(size), 0), SQLITE_OK);
    return bytes;
  }

  FaultyDisk disk_;
  std::vector<char> memory_;
  GatheredFile file_{open()};
};

TEST_F(GatheredFileTest, JoinsWritesThatFollowEachOther) {
  write("ab", 0);
  write("cd", 2);
  EXPECT_EQ(file_.sync(0), SQLITE_OK);
  EXPECT_EQ(disk_.content("file"), "abcd");
  EXPECT_EQ(disk_.operations, 2) << "one write and one sync";
}

TEST_F(GatheredFileTest, HoldsWhatAPlainFileWould) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    file_.truncate(0);
    std::string expected;
    std::size_t offset = 0;
    for (char letter = 'a'; letter <= 'z'; ++letter) {
      if (random() % 4 == 0) offset = random() % (expected.size() + 1);
      const std::string bytes(1 + random() % 20'000, letter);
      write(bytes, offset);
      expected.replace(offset, bytes.size(), bytes);
      offset += bytes.size();
      if (random() % 8 != 0) continue;
      ASSERT_TRUE(read_all() == expected) << "seed " << seed;
    }
    file_.sync(0);
    disk_.lose_power(random, 0);
    ASSERT_TRUE(disk_.content("file") == expected) << "seed " << seed;
  }
}

TEST_F(GatheredFileTest, AWriteThatFailedBehindAReadFailsTheNextSync) {
  disk_.fail_from = 0;
  EXPECT_EQ(write("lost", 0), SQLITE_OK);
  char byte = 0;
  EXPECT_EQ(file_.read(&byte, 1, 0), SQLITE_FULL);
  EXPECT_EQ(file_.sync(0), SQLITE_FULL);

  EXPECT_EQ(write("kept", 0), SQLITE_OK);
  EXPECT_EQ(file_.sync(0), SQLITE_OK);
  EXPECT_EQ(read_all(), "kept");
}

TEST_F(GatheredFileTest, AWriteThatFailedBehindATruncationIsReportedOnce) {
  disk_.fail_from = 0;
  write("lost", 0);
  EXPECT_EQ(file_.truncate(4), SQLITE_FULL);
  EXPECT_EQ(write("kept", 0), SQLITE_OK);
}

}  // namespace
}  // namespace jobmill::store
