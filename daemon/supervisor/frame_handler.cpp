#include "supervisor/frame_handler.hpp"

#include <cmath>
#include <jobmill/abi.hpp>
#include <jobmill/bytes.hpp>
#include <set>

#include "base/text.hpp"
#include "protocol/params.hpp"
#include "settings/sandbox.hpp"

namespace jobmill::supervisor {
namespace {

engine::Kind kind_of(link::Cause cause) {
  if (cause == link::Cause::kExit) return engine::Kind::kExit;
  return cause == link::Cause::kTooLarge ? engine::Kind::kTooLarge : engine::Kind::kException;
}

std::string_view take_message(link::Frame& frame) {
  return frame.take_text().substr(0, link::kMaxMessageBytes);
}

engine::Failure take_failure(link::Frame& frame) {
  const auto fields = frame.take<link::FailureFields>();
  engine::Failure failure{.kind = kind_of(fields.cause),
                          .message = std::string(take_message(frame)),
                          .permanent = fields.permanent != 0,
                          .exit_code = fields.exit_code,
                          .signal = fields.signal};
  failure.backtrace = frame.take_text().substr(0, link::kMaxBacktraceBytes);
  if (fields.retry_after > 0) {
    failure.retry_after = from_seconds(std::min(fields.retry_after, to_seconds(kLongestDuration)));
  }
  failure.set_hint(settings::sandbox_hint(failure.message));
  return failure;
}

// They only describe, so a list that clients could not use is left out, and the task still serves.
std::string checked_parameters(std::string_view json) {
  constexpr std::size_t kLongestList = 64 * kKiB;
  constexpr int kDeepestList = 32;
  if (json.empty() || json.size() > kLongestList) return "";
  try {
    protocol::JsonReader reader(kDeepestList);
    const protocol::JsonValue list = reader.read(json);
    if (!list.is_array()) return "";
    bool all_have_names = true;
    list.for_each_element(
        [&](protocol::JsonValue each) { all_have_names &= each["name"].is_string(); });
    return all_have_names ? protocol::on_one_line(list.raw()) : "";
  } catch (const Error&) {
    return "";
  }
}

}  // namespace

void FrameHandler::handle_all(std::string_view& bytes) {
  while (auto frame = link::read_frame(bytes, link::kMaxFrameFromRunner)) handle(*frame);
}

void FrameHandler::handle(link::Frame& frame) {
  switch (frame.type) {
    case link::Type::kCredit:
      listener_.on_credit(frame.take<std::uint64_t>());
      break;
    case link::Type::kPoolState: {
      const bool is_held = frame.take_flag();
      listener_.on_pool_state(is_held, frame.take_flag());
      break;
    }
    case link::Type::kReport:
      on_report(frame);
      break;
    case link::Type::kWarning:
      listener_.on_warning(take_message(frame));
      break;
    case link::Type::kLastWords:
      listener_.on_last_words(take_message(frame));
      break;
    case link::Type::kReady:
      on_ready(frame.take_text());
      break;
    case link::Type::kLoadFailed: {
      const bool worth_retrying = frame.take_flag();
      listener_.on_load_failed(std::string(take_message(frame)), worth_retrying);
      break;
    }
    default:
      if (!slots_.in_use(frame.slot)) throw link::Corrupt("a frame names no job");
      has_heard_of_a_job_ = true;
      if (frame.type >= link::Type::kSucceeded) {
        listener_.on_slot_ended(frame.slot, frame.type != link::Type::kDropped);
        on_end(frame);
      } else {
        on_news(frame);
      }
  }
}

void FrameHandler::on_ready(std::string_view entries) {
  std::vector<TaskEntry> tasks;
  std::set<std::string_view> names;
  while (auto entry = link::read_frame(entries, link::kMaxFrameFromRunner)) {
    const std::string_view name = entry->take_text();
    if (name.empty() || name.size() > protocol::kLongestName || !is_utf8(name)) {
      listener_.on_load_failed(
          quoted_name(name) + " is no name for a task; use 1 to 255 bytes of UTF-8", false);
      return;
    }
    if (!names.insert(name).second) {
      listener_.on_load_failed("it has two tasks named " + quoted_name(name), false);
      return;
    }
    tasks.push_back({.name = std::string(name),
                     .description = std::string(entry->take_text()),
                     .defaults = std::string(entry->take_text()),
                     .parameters = checked_parameters(entry->take_text())});
  }
  listener_.on_loaded(std::move(tasks));
}

void FrameHandler::on_report(link::Frame& frame) {
  auto report = frame.take<pool::Report>();
  report.last_change.back() = '\0';
  std::vector<pool::KindReport> kinds;
  std::string_view entries = frame.take_text();
  while (auto entry = link::read_frame(entries, link::kMaxFrameFromRunner)) {
    const pool::KindReport& kind = kinds.emplace_back(entry->take<pool::KindReport>());
    constexpr double kMostCores = 1e9;
    const bool has_cores = kind.cores >= 0 && kind.cores <= kMostCores;
    if (kind.holdup > pool::Holdup::kDescriptors || !has_cores) {
      throw link::Corrupt("a report makes no sense");
    }
  }
  listener_.on_report(report, std::move(kinds));
}

void FrameHandler::on_news(link::Frame& frame) {
  switch (frame.type) {
    case link::Type::kStarted:
      slots_.started(frame.slot);
      break;
    case link::Type::kOutput:
      if (const auto json = take_json(frame)) slots_.output(frame.slot, *json);
      break;
    case link::Type::kProgress: {
      const auto fraction = frame.take<double>();
      slots_.progress(frame.slot, {fraction, std::string(frame.take_text())});
      break;
    }
    case link::Type::kLog:
      on_log(frame);
      break;
    case link::Type::kBlocked:
      slots_.blocked(frame.slot, frame.take_flag());
      break;
    case link::Type::kWantsInput:
      slots_.wants_input(frame.slot);
      break;
    case link::Type::kSpawn:
      listener_.on_spawn(frame.slot, frame.take_text());
      break;
    case link::Type::kQuestion: {
      const auto question = frame.take<abi::Question>();
      listener_.on_question(frame.slot, question, frame.take_text());
      break;
    }
    default:
      throw link::Corrupt("a frame is of no known type");
  }
}

void FrameHandler::on_end(link::Frame& frame) {
  if (frame.type == link::Type::kSucceeded) {
    if (const auto json = take_json(frame)) {
      slots_.succeeded(frame.slot, *json);
      return;
    }
  }
  if (const auto spoilt = bad_json_.extract(frame.slot)) {
    slots_.failed(frame.slot, std::move(spoilt.mapped()));
  } else if (frame.type == link::Type::kFailed) {
    slots_.failed(frame.slot, take_failure(frame));
  } else if (frame.type == link::Type::kDropped) {
    slots_.interrupted(frame.slot, "its runner dropped the job");
  } else {
    throw link::Corrupt("a frame is of no known type");
  }
}

void FrameHandler::on_log(link::Frame& frame) {
  const auto level = std::clamp(frame.take<abi::Level>(), abi::Level::kDebug, abi::Level::kError);
  const std::string_view message = take_message(frame);
  if (const auto job = slots_.job_in(frame.slot)) {
    task_log_.write(static_cast<log::Level>(level), message, {job->task().name, job->request_id()});
  }
}

// Gives the text on one line, or nothing once the attempt has given anything that is not JSON.
std::optional<std::string_view> FrameHandler::take_json(link::Frame& frame) {
  const std::string_view text = frame.take_text();
  if (!bad_json_.empty() && bad_json_.contains(frame.slot)) return std::nullopt;
  try {
    json_.check_padded(text);
  } catch (const Error& error) {
    const auto kind =
        error.reason() == Reason::kTooLarge ? engine::Kind::kTooLarge : engine::Kind::kException;
    bad_json_[frame.slot] = {
        kind, fmt::format("the task's result or output was refused: {}", error.what())};
    return std::nullopt;
  }
  if (!text.contains('\n')) return text;
  one_line_ = protocol::on_one_line(text);
  return one_line_;
}

}  // namespace jobmill::supervisor
