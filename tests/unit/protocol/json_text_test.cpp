#include "protocol/json_text.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/byte_buffer.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace jobmill::protocol {
namespace {

// What each line is read as, or why it is refused.
std::vector<std::string> verdicts(std::string_view text, bool looks_ahead) {
  ByteBuffer padded;
  padded.append(text, "\"");  // the start of a line that has not all come
  JsonReader reader;
  const JsonReader::Ahead ahead(reader, looks_ahead ? padded.view() : "");
  std::vector<std::string> found;
  for (const std::string_view line : split(padded.view().substr(0, text.size()), '\n')) {
    try {
      const JsonValue value = reader.read_padded(line);
      found.push_back(std::string(value.raw()) + " " + value["k"].string_or_empty());
    } catch (const Error& error) {
      found.emplace_back(error.what());
    }
  }
  return found;
}

TEST(JsonAhead, AValueCannotSpanLinesOrShareOne) {
  for (const char* text : {"[1,\n2]\n", "{\"k\":\n1}\n", "\"a\nb\"\n", "1 2\n3 4\n", "{}{}\n]\n"}) {
    for (const std::string& verdict : verdicts(text, true)) {
      EXPECT_TRUE(verdict.starts_with("invalid JSON")) << text << " gave " << verdict;
    }
  }
}

RC_GTEST_PROP(JsonAhead, ChangesNoAnswer, ()) {
  const std::string deep = std::string(kMaxDepth + 1, '[') + std::string(kMaxDepth + 1, ']');
  const std::vector<std::string> lines{R"({"k":"a\nb"})",
                                       R"({"j":[1,{}],"k":"é"} )",
                                       "12",
                                       "-0.5e1",
                                       "1e999",
                                       "null",
                                       " true",
                                       "[]",
                                       R"("\ud800")",
                                       '"' + std::string(1500, 'x') + '"',
                                       deep};
  const std::vector<std::string> scraps{"{",  "}",  "[", "]",  ",",   ":",    "\"",   "\\",
                                        "\n", "\r", " ", "01", "tru", "\xff", "\"k\""};
  const auto line =
      rc::gen::map(rc::gen::elementOf(lines), [](const auto& text) { return text + '\n'; });
  const auto piece =
      rc::gen::weightedOneOf<std::string>({{12, line}, {1, rc::gen::elementOf(scraps)}});
  std::string text;
  for (const auto& part : *rc::gen::container<std::vector<std::string>>(piece)) text += part;
  RC_ASSERT(verdicts(text, true) == verdicts(text, false));
}

}  // namespace
}  // namespace jobmill::protocol
