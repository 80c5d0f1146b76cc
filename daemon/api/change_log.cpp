#include "api/change_log.hpp"

#include <fmt/format.h>

namespace jobmill::api {
namespace {

constexpr std::size_t kLongestValue = 300;

std::string line_for(const Identity& who, std::string_view method, protocol::JsonValue params) {
  std::string text = fmt::format("{} by {}", method, who.name());
  if (!params.is_object()) return text;
  const char* separator = ": ";
  params.for_each_member([&](std::string_view name, protocol::JsonValue value) {
    // A callback has arguments too.
    const bool is_private = name == "args" || name.starts_with("on_");
    const bool is_shown = !is_private && value.raw().size() <= kLongestValue;
    text += fmt::format("{}{}={}", separator, name.substr(0, kLongestValue),
                        is_shown ? value.raw() : "…");
    separator = " ";
  });
  return text;
}

}  // namespace

ChangeLog::Line ChangeLog::describe(const settings::Settings& settings, const Identity& who,
                                    std::string_view method, protocol::JsonValue params) {
  const protocol::JsonValue dry_run = params["dry_run"];
  if (dry_run.present() && dry_run.raw() == "true") return {};
  return {line_for(who, method, params), who.role(settings) < Role::kSupport};
}

void ChangeLog::write(const Line& line, std::string_view remark) {
  if (line.text.empty()) return;
  const std::string text = remark.empty() ? line.text : fmt::format("{} ({})", line.text, remark);
  if (line.may_be_dropped) {
    of_clients_.write(log::Level::kInfo, text);
  } else {
    log::write(log::Level::kInfo, text);
  }
}

void ChangeLog::note_job(const Identity& who, std::string_view method, protocol::JsonValue params) {
  if (!of_jobs_.has_room()) return;
  of_jobs_.write(log::Level::kInfo, line_for(who, fmt::format("{} asked for", method), params));
}

}  // namespace jobmill::api
