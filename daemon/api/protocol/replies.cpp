#include "protocol/replies.hpp"

#include <charconv>

#include "base/json_object.hpp"

namespace jobmill::protocol {
namespace {

using namespace std::string_view_literals;

constexpr auto kReplyStart = R"({"jsonrpc":"2.0","id":)"sv;

struct WireError {
  int code;
  std::string_view reason;
};

WireError on_wire(Reason reason) {
  constexpr int kRefused = -32000;
  switch (reason) {
    case Reason::kParse:
      return {-32700, ""};
    case Reason::kInvalidRequest:
      return {-32600, ""};
    case Reason::kUnknownMethod:
      return {-32601, ""};
    case Reason::kInvalidParams:
      return {-32602, ""};
    case Reason::kUnknownTask:
      return {kRefused, "unknown_task"};
    case Reason::kUnknownJob:
      return {kRefused, "unknown_job"};
    case Reason::kQueueFull:
      return {kRefused, "queue_full"};
    case Reason::kTooLarge:
      return {kRefused, "too_large"};
    case Reason::kForbidden:
      return {kRefused, "forbidden"};
    case Reason::kConflict:
      return {kRefused, "conflict"};
    case Reason::kStorage:
      return {kRefused, "storage"};
    case Reason::kTimeout:
    case Reason::kLeftBehind:
      return {kRefused, "timeout"};
    case Reason::kShuttingDown:
    case Reason::kStoppedWithJobKept:
      return {kRefused, "shutting_down"};
  }
  return {kRefused, ""};
}

void write_request_id(ByteBuffer& out, const JobName& job) {
  if (job.chosen.empty()) {
    // In place, since a copy of bytes that were just stored one by one stalls the processor.
    out.append("\""sv);
    engine::GeneratedId::write(job.serial, out.prepare(engine::GeneratedId::kSize));
    out.commit(engine::GeneratedId::kSize);
    out.append("\""sv);
    return;
  }
  static thread_local std::string quoted;
  quoted.clear();
  append_json_string(quoted, job.chosen);
  out.append(quoted);
}

[[gnu::always_inline]] inline void start_job_result(ByteBuffer& out, std::string_view id,
                                                    const JobName& job, engine::State state) {
  out.append(kReplyStart, id, R"(,"result":{"request_id":)"sv);
  write_request_id(out, job);
  out.append(R"(,"state":")"sv, name_of(state));
}

[[gnu::always_inline]] inline void write_number(ByteBuffer& out, std::string_view before,
                                                std::uint64_t number) {
  constexpr std::size_t kMostDigits = 20;
  out.append(before);
  char* const digits = out.prepare(kMostDigits);
  out.commit(std::to_chars(digits, digits + kMostDigits, number).ptr - digits);
}

}  // namespace

void write_result(ByteBuffer& out, std::string_view id, std::string_view result) {
  out.append(kReplyStart, id, R"(,"result":)"sv, result, "}"sv);
}

void write_error(ByteBuffer& out, std::string_view id, const Error& error,
                 std::string_view request_id) {
  const WireError wire = on_wire(error.reason());
  JsonObject body;
  body.scalar("code", wire.code).text("message", error.what());
  if (!wire.reason.empty() || !request_id.empty()) {
    JsonObject data;
    data.text_if_any("reason", wire.reason).text_if_any("request_id", request_id);
    if (error.reason() >= Reason::kStoppedWithJobKept) data.scalar("job_kept", true);
    body.raw("data", data.close());
  }
  out.append(kReplyStart, id, R"(,"error":)"sv, body.close(), "}"sv);
}

void write_notification(ByteBuffer& out, std::string_view method, std::string_view params) {
  out.append(R"({"jsonrpc":"2.0","method":")"sv, method, R"(","params":)"sv, params, "}"sv);
}

void write_outcome(ByteBuffer& out, std::string_view id, const JobName& job, std::uint32_t attempts,
                   const engine::Outcome& outcome) {
  start_job_result(out, id, job, outcome.state);
  write_number(out, R"(","attempts":)", attempts);
  if (outcome.state == engine::State::kSucceeded) {
    out.append(R"(,"value":)"sv, outcome.value, "}}"sv);
  } else if (outcome.failure != nullptr) {
    out.append(R"(,"error":)"sv, failure_json(*outcome.failure), "}}"sv);
  } else {
    out.append("}}"sv);
  }
}

void write_acceptance(ByteBuffer& out, std::string_view id, const JobName& job, engine::State state,
                      const Joining* joining) {
  start_job_result(out, id, job, state);
  if (joining == nullptr) {
    out.append(R"("}})"sv);
    return;
  }
  JsonObject rest;
  rest.scalar("joined", true);
  if (!joining->ignored.empty()) rest.list("ignored", joining->ignored, json_string);
  out.append(R"(",)"sv, rest.close().substr(1), "}"sv);
}

void write_output(ByteBuffer& out, std::string_view id, const JobName& job, std::uint32_t attempt,
                  std::uint64_t seq, std::string_view data) {
  out.append(R"({"jsonrpc":"2.0","method":"output","params":{"id":)"sv, id, R"(,"request_id":)"sv);
  write_request_id(out, job);
  write_number(out, R"(,"attempt":)", attempt);
  write_number(out, R"(,"seq":)", seq);
  out.append(R"(,"data":)"sv, data.empty() ? R"(null,"truncated":true)"sv : data, "}}"sv);
}

}  // namespace jobmill::protocol
