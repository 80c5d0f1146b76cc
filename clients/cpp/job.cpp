#include <jobmill/job.hpp>

#include "base/json_object.hpp"

namespace jobmill::client {
namespace {

std::string outcome_without_job(const char* state, std::string_view kind,
                                std::string_view message) {
  const std::string error = JsonObject().text("kind", kind).text("message", message).close();
  return JsonObject().text("state", state).raw("error", error).close();
}

std::string describe(const Result& failed) {
  const std::string job = "the job " + failed.request_id();
  if (failed.state() == "cancelled") return job + " was cancelled";
  return job + " has no value (" + failed.error_kind() + "): " + failed.error_message();
}

}  // namespace

Result::Result(std::string request_id, std::string text)
    : request_id_(std::move(request_id)), text_(std::move(text)) {}

bool Result::ok() const {
  const std::string now = state();
  return now == "succeeded" || now == "waiting" || now == "queued" || now == "running";
}

nlohmann::json Result::value() const {
  const JsonView value = json()["value"];
  if (value.text().empty() && !ok()) throw JobFailed(*this);
  return value.parse();
}

JobFailed::JobFailed(const Result& failed)
    : std::runtime_error(describe(failed)), result_(std::make_shared<const Result>(failed)) {}

void detail::send_job(Connection& connection, CallId call, std::string_view method, const Job& job,
                      const std::string& request_id, std::string& scratch) {
  if (!job.args_text.empty()) check_json(job.args_text);
  if (!job.options.is_null() && !job.options.is_object()) {
    throw std::invalid_argument("a job's options must be a JSON object");
  }
  scratch = job.options.empty() ? "{" : dump_exact(job.options);
  if (!job.options.empty()) scratch.back() = ',';
  append_json_string(scratch += R"("task":)", job.task);
  append_json_string(scratch += R"(,"request_id":)", request_id);
  scratch += R"(,"args":)";
  if (job.args_text.empty()) scratch += job.args.is_null() ? "{}" : dump_exact(job.args);
  connection.send(call, method, {scratch, job.args_text, "}"});
}

std::string detail::outcome_in(const Message& reply) {
  if (reply.kind == Message::Kind::kResult) return std::string(reply.body.text());
  const Refusal refusal(reply.body);
  const char* state = reply.body["data"]["job_kept"].is_true() ? "unknown" : "refused";
  return outcome_without_job(state, refusal.reason(), refusal.what());
}

std::string detail::refused_outcome(std::string_view reason, std::string_view message) {
  return outcome_without_job("refused", reason, message);
}

std::string detail::unknown_outcome(std::string_view kind, std::string_view message) {
  return outcome_without_job("unknown", kind, message);
}

}  // namespace jobmill::client
