#include "protocol/json_text.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "base/error.hpp"
#include "base/text.hpp"

namespace jobmill::protocol {
namespace {

using nlohmann::json;

// Why the text is refused, or nothing. The copy has no byte to spare, so that a sanitizer sees a
// read past its end.
std::string complaint_about(std::string_view text) {
  const std::vector<char> exact(text.begin(), text.end());
  const auto complaint = [&](auto method) -> std::string {
    try {
      JsonReader reader;
      (reader.*method)({exact.data(), exact.size()});
      return "";
    } catch (const Error& error) {
      return error.what();
    }
  };
  EXPECT_EQ(complaint(&JsonReader::check_padded), complaint(&JsonReader::read_padded));
  return complaint(&JsonReader::read_padded);
}

json rebuilt(JsonValue value) {
  json whole = json::parse(value.raw());
  if (value.is_string()) whole = value.string();
  if (value.is_object()) {
    whole.clear();
    value.for_each_member([&](auto name, JsonValue member) { whole[name] = rebuilt(member); });
  }
  if (value.is_array()) {
    whole.clear();
    value.for_each_element([&](JsonValue element) { whole.push_back(rebuilt(element)); });
  }
  EXPECT_EQ(whole, json::parse(value.raw()));
  EXPECT_EQ(value.raw(), trimmed(value.raw()));
  EXPECT_EQ(value.is_number(), whole.is_number());
  EXPECT_EQ(value.is_boolean(), whole.is_boolean());
  EXPECT_EQ(value.is_null(), whole.is_null());
  return whole;
}

class RandomJson {
 public:
  explicit RandomJson(unsigned seed) : random_(seed) {}

  std::string value(int depth) {
    const std::size_t kind = below(depth > 0 ? 5 : 2);
    if (kind == 0) {
      return one_of({"null", "true", "false", "0", "-0", "12", "-3.25", "1E+2", "4e-1"});
    }
    if (kind == 1) return string();
    const bool is_array = kind == 2;
    std::string text = (is_array ? "[" : "{") + space();
    for (std::size_t left = below(4); left > 0; --left) {
      if (!is_array) text += string() + space() + ':' + space();
      text += value(depth - 1) + space();
      if (left > 1) text += ',' + space();
    }
    return text + (is_array ? ']' : '}');
  }

  void damage(std::string& text) {
    for (std::size_t edits = below(3); edits > 0; --edits) {
      const std::size_t at = below(text.size() + 1);
      const std::size_t removed = below(8) == 0 ? text.size() : below(2);
      text.replace(
          at, removed,
          one_of({"",    "",  "{", "}", "[", "]", ",", ":",    "\"",   "\\",       "\n",
                  "\f",  "0", "-", ".", "e", "u", "d", "\x1f", "\x80", "\xc0\xaf", "\xed\xa0\x80",
                  "\xff"}));
    }
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::string one_of(std::initializer_list<const char*> texts) {
    return texts.begin()[below(texts.size())];
  }
  std::string space() { return one_of({"", "", "", " ", "\r\n\t"}); }

  // Runs of every length put each special byte at every place in a block of the scanner.
  std::string string() {
    std::string text = "\"";
    for (std::size_t left = below(4); left > 0; --left) {
      text.append(below(20), 'x');
      text += one_of({"", "\\\"", "\\\\", R"(\/\b\f\n\r\t)", "\\u0000", "\\u00e9", "\\u20AC",
                      "\\ud83d\\ude00", "é", "€", "😀", "\x7f", "]},:"});
    }
    return text + '"';
  }

  std::mt19937 random_;
};

TEST(JsonReader, AgreesWithNlohmannJson) {
  constexpr unsigned kSeeds = 10'000;
  unsigned valid = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    RandomJson random(seed);
    std::string text = random.value(3);
    random.damage(text);
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + printable(text));
    json expected;
    try {
      expected = json::parse(text);
    } catch (const json::parse_error&) {
      ASSERT_NE(complaint_about(text), "");
      continue;
    } catch (const json::out_of_range&) {
      continue;  // it gave up at a number too large for a double, and so has no verdict
    }
    ++valid;
    ASSERT_EQ(complaint_about(text), "");
    ASSERT_EQ(rebuilt(JsonReader().read(text)), expected);
  }
  EXPECT_GT(valid, kSeeds / 4);
  EXPECT_LT(valid, kSeeds * 3 / 4);
}

TEST(JsonReader, FindsASpecialByteAnywhereInALongString) {
  constexpr std::size_t kLength = 700;
  for (const std::string_view special :
       {"\"", "\\n", "\\q", "\x02", "\x1f", " ", "!", "é", "\xff"}) {
    for (std::size_t at = 0; at <= kLength; ++at) {
      const std::string text = '"' + std::string(kLength, 'x').insert(at, special) + '"';
      SCOPED_TRACE(printable(special) + " at " + std::to_string(at));
      ASSERT_EQ(complaint_about(text).empty(), json::accept(text));
      ASSERT_NE(complaint_about(text.substr(0, at + 1)), "");
    }
  }
}

// Strings are read in blocks of 16 bytes, of which the last may start before the string does.
TEST(JsonReader, ReadsAShortStringWhereverItLiesInABlock) {
  constexpr std::size_t kLongest = 36;
  for (const std::string_view ending : {"", "\"", "\\\\", "\\", "\x1f", "é", "\xff"}) {
    for (std::size_t before = 0; before < kLongest; ++before) {
      for (std::size_t length = 0; length < kLongest; ++length) {
        std::string text = "[\"" + std::string(before, 'x') + "\", \"";
        text.append(length, 'y').append(ending).append("\"]");
        SCOPED_TRACE(printable(text));
        ASSERT_EQ(complaint_about(text).empty(), json::accept(text));
        if (!json::accept(text)) continue;
        ASSERT_EQ(rebuilt(JsonReader().read(text)), json::parse(text));
      }
    }
  }
}

TEST(JsonReader, KeepsNumbersOfAnySize) {
  const std::string number = "-" + std::string(400, '9') + ".5e99999";
  EXPECT_EQ(JsonReader().read(R"({"n": )" + number + " }")["n"].raw(), number);
}

TEST(JsonReader, NamesTheCause) {
  using testing::HasSubstr;
  EXPECT_THAT(complaint_about(""), HasSubstr("it is empty"));
  EXPECT_THAT(complaint_about(" \n"), HasSubstr("it is empty"));
  EXPECT_THAT(complaint_about("\"\xff\""), HasSubstr("not UTF-8"));
  EXPECT_THAT(complaint_about("\xff"), HasSubstr("not UTF-8"));
  EXPECT_THAT(complaint_about("\"\t\""), HasSubstr("control character"));
  EXPECT_THAT(complaint_about("\"a\\"), HasSubstr("not closed"));
  for (const char* text : {R"("\x")", R"("\u12")", R"("\ud800")", R"("\udc00")"}) {
    EXPECT_THAT(complaint_about(text), HasSubstr("wrong escape")) << text;
  }
  for (const char* text : {"01", "-", "1.", "1e", "[1x]", "1.2.3"}) {
    EXPECT_THAT(complaint_about(text), HasSubstr("number is malformed")) << text;
  }
  for (const char* text : {"[1,]", "[1}", "1 2", "{}{}", "tru", "{a:1}"}) {
    EXPECT_THAT(complaint_about(text), HasSubstr("out of place")) << text;
  }
  EXPECT_NE(complaint_about(std::string("[]\0", 3)), "");
}

TEST(JsonReader, LimitsTheDepth) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(complaint_about(nested(kMaxDepth)), "");
  EXPECT_EQ(complaint_about(nested(kMaxDepth + 1)), "the JSON nests deeper than 256 levels");
  EXPECT_TRUE(JsonReader(kDeepestRecord).read(nested(kDeepestRecord)).is_array());
}

}  // namespace
}  // namespace jobmill::protocol
