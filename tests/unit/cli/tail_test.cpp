#include "cli/tail.hpp"

#include <gtest/gtest.h>

#include <random>

namespace jobmill::cli {
namespace {

std::string last_lines(const std::string& text, std::size_t count) {
  std::vector<std::size_t> starts;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (at == 0 || text[at - 1] == '\n') starts.push_back(at);
  }
  if (count == 0 || starts.empty()) return "";
  return text.substr(starts[starts.size() - std::min(count, starts.size())]);
}

TEST(Tail, KeepsTheLastLinesHoweverTheyWereCutIntoPieces) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): it is to repeat
  for (int round = 0; round < 2000; ++round) {
    const std::size_t count = random() % 6;
    Tail tail(count, false);
    std::string whole;
    for (std::size_t pieces = random() % 8; pieces > 0; --pieces) {
      std::string bytes(1 + random() % 4, 'x');
      for (char& byte : bytes) byte = "ab\n"[random() % 3];
      whole += bytes;
      tail.add(
          JsonView(ObjectText().json("data", ObjectText().bytes("stdout", bytes).text()).text()));
    }
    std::string kept;
    for (const std::string& piece : tail.take()) kept += JsonView(piece)["data"]["stdout"].string();
    ASSERT_EQ(kept, last_lines(whole, count)) << count << " lines of " << whole;
  }
}

}  // namespace
}  // namespace jobmill::cli
