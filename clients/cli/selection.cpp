#include "cli/selection.hpp"

#include <algorithm>
#include <jobmill/bytes.hpp>

#include "base/error.hpp"
#include "base/rfc3339.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/formats.hpp"
#include "cli/line_reader.hpp"
#include "cli/output.hpp"

namespace jobmill::cli {
namespace {

void append_ids_from_stdin(Words& ids) {
  for (LineReader input(STDIN_FILENO, '\n'); !input.finished();) {
    input.fill();
    while (const auto line = input.next()) {
      if (!line->fault.empty()) {
        throw Error("line " + std::to_string(line->number) + " of stdin: " + line->fault);
      }
      ids.emplace_back(line->text);
    }
  }
}

}  // namespace

void add_filter_flags(CommandLine& line, ObjectText& filter) {
  const auto text = [&filter](const char* key) {
    return [&filter, key](const std::string& value) { filter.bytes(key, value); };
  };
  const auto time = [&filter](const char* key) {
    return [&filter, key](const std::string& value) {
      if (value.contains('-')) return void(filter.bytes(key, value));
      const auto ago = std::chrono::round<WallTime::duration>(parse_duration(value));
      filter.bytes(key, format_rfc3339(std::max(wall_now() - ago, WallTime())));
    };
  };
  line.group("Filter");
  line.option("--task", "NAME", "Jobs of this task", text("task"));
  line.repeatable("--state", "STATE[,STATE]", "Jobs in any of these states",
                  [&filter](const std::string& states) {
                    for (const auto state : split(states, ',')) {
                      filter.append("state", json_bytes(state));
                    }
                  });
  line.option("--tag", "NAME", "Jobs with this tag", text("tag"));
  line.option("--key", "KEY", "Jobs with this key", text("key"));
  line.option("--parent", "ID", "The children and callbacks of this job", text("parent"));
  line.option("--user", "NAME", "Jobs of this user", text("user"));
  line.option("--error-kind", "KIND", "Jobs that failed this way", text("error_kind"));
  line.option("--since", "TIME", "Made since an RFC 3339 time, or within 2h", time("since"));
  line.option("--before", "TIME", "Made before such a time, or over 2h ago", time("before"));
  line.option("--finished-since", "TIME", "Finished since such a time", time("finished_since"));
}

bool for_each_record(Session& session, ObjectText filter, std::size_t limit,
                     const std::function<void(JsonView)>& visit) {
  constexpr std::size_t kLargestPage = 1000;
  while (limit > 0) {
    filter.json("limit", std::to_string(std::min(limit, kLargestPage)));
    const Reply page = session.call("list", filter);
    const std::vector<JsonView> records = page["jobs"].elements();
    std::ranges::for_each(records, visit);
    limit -= std::min(limit, records.size());
    const JsonView cursor = page["cursor"];
    if (!cursor) return false;
    filter.json("cursor", cursor.text());
  }
  return true;
}

int for_each_id(const Words& ids, const std::function<int(const std::string&)>& action) {
  int code = kSuccess;
  for (const std::string& id : ids) {
    try {
      code = std::max(code, action(id));
    } catch (const client::Refusal& refusal) {
      say(refusal.what());
      code = kRefusedOrUnreachable;
    }
  }
  return code;
}

Selection::Selection(CommandLine& line) {
  add_filter_flags(line, filter_);
  const Words words = line.parse();
  by_filter_ = words.empty();
  if (by_filter_ && filter_.empty()) throw Error("give a request_id, or a filter such as --tag");
  if (!by_filter_ && filter_.size() > (filter_["user"] ? 1 : 0)) {
    throw Error("give ids or a filter, not both");
  }
  for (const std::string& word : words) {
    if (word == "-") {
      append_ids_from_stdin(ids_);
    } else {
      ids_.push_back(word);
    }
  }
}

void Selection::narrow_to_states(const Words& states) {
  if (!by_filter_ || filter_["state"]) return;
  for (const std::string& state : states) filter_.append("state", json_bytes(state));
}

const Words& Selection::ids(Session& session) {
  if (by_filter_ && ids_.empty()) {
    for_each_record(session, filter_, SIZE_MAX,
                    [&](JsonView record) { ids_.push_back(record["request_id"].string()); });
    std::ranges::reverse(ids_);
    if (ids_.empty()) say("no job matches");
  }
  return ids_;
}

ObjectText Selection::naming(const std::string& id) const {
  ObjectText params;
  if (const JsonView user = filter_["user"]) params.json("user", user.text());
  return params.bytes("request_id", id);
}

int Selection::call_each(Session& session, std::string_view method,
                         const std::function<void(JsonView)>& visit,
                         const ObjectText& more_params) {
  constexpr std::size_t kAtATime = 256;
  const std::string more = more_params.text();
  int code = kSuccess;
  for (std::span<const std::string> rest = ids(session); !rest.empty();) {
    std::vector<std::optional<Reply>> results(std::min(rest.size(), kAtATime));
    for (std::size_t at = 0; at < results.size(); ++at) {
      session.connection().send(at + 1, method, {naming(rest[at]).merge(JsonView(more)).text()});
    }
    for (std::size_t answered = 0; answered < results.size();) {
      const Message message = session.receive();
      say_if_waiting(message);
      if (message.kind == Message::Kind::kNotification) continue;
      if (message.call == 0) throw_if_refusal(message);
      ++answered;
      if (message.kind == Message::Kind::kResult) {
        results.at(message.call - 1).emplace(message.body);
      } else {
        say(client::Refusal(message.body).what());
        code = kRefusedOrUnreachable;
      }
    }
    for (const auto& result : results) {
      if (result) visit(result->json());
    }
    rest = rest.subspan(results.size());
  }
  return code;
}

}  // namespace jobmill::cli
