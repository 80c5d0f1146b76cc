#include "foreign/messages.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

namespace jobmill::foreign {
namespace {

using Json = nlohmann::json;

struct Name {
  std::string_view text;
  Message::Kind kind;
  abi::Question question{};
};

constexpr auto kNames = [] {
  using enum Message::Kind;
  return std::to_array<Name>({
      {"done", kDone},
      {"idle", kIdle},
      {"pong", kPong},
      {"output", kOutput},
      {"child", kChild},
      {"failed", kFailed},
      {"returned", kReturned},
      {"progress", kProgress},
      {"log", kLog},
      {"room", kRoom},
      {"thread", kThread},
      {"ready", kReady},
      {"refused", kRefused},
      {"job.spawn", kQuestion, abi::Question::kSpawn},
      {"job.gather", kQuestion, abi::Question::kGather},
      {"job.outcomes", kQuestion, abi::Question::kOutcomes},
      {"job.checkpoint", kQuestion, abi::Question::kCheckpoint},
      {"job.last_checkpoint", kQuestion, abi::Question::kLastCheckpoint},
      {"token", kQuestion, abi::Question::kToken},
  });
}();

[[noreturn]] void refuse() { throw link::Corrupt("its interpreter sent what is no message"); }

void skip(std::string_view& text, std::string_view expected) {
  if (!text.starts_with(expected)) refuse();
  text.remove_prefix(expected.size());
}

template <typename Number>
Number take_number(std::string_view& text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) refuse();
  text.remove_prefix(end - text.begin());
  return number;
}

template <typename Read>
auto read_json(std::string_view payload, Read read) {
  try {
    return read(Json::parse(payload));
  } catch (const Json::exception&) {
    refuse();
  }
}

Way way_named(const std::string& name) {
  if (name == "loop") return Way::kLoop;
  return name == "alone" ? Way::kAlone : Way::kThread;
}

}  // namespace

// A value passes through as text, for the daemon to check, so that a bad one fails only its job.
Message read_message(std::string_view line) {
  skip(line, "[\"");
  const auto* const name = std::ranges::find(kNames, line.substr(0, line.find('"')), &Name::text);
  if (name == kNames.end()) refuse();
  line.remove_prefix(name->text.size());
  skip(line, "\",");
  const auto number = take_number<std::int64_t>(line);
  skip(line, ",");
  if (!line.ends_with(']')) refuse();
  line.remove_suffix(1);
  return {name->kind, number, line, name->question};
}

bool Catalogue::has_tasks_of(const Catalogue& other) const {
  return std::ranges::equal(tasks, other.tasks, [](const TaskEntry& one, const TaskEntry& its) {
    return one.name == its.name && one.way == its.way;
  });
}

Catalogue read_catalogue(std::string_view payload) {
  return read_json(payload, [](const Json& ready) {
    Catalogue catalogue{.holds_connections = ready.at("holds_connections")};
    for (const Json& task : ready.at("tasks")) {
      catalogue.tasks.push_back({task.at("name"), task.at("description"),
                                 task.at("defaults").dump(), task.at("parameters").dump(),
                                 way_named(task.at("way"))});
    }
    return catalogue;
  });
}

Refusal read_refusal(std::string_view payload) {
  return read_json(payload, [](const Json& refusal) {
    return Refusal{refusal.at("message"), refusal.at("is_final")};
  });
}

Failure read_failure(std::string_view payload) {
  return read_json(payload, [](const Json& failure) {
    const link::FailureFields fields{.cause = failure.value("too_large", false)
                                                  ? link::Cause::kTooLarge
                                                  : link::Cause::kException,
                                     .permanent = failure.at("permanent").get<bool>(),
                                     .retry_after = failure.value("retry_after", 0.0)};
    return Failure{fields, failure.at("message"), failure.at("backtrace")};
  });
}

Remark read_remark(std::string_view payload) {
  return read_json(payload, [](const Json& pair) { return Remark{pair.at(0), pair.at(1)}; });
}

bool read_numbers(std::string_view payload, std::span<std::uint64_t> numbers) {
  if (payload == "null") return false;
  for (std::uint64_t& number : numbers) {
    skip(payload, &number == numbers.data() ? "[" : ",");
    number = take_number<std::uint64_t>(payload);
  }
  if (payload != "]") refuse();
  return true;
}

}  // namespace jobmill::foreign
