#include "api/job_caller.hpp"

#include "api/dispatch.hpp"
#include "api/methods.hpp"
#include "base/json_object.hpp"

namespace jobmill::api {
namespace {

// In the order of abi::Question.
constexpr auto kMethodsOfQuestions = std::to_array<std::string_view>(
    {"job.spawn", "job.gather", "job.outcomes", "job.checkpoint", "job.last_checkpoint"});

engine::UserId owner_of(Service& service, engine::RunId id) {
  const std::optional<engine::Run> run = service.engine.find(id);
  return run ? run->job().user() : 0;
}

}  // namespace

JobCaller::JobCaller(Service& service, engine::RunId run, OnAnswer on_answer)
    : Caller(service, Identity(owner_of(service, run)), *this), on_answer_(std::move(on_answer)) {
  speak_for(run, identity());
}

void JobCaller::ask(abi::Question question, std::string_view params) {
  const auto number = static_cast<std::size_t>(question);
  try {
    if (question == abi::Question::kToken) {
      if (!token_) token_.emplace(service().tokens, *run());
      on_answer_(abi::Reply::kDone, token_->json());
    } else if (number < kMethodsOfQuestions.size()) {
      const std::string one_line = protocol::on_one_line(params);
      call_method(*this, {"1"}, kMethodsOfQuestions.at(number), service().json.read(one_line));
    } else {
      throw Error("the plugin was built for a later release, and asks what this one cannot answer");
    }
  } catch (const Error& refusal) {
    on_answer_(abi::Reply::kRefused, refusal.what());
  }
}

void JobCaller::spawn_unanswered(std::string_view params) {
  if (!params.contains('\n')) {
    api::spawn_unanswered(*this, params);
  } else {
    api::spawn_unanswered(*this, protocol::on_one_line(params));
  }
}

void JobCaller::send_reply(const engine::CallTag& call, const WriteReply& write,
                           std::size_t /*bytes*/) {
  ByteBuffer text;
  write(text, call.id);
  protocol::JsonReader reader(protocol::kDeepestRecord);
  const protocol::JsonValue reply = reader.read_padded(text.view());
  const protocol::JsonValue result = reply["result"];
  if (!result.present()) {
    on_answer_(abi::Reply::kRefused, reply["error"]["message"].string());
  } else {
    on_answer_(result["run_ends"].present() ? abi::Reply::kRunEnds : abi::Reply::kDone,
               result.raw());
  }
}

}  // namespace jobmill::api
