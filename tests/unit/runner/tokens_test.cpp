// The SDK's ways in and out of nlohmann/json must give what that library's own would.
#include "runner/tokens.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <jobmill/json.hpp>

namespace jobmill::runner {
namespace {

using nlohmann::json;

constexpr abi::Host kParsingHost{.parse = parse_tokens};

std::string any_text() {
  const std::vector<std::string> pieces{"a",
                                        "\"",
                                        "\\",
                                        "\n",
                                        "\t",
                                        "\x01",
                                        {'\0'},
                                        "\x7f",
                                        "/",
                                        "é",
                                        "漢",
                                        "😀",
                                        std::string(40, 'x')};
  std::string text;
  for (const auto& piece :
       *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces))) {
    text += piece;
  }
  return text;
}

// NOLINTNEXTLINE(misc-no-recursion)
json any_value(int depth) {
  const auto below = [](int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); };
  const int kind = below(depth > 0 ? 9 : 6);
  if (kind == 0) return nullptr;
  if (kind == 1) return *rc::gen::arbitrary<bool>();
  if (kind == 2) return *rc::gen::arbitrary<std::int64_t>();
  if (kind == 3) return *rc::gen::arbitrary<std::uint64_t>();
  if (kind == 4) return std::ldexp(*rc::gen::arbitrary<double>(), below(200) - 150);
  if (kind == 5) return any_text();
  json parts = kind == 6 ? json::array() : json::object();
  for (int count = below(5); count > 0; --count) {
    (parts.is_array() ? parts[parts.size()] : parts[any_text()]) = any_value(depth - 1);
  }
  return parts;
}

RC_GTEST_PROP(Tokens, ValuesAreWrittenAndReadAsByNlohmannJson, (bool as_ascii)) {
  const json value = any_value(3);
  // A double may be written with fewer digits than dump() gives it.
  RC_ASSERT(json::parse(dump_exact(value)).dump() == value.dump());
  RC_ASSERT(detail::parse(kParsingHost, value.dump(1, ' ', as_ascii)).dump() == value.dump());
}

TEST(Tokens, ValuesAreSpeltAsByNlohmannJson) {
  const json value = json::parse(R"([0.0, -0.0, 1.0, -2.5, 0.1, 0.0001, 0.00001, 1e14, 1e15, 5e-324,
      999999999999999.0, 1.7976931348623157e308, 7, -7, {"a": "\n\u0001é", "b": [], "c": null}])");
  EXPECT_EQ(dump_exact(value), value.dump());
}

TEST(Tokens, EdgesKeepTheirValueAndType) {
  for (const char* text : {"1", "-1", "1.0", "1e2", "18446744073709551615", "-9223372036854775808",
                           "18446744073709551616", "1e-400", R"({"a":1,"a":2})"}) {
    const json ours = detail::parse(kParsingHost, text);
    EXPECT_EQ(ours, json::parse(text)) << text;
    EXPECT_EQ(ours.type(), json::parse(text).type()) << text;
  }
  EXPECT_THROW(detail::parse(kParsingHost, "[1,"), json::parse_error);
}

TEST(Tokens, TheHostDoesTheParsing) {
  abi::Token::Type first{};
  const auto take = [](void* target, const abi::Token* tokens) {
    *static_cast<abi::Token::Type*>(target) = tokens->type;
  };
  parse_tokens(abi::text("[]"), take, &first);
  EXPECT_EQ(first, abi::Token::Type::kArray);
}

TEST(DumpExact, WrapsBytesAndRefusesWhatJsonCannotHold) {
  EXPECT_EQ(dump_exact({{"a", {"ok", "ok\xff"}}}), R"({"a":["ok",{"$bytes":"b2v/"}]})");
  EXPECT_THROW(dump_exact({{"b", NAN}}), std::invalid_argument);
  EXPECT_THROW(dump_exact({{"\xff", 1}}), std::invalid_argument);
}

}  // namespace
}  // namespace jobmill::runner
