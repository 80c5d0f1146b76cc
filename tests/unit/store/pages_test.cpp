#include <fmt/core.h>
#include <gtest/gtest.h>

#include "store/sqlite.hpp"

namespace jobmill::store {
namespace {

TEST(Pages, ForetellWhatRowsTakeInSqlite) {
  constexpr std::size_t kRows = 400;
  for (const std::size_t size : {engine::Pages().size, 16 * kKiB}) {
    for (const std::size_t length : {300, 1100, 2100, 4200, 6300, 9000, 17'000, 40'000}) {
      Connection database(":memory:", nullptr);
      database.execute(fmt::format("PRAGMA page_size = {}; CREATE TABLE t (a)", size).c_str());
      const std::string content(length, 'x');
      for (std::size_t row = 0; row < kRows; ++row) {
        database.run("INSERT INTO t VALUES (?)", content);
      }
      const auto taken = static_cast<double>(database.number("PRAGMA page_count") * size);
      const auto foretold = static_cast<double>(kRows * database.pages().row_bytes(length));
      EXPECT_NEAR(foretold / taken, 1, 0.25) << length << " bytes in pages of " << size;
    }
  }
}

}  // namespace
}  // namespace jobmill::store
