#include <gmock/gmock.h>
#include <sys/mman.h>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/job_arguments.hpp"
#include "cli/line_reader.hpp"
#include "cli/map_jobs.hpp"

namespace jobmill::cli {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

Words numbered_lines(const std::string& content, char separator) {
  const Descriptor file(::memfd_create("lines", 0));
  write_all(file.get(), content);
  ::lseek(file.get(), 0, SEEK_SET);
  Words lines;
  for (LineReader reader(file.get(), separator); !reader.finished();) {
    reader.fill();
    while (const auto line = reader.next()) {
      lines.push_back(std::to_string(line->number) + ':' +
                      std::string(!line->fault.empty() ? "long" : line->text));
    }
  }
  return lines;
}

std::string arguments_for(const ArgumentMaker& make, std::string_view line) {
  std::string arguments;
  make(line, arguments);
  return arguments;
}

TEST(LineReader, CleansLinesAndKeepsTheirNumbers) {
  EXPECT_THAT(numbered_lines("\xef\xbb\xbfx\r\n\r\n \n y \nz", '\n'),
              ElementsAre("1:x", "4: y ", "5:z"));
}

TEST(LineReader, KeepsEveryByteBetweenNuls) {
  EXPECT_THAT(numbered_lines(" \0x\r\n\0\0"s, '\0'), ElementsAre("1: ", "2:x\r\n"));
}

TEST(LineReader, SkipsALineThatIsTooLong) {
  const std::string huge(kMaxLineBytes + kMiB, 'x');
  EXPECT_THAT(numbered_lines(huge + "\nnext\n" + huge, '\n'),
              ElementsAre("1:long", "2:next", "3:long"));
}

TEST(Pairs, KeepTextAndJsonExact) {
  EXPECT_EQ(parse_pairs(Words{"a=1", "b:= 12345678901234567890.0", "c=x:=y", "d=\xff"}).text(),
            R"({"a":"1","b":12345678901234567890.0,"c":"x:=y","d":{"$bytes":"/w=="}})");
  for (const Words& bad : {Words{"a"}, {"=1"}, {"a:=text"}, {"a:=null", "a=2"}}) {
    EXPECT_THROW(parse_pairs(bad), Error) << bad.front();
  }
}

TEST(MapJobs, MakeArgumentsFromALine) {
  const ObjectText constants = parse_pairs(Words{"a:=1", "b:=2"});
  EXPECT_EQ(arguments_for(from_json_lines(constants), R"( {"b": 3} )"), R"({"a":1,"b":3})");
  EXPECT_EQ(arguments_for(from_plain_lines("c", constants), "\""), R"({"a":1,"b":2,"c":"\""})");
  EXPECT_EQ(arguments_for(from_program({{"cp", "{}{}"}, false}), "{}x"),
            R"({"argv":["cp","{}x{}x"]})");
  EXPECT_EQ(arguments_for(from_program({{"rm"}, false}), "a b"), R"({"argv":["rm","a b"]})");
}

TEST(MapJobs, DeriveTheSameIdInEveryRelease) {
  EXPECT_EQ(derived_request_id("march", "echo", "{}"), "36205142-3cea-57f5-b835-b1cc5850d7dd");
  EXPECT_NE(derived_request_id("marc", "hecho", "{}"), derived_request_id("march", "echo", "{}"));
}

}  // namespace
}  // namespace jobmill::cli
