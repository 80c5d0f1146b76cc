#include "store/name_index.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>

#include "store/reader.hpp"
#include "store/schema.hpp"

namespace jobmill::store {
namespace {

RC_GTEST_PROP(NameIndex, FindsExactlyTheJobsThatAreThere,
              (const std::vector<std::uint8_t>& steps)) {
  constexpr std::int64_t kMostChanges = 5;
  const auto database = open_database(":memory:", "id", nullptr);
  NameIndex index(*database, kMostChanges);
  Reader reader(*database);
  std::map<std::string, engine::Serial> stored;
  std::map<std::string, engine::Serial> removed;
  engine::Serial last_serial = 0;
  for (const std::uint8_t step : steps) {
    const std::string name = std::to_string(step % 4) + "-00" + std::to_string(step % 3);
    if (const auto job = stored.extract(name)) {
      index.remove(removed[name] = job.mapped());
      database->run("DELETE FROM finished WHERE serial = ?", job.mapped());
    } else {
      const bool comes_back = step % 2 == 0 && removed.contains(name);
      const engine::Record record{.serial = comes_back ? removed[name] : ++last_serial,
                                  .name = name};
      if (comes_back) index.restore(record);
      database->run("INSERT INTO finished (serial, user, name) VALUES (?, 0, ?)", record.serial,
                    name);
      index.add(record);
      stored[name] = record.serial;
    }
    index.settle();
    RC_ASSERT(database->number("SELECT count(*) FROM name_changes") <= kMostChanges);
    RC_ASSERT(reader.find(0, name).has_value() == stored.contains(name));
  }
  for (const auto& [name, serial] : stored) {
    RC_ASSERT(reader.find(0, name).value().serial == serial);
  }
  RC_ASSERT(database->number("SELECT count(*) FROM names") <= std::ssize(stored) + kMostChanges);
}

}  // namespace
}  // namespace jobmill::store
