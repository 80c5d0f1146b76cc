// Makes calls for one run of a job whose questions come through its executor, and not the socket.
#pragma once

#include <jobmill/abi.hpp>

#include "api/caller.hpp"

namespace jobmill::api {

// It makes no job that it would hear of.
class NoClient : public engine::Client {
  void on_parked(engine::JobView /*job*/, const Error& /*lack_of_room*/) override {}
  void on_refused(engine::JobView /*job*/, const Error& /*error*/) override {}
  void on_detached(engine::JobView /*job*/) override {}
  void on_outcome(engine::JobView /*job*/, const engine::Outcome& /*outcome*/) override {}
  void on_output(engine::JobView /*job*/, std::uint64_t /*seq*/,
                 std::string_view /*data*/) override {}
  void on_progress(engine::JobView /*job*/, const engine::Progress& /*progress*/) override {}
};

class JobCaller final : private NoClient, private Caller {
 public:
  // Gets the result as JSON, or a refusal's message.
  using OnAnswer = std::function<void(abi::Reply reply, std::string_view text)>;

  JobCaller(Service& service, engine::RunId run, OnAnswer on_answer);

  // It is answered exactly once, now or later, unless the JobCaller goes first.
  void ask(abi::Question question, std::string_view params);
  void spawn_unanswered(std::string_view params);

 private:
  void send_reply(const engine::CallTag& call, const WriteReply& write, std::size_t bytes) override;
  void send_notification(const Write& /*write*/) override {}
  bool is_backed_up() const override { return false; }
  void on_wait_over() override {}

  const OnAnswer on_answer_;
  std::optional<Tokens::Token> token_;
};

}  // namespace jobmill::api
