#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <jobmill/json.hpp>

#include "base/byte_buffer.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace jobmill {
namespace {

using namespace std::chrono_literals;

TEST(Units, ReadWhatPeopleWrite) {
  EXPECT_EQ(parse_duration("500ms"), 500ms);
  EXPECT_EQ(parse_duration("1.5"), 1500ms);
  EXPECT_EQ(parse_duration("7 d"), 168h);
  EXPECT_EQ(parse_size("64MiB"), 64U << 20);
  EXPECT_EQ(parse_size("10kB"), 10'000U);
  for (const char* bad : {"", "-1s", "5x", "nan", "inf", "1e30d", "s"}) {
    EXPECT_THROW(parse_duration(bad), Error) << bad;
  }
  EXPECT_THROW(parse_count("1.5"), Error);
}

TEST(Text, SuggestsOnlyWhatIsNear) {
  EXPECT_EQ(suggestion("sha265", {"echo", "sha256"}), "; did you mean 'sha256'?");
  EXPECT_EQ(suggestion("resize", {"echo", "sha256"}), "");
}

TEST(Text, PrintableKeepsLettersAndSpellsOutControls) {
  EXPECT_EQ(printable("é\n\x1b[2J\xc2\x9b\xff"), R"(é\n\x1b[2J\xc2\x9b\xff)");
}

RC_GTEST_PROP(Bytes, SurviveJson, (const std::vector<char>& raw)) {
  const std::string bytes(raw.begin(), raw.end());
  RC_ASSERT(bytes_from_json(nlohmann::json::parse(json_bytes(bytes))) == bytes);
  RC_ASSERT(bytes_from_json(nlohmann::json::parse(dump_exact(bytes))) == bytes);
  RC_ASSERT(nlohmann::json::accept(json_string(bytes)));
}

TEST(Bytes, Utf8IsWhatAnotherParserTakes) {
  for (int first = 0x80; first <= 0xff; ++first) {
    for (const int second : {0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0}) {
      for (const char* rest : {"", "\x80", "\x80\xbf"}) {
        const std::string text =
            std::string{static_cast<char>(first), static_cast<char>(second)} + rest;
        ASSERT_EQ(is_utf8(text), nlohmann::json::accept('"' + text + '"')) << printable(text);
      }
    }
  }
}

RC_GTEST_PROP(ByteBuffer, BehavesAsAString,
              (const std::vector<std::pair<std::uint16_t, std::uint16_t>>& steps)) {
  ByteBuffer buffer;
  std::string model;
  for (const auto& [added, taken] : steps) {
    const std::string piece(added, static_cast<char>(taken));
    buffer.append(piece);
    model += piece;
    buffer.consume(std::min<std::size_t>(taken, model.size()));
    model.erase(0, taken);
    RC_ASSERT(buffer.view() == model);
  }
}

}  // namespace
}  // namespace jobmill
