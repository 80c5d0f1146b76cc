// What a runner says, and what its death says.
#include <cxxabi.h>
#include <sys/wait.h>

#include <jobmill/abi.hpp>
#include <jobmill/bytes.hpp>
#include <set>

#include "base/processes.hpp"
#include "base/text.hpp"
#include "protocol/params.hpp"
#include "settings/sandbox.hpp"
#include "supervisor/runner_process.hpp"

namespace jobmill::supervisor {
namespace {

// A dying process closes its link a moment before it can be waited for.
constexpr Duration kTimeToDie = std::chrono::seconds(1);

constexpr std::size_t kShortJson = kKiB;

bool carries_json(const link::Frame& frame) {
  return frame.type == link::Type::kSucceeded || frame.type == link::Type::kOutput;
}

bool is_short(const link::Frame& frame) { return frame.rest.size() < kShortJson; }

void gather_short_json(std::string_view frames, ByteBuffer& lines) {
  lines.clear();
  try {
    while (auto frame = link::read_frame(frames, link::kMaxFrameFromRunner)) {
      if (carries_json(*frame) && is_short(*frame)) lines.append(frame->take_text(), "\n");
    }
  } catch (const link::Corrupt&) {
    return;  // the frames before it still count, and then it is met again
  }
}

std::string demangled(std::string_view backtrace) {
  std::string text;
  for (const std::string_view line : split(trimmed(backtrace), '\n')) {
    const std::string name(line.substr(0, line.find(' ')));
    const std::unique_ptr<char, void (*)(void*)> readable(
        name.starts_with("_Z") ? __cxxabiv1::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
        std::free);
    text += fmt::format("{}{}\n", readable ? readable.get() : name, line.substr(name.size()));
  }
  return std::string(trimmed(text));
}

}  // namespace

void RunnerProcess::on_closed() {
  status_ = std::max(status_, Status::kDying);
  if (!last_chance_.pending()) last_chance_.start(kTimeToDie);
}

void RunnerProcess::on_corrupt(const link::Corrupt& error) {
  kill(fmt::format("the plugin corrupted its runner: {}", error.what()), false);
}

// Short JSON texts are set side by side first, since they are checked far faster so.
void RunnerProcess::on_frames(std::string_view& bytes) {
  gather_short_json(bytes, context_.short_json);
  const protocol::JsonReader::Ahead ahead(context_.json, context_.short_json.view());
  while (auto frame = link::read_frame(bytes, link::kMaxFrameFromRunner)) handle(*frame);
}

// It must see each frame that carries JSON, to keep in step with what was gathered.
std::string_view RunnerProcess::take_json(link::Frame& frame) {
  if (!is_short(frame)) return frame.take_text();
  const std::string_view copy(context_.short_json.data(), frame.take_text().size());
  context_.short_json.consume(copy.size() + 1);
  return copy;
}

void RunnerProcess::handle(link::Frame& frame) {
  switch (frame.type) {
    case link::Type::kCredit:
      credit_ = frame.take<std::uint64_t>();
      break;
    case link::Type::kReport:
      report_ = frame.take<pool::Report>();
      report_.last_change.back() = '\0';
      if (reports_owed_ > 0) --reports_owed_;
      break;
    case link::Type::kReady:
      if (status_ == Status::kLoading) on_ready(frame.take_text());
      break;
    case link::Type::kLoadFailed:
      if (status_ != Status::kLoading) break;
      worth_retrying_ = frame.take_flag();
      trouble_ = frame.take_text().substr(0, link::kMaxMessageBytes);
      status_ = Status::kRefused;
      break;
    default:
      if (!in_use(frame.slot)) throw link::Corrupt("a frame names no job");
      ever_ran_job_ = true;
      handle_job_frame(frame);
  }
}

void RunnerProcess::handle_job_frame(link::Frame& frame) {
  engine::Engine& engine = context_.engine;
  const std::uint32_t slot = frame.slot;
  const bool is_last = frame.type >= link::Type::kSucceeded;
  if (carries_json(frame)) {
    if (const auto json = checked_json(slot, take_json(frame))) {
      is_last ? engine.attempt_succeeded(*this, slot, *json)
              : engine.attempt_output(*this, slot, *json);
      return;
    }
    if (!is_last) return;
  }
  if (const auto spoilt = is_last ? bad_json_.extract(slot) : decltype(bad_json_)::node_type()) {
    engine.attempt_failed(*this, slot, std::move(spoilt.mapped()));
    return;
  }
  switch (frame.type) {
    case link::Type::kStarted:
      engine.attempt_started(*this, slot);
      break;
    case link::Type::kProgress: {
      const auto fraction = frame.take<double>();
      engine.attempt_progress(*this, slot, {fraction, std::string(frame.take_text())});
      break;
    }
    case link::Type::kLog:
      on_log(frame);
      break;
    case link::Type::kBlocked:
      engine.attempt_blocked(*this, slot, frame.take_flag());
      break;
    case link::Type::kWantsInput:
      engine.attempt_wants_input(*this, slot);
      break;
    case link::Type::kFailed:
      on_failed(frame);
      break;
    case link::Type::kDropped:
      engine.attempt_interrupted(*this, slot, "its runner dropped the job");
      break;
    default:
      throw link::Corrupt("a frame is of no known type");
  }
}

void RunnerProcess::on_ready(std::string_view entries) {
  std::set<std::string_view> names;
  while (auto entry = link::read_frame(entries, link::kMaxFrameFromRunner)) {
    const std::string_view name = entry->take_text();
    if (name.empty() || name.size() > protocol::kLongestName || !is_utf8(name)) {
      trouble_ = quoted_name(name) + " is no name for a task; use 1 to 255 bytes of UTF-8";
    } else if (!names.insert(name).second) {
      trouble_ = "it has two tasks named " + quoted_name(name);
    }
    tasks_.push_back({std::string(name), std::string(entry->take_text())});
  }
  worth_retrying_ = trouble_.empty();
  status_ = trouble_.empty() ? Status::kReady : Status::kRefused;
}

void RunnerProcess::on_failed(link::Frame& frame) {
  const auto fields = frame.take<link::FailureFields>();
  const engine::Kind kind = fields.cause == link::Cause::kExit       ? engine::Kind::kExit
                            : fields.cause == link::Cause::kTooLarge ? engine::Kind::kTooLarge
                                                                     : engine::Kind::kException;
  engine::Failure failure{kind, std::string(frame.take_text().substr(0, link::kMaxMessageBytes)),
                          fields.permanent != 0, fields.exit_code, fields.signal};
  failure.set_hint(settings::sandbox_hint(failure.message));
  context_.engine.attempt_failed(*this, frame.slot, std::move(failure));
}

void RunnerProcess::on_log(link::Frame& frame) {
  const auto level = std::clamp(frame.take<abi::Level>(), abi::Level::kDebug, abi::Level::kError);
  const std::string_view message = frame.take_text().substr(0, link::kMaxMessageBytes);
  if (const engine::Job* job = job_in(frame.slot)) {
    task_log_.write(static_cast<log::Level>(level), message,
                    {job->lane->task->name, job->request_id()});
  }
}

// Gives the text on one line, or nothing once the attempt has given anything that is not JSON.
std::optional<std::string_view> RunnerProcess::checked_json(std::uint32_t slot,
                                                            std::string_view text) {
  if (!bad_json_.empty() && bad_json_.contains(slot)) return std::nullopt;
  try {
    context_.json.check_padded(text);
  } catch (const Error& error) {
    const auto kind =
        error.reason() == Reason::kTooLarge ? engine::Kind::kTooLarge : engine::Kind::kException;
    bad_json_[slot] = {kind,
                       fmt::format("the task's result or output was refused: {}", error.what())};
    return std::nullopt;
  }
  if (text.find('\n') == std::string_view::npos) return text;
  return one_line_ = protocol::on_one_line(text);
}

engine::Loss RunnerProcess::describe_death(int wait_status) {
  engine::Loss loss{{engine::Kind::kCrash, trouble_}, std::nullopt, deliberate_};
  if (WIFSIGNALED(wait_status)) loss.failure.signal = WTERMSIG(wait_status);
  if (trouble_.empty()) {
    loss.failure.message =
        WIFSIGNALED(wait_status)
            ? fmt::format("the runner was ended by {}", signal_name(loss.failure.signal))
            : fmt::format("the runner exited with code {}", WEXITSTATUS(wait_status));
  }
  const link::CrashNote& note = table_.crash_note();
  if (const std::uint32_t culprit = note.culprit) loss.culprit = culprit - 1;
  loss.failure.backtrace =
      demangled({note.backtrace.data(), ::strnlen(note.backtrace.data(), note.backtrace.size())});
  return loss;
}

}  // namespace jobmill::supervisor
