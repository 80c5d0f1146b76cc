#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>
#include <random>

#include "store/schema.hpp"
#include "store/writer.hpp"

namespace jobmill::store {
namespace {

TEST(NameTable, AgreesWithAMapWhileItGrowsAndShrinks) {
  constexpr std::size_t kNames = 40'000;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it is to repeat
  NameTable table;
  std::vector<bool> is_there(kNames);
  const auto name_of = [](std::size_t job) { return "job-" + std::to_string(job); };
  for (const unsigned percent_added : {90, 50, 2, 70}) {
    for (std::size_t step = 0; step < 3 * kNames; ++step) {
      const std::size_t job = random() % kNames;
      is_there[job] = random() % 100 < percent_added;
      if (is_there[job]) {
        table.add(name_of(job), {7, job + 1});
      } else {
        table.remove(name_of(job), job + 1);
      }
    }
    std::size_t mistaken = 0;
    for (std::size_t job = 0; job < kNames; ++job) {
      const auto found = table.candidates(name_of(job));
      ASSERT_EQ(std::ranges::count(found, job + 1, &NameTable::Job::serial), is_there[job] ? 1 : 0);
      ASSERT_FALSE(table.may_have(8, name_of(job)));
      mistaken += table.may_have(7, name_of(job)) != is_there[job] ? 1 : 0;
    }
    EXPECT_LT(mistaken, 4U);  // one has a chance of about 1 in 5,000
  }
}

RC_GTEST_PROP(NameIndex, FindsExactlyTheJobsThatAreThere,
              (const std::vector<std::uint8_t>& steps)) {
  const auto database = open_database(":memory:", "id", nullptr);
  Writer writer(*database);
  Books& books = writer.books();
  Reader reader(*database, books.names.table());
  std::map<std::pair<engine::UserId, std::string>, engine::Serial> stored;
  engine::Serial last_serial = 0;
  for (const std::uint8_t step : steps) {
    const std::pair key(engine::UserId{step % 2U}, "job-" + std::to_string(step % 5));
    const auto erase = [&] {
      books.names.remove(stored.at(key));
      database->run("DELETE FROM finished WHERE serial = ?", stored.at(key));
    };
    if (!stored.contains(key)) {
      engine::Batch batch;
      batch.changes.push_back({engine::Change::Type::kFinish,
                               {.serial = stored[key] = ++last_serial,
                                .user = key.first,
                                .state = engine::State::kSucceeded,
                                .name = key.second,
                                .options = boost::make_shared<engine::Options>()}});
      writer.commit(batch);
    } else if (step % 3 == 0) {
      const auto erase_and_fail = [&] {
        erase();
        throw std::runtime_error("the disk is full");
      };
      RC_ASSERT_THROWS(books.transaction(erase_and_fail));
    } else {
      books.transaction(erase);
      stored.erase(key);
    }
    RC_ASSERT(reader.serial_of(key.first, key.second).has_value() == stored.contains(key));
    RC_ASSERT(books.names.table().may_have(key.first, key.second) == stored.contains(key));
  }
  const NameIndex after_restart(*database);
  for (const auto& [key, serial] : stored) {
    RC_ASSERT(Reader(*database, after_restart.table()).serial_of(key.first, key.second) ==
              std::optional(serial));
  }
}

}  // namespace
}  // namespace jobmill::store
