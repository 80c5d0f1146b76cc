#include <gmock/gmock.h>

#include <jobmill/json.hpp>
#include <jobmill/json_view.hpp>
#include <random>

namespace jobmill::client {
namespace {

std::string complaint_about(std::string_view text) {
  try {
    check_json(text);
    return "";
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

// Rebuilds a value through the view alone.
nlohmann::json rebuilt(JsonView view) {
  if (view.is_string()) return view.string();
  if (view.is_object()) {
    auto object = nlohmann::json::object();
    for (JsonMembers members(view); members.next();) {
      object[JsonView('"' + std::string(members.key()) + '"').string()] = rebuilt(members.value());
    }
    return object;
  }
  if (!view.text().starts_with('[')) return view.parse();
  auto array = nlohmann::json::array();
  for (const JsonView element : view.elements()) array.push_back(rebuilt(element));
  return array;
}

TEST(JsonView, FindsMembersPastLookalikes) {
  const JsonView view(R"({"a":"\"b\":1\\", "c":{"b":2} , "b" : -3.5e1,"d":{"$bytes":"/w=="}})");
  EXPECT_EQ(view["b"].number(), -35);
  EXPECT_EQ(view["a"].string(), "\"b\":1\\");
  EXPECT_EQ(view["d"].string(), "\xff");
  EXPECT_FALSE(view["e"]["f"]);
  EXPECT_TRUE(view["b"].elements().empty());
}

TEST(JsonText, AgreesWithNlohmannOnDamagedDocuments) {
  const std::string whole =
      R"({"a": [1, -0.5e+3, true, false, null, [], { }], "b\n": {"\u00e9é\ud83d\ude00": "x\\\"y"}})";
  const std::string letters = "{}[]\",:\\ \t\n0-+.utd8\x01\xc3";
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the run must repeat
  int valid = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text = whole;
    for (auto edits = random() % 3; edits > 0; --edits) {
      const std::size_t at = random() % text.size();
      const std::size_t removed = random() % 2;
      text.replace(at, removed, random() % 2, letters[random() % letters.size()]);
    }
    const bool accepted = nlohmann::json::accept(text);
    if (!accepted && complaint_about(text).empty()) {
      // Only a number too large for a double may part the two.
      ASSERT_THROW(std::ignore = nlohmann::json::parse(text), nlohmann::json::out_of_range) << text;
    }
    if (!accepted) continue;
    ++valid;
    ASSERT_EQ(complaint_about(text), "") << text;
    const JsonView view(std::string_view(text).substr(text.find('{')));
    ASSERT_EQ(rebuilt(view), nlohmann::json::parse(text)) << text;
  }
  EXPECT_GT(valid, 1000);
}

TEST(CheckJson, NamesTheCauseAndThePlace) {
  using testing::EndsWith;
  EXPECT_THAT(complaint_about("{a:1}"), EndsWith("a name in double quotes at byte 2"));
  EXPECT_THAT(complaint_about("[1"), EndsWith("expected ',' or ']' at the end"));
  EXPECT_THAT(complaint_about("\"\xff\""), EndsWith("not UTF-8 at byte 2"));
  EXPECT_THAT(complaint_about(std::string("1\0", 2)), EndsWith("follows the value at byte 2"));
  EXPECT_THAT(complaint_about(""), EndsWith("expected a value at the end"));
}

TEST(CheckJson, LeavesRoomForTheCallAroundTheArguments) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(complaint_about(nested(254)), "");
  EXPECT_THAT(complaint_about(nested(255)), testing::HasSubstr("nested more than 256"));
}

}  // namespace
}  // namespace jobmill::client
