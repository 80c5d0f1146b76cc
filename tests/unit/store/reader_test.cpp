#include "store/reader.hpp"

#include <gtest/gtest.h>

#include "store/schema.hpp"
#include "store/writer.hpp"

namespace jobmill::store {
namespace {

class FindPrerequisite : public testing::Test {
 protected:
  static constexpr engine::UserId kUser = 7;

  static engine::Record named_job(engine::Serial serial, const char* name, engine::State state) {
    return {.serial = serial,
            .user = kUser,
            .state = state,
            .name = name,
            .value = state == engine::State::kSucceeded ? "42" : "",
            .options = boost::make_shared<engine::Options>()};
  }

  void commit(engine::Change::Type type, engine::Record record) {
    engine::Batch batch;
    batch.changes.push_back({type, std::move(record)});
    writer_.commit(batch);
  }

  engine::Prerequisite find(const char* name, bool with_value = false) {
    return reader_.find_prerequisite(kUser, name, with_value).value_or(engine::Prerequisite());
  }

  std::unique_ptr<Connection> database_ = open_database(":memory:", "id", nullptr);
  Writer writer_{*database_};
  Reader reader_{*database_, writer_.books().names.table()};
};

TEST_F(FindPrerequisite, FollowsAJobThroughARetry) {
  using enum engine::Change::Type;
  commit(kFinish, named_job(1, "root", engine::State::kCancelled));
  EXPECT_EQ(find("root").state, engine::State::kCancelled);
  EXPECT_EQ(find("root").state, engine::State::kCancelled);

  commit(kReopen, named_job(1, "root", engine::State::kQueued));
  EXPECT_FALSE(reader_.find_prerequisite(kUser, "root", false));

  commit(kFinish, named_job(1, "root", engine::State::kSucceeded));
  EXPECT_EQ(find("root").state, engine::State::kSucceeded);
}

TEST_F(FindPrerequisite, DoesNotGiveTheAnswerToAnotherQuestion) {
  commit(engine::Change::Type::kFinish, named_job(1, "root", engine::State::kSucceeded));
  commit(engine::Change::Type::kFinish, named_job(2, "other", engine::State::kSucceeded));
  EXPECT_EQ(find("other").serial, 2U);
  EXPECT_EQ(find("root").serial, 1U);
  EXPECT_FALSE(reader_.find_prerequisite(kUser + 1, "root", false));

  const engine::Prerequisite with_value = find("root", true);
  ASSERT_NE(with_value.value, nullptr);
  EXPECT_EQ(*with_value.value, "42");
  EXPECT_EQ(find("root").value, nullptr);
}

}  // namespace
}  // namespace jobmill::store
