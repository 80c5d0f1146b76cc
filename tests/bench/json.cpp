// How long Jobmill's own JSON reader and writers take, beside the libraries that it could use
// instead.
#include <simdjson.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/json_object.hpp"
#include "protocol/json_text.hpp"
#include "protocol/replies.hpp"

namespace {

using jobmill::kMiB;

std::string filled(std::string text, std::string_view part, std::string_view end) {
  while (text.size() < kMiB) text += part;
  return text += end;
}

// The best of several rounds, since other work on the machine only ever adds time.
template <typename Read>
double nanoseconds(std::size_t bytes, Read read) {
  constexpr int kRounds = 15;
  const std::size_t repeats = std::max<std::size_t>(1, kMiB / 4 / bytes);
  std::chrono::duration<double, std::nano> best = std::chrono::hours(1);
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t count = 0; count < repeats; ++count) {
      if (!read()) std::abort();
    }
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count() / static_cast<double>(repeats);
}

void measure(const char* name, const std::string& given) {
  const simdjson::padded_string padded(given);
  const std::string_view text = padded;
  jobmill::protocol::JsonReader reader;
  simdjson::dom::parser parser;
  const auto read = [&] { return !reader.read_padded(text)["absent"].present(); };
  const auto check = [&] {
    reader.check_padded(text);
    return true;
  };
  const auto by_simdjson = [&] { return parser.parse(padded).error() == simdjson::SUCCESS; };
  const auto by_nlohmann = [&] { return nlohmann::json::accept(text); };
  std::printf("%-16s %10.0f %10.0f %10.0f %10.0f\n", name, nanoseconds(text.size(), read),
              nanoseconds(text.size(), check), nanoseconds(text.size(), by_simdjson),
              nanoseconds(text.size(), by_nlohmann));
}

// The same reply, from a fixed template, through JsonObject, and through a tree.
void measure_writers() {
  using namespace jobmill;
  constexpr std::string_view kValue = R"({"n":1234})";
  constexpr std::size_t kBytes = 100;
  ByteBuffer out;
  const auto by_template = [&] {
    out.clear();
    protocol::write_outcome(out, "123456", {1, "name"}, 1, {engine::State::kSucceeded, kValue});
    return !out.empty();
  };
  const auto by_object = [&] {
    JsonObject result;
    result.text("request_id", "name").text("state", "succeeded");
    result.scalar("attempts", 1).raw("value", kValue);
    JsonObject reply;
    reply.text("jsonrpc", "2.0").raw("id", "123456").raw("result", result.close());
    return !reply.close().empty();
  };
  const auto by_nlohmann = [&] {
    const nlohmann::json result{{"request_id", "name"},
                                {"state", "succeeded"},
                                {"attempts", 1},
                                {"value", nlohmann::json::parse(kValue)}};
    return !nlohmann::json{{"jsonrpc", "2.0"}, {"id", 123456}, {"result", result}}.dump().empty();
  };
  std::printf("\n%-16s %10s %10s %10s\n", "ns a text", "template", "JsonObject", "nlohmann");
  std::printf("%-16s %10.0f %10.0f %10.0f\n", "reply", nanoseconds(kBytes, by_template),
              nanoseconds(kBytes, by_object), nanoseconds(kBytes, by_nlohmann));
}

}  // namespace

int main() {
  std::printf("%-16s %10s %10s %10s %10s\n", "ns a text", "read", "check", "simdjson", "nlohmann");
  measure("request", R"({"jsonrpc":"2.0","id":123456,"method":"run",)"
                     R"("params":{"task":"echo","args":{"n":12345,"s":"hello"}}})");
  measure("result", R"({"n":1234})");
  measure("1 MiB string", filled("\"", "some plain words ", "\""));
  measure("1 MiB of lines", filled("\"", R"(a line that a program has printed\n)", "\""));
  measure("1 MiB not ASCII", filled("\"", "größer 日本語 ", "\""));
  measure("1 MiB members", filled("{", R"("id":12345,"name":"abc","ok":true,)", R"("z":0})"));
  measure_writers();
}
