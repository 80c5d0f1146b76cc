#include "cli/foreground.hpp"

#include <array>

#include "cli/interrupt.hpp"
#include "cli/job_display.hpp"
#include "cli/line_reader.hpp"

namespace jobmill::cli {
namespace {

enum ForegroundCall : client::CallId { kRunCall = 1, kCancelCall, kInputCall };

// Sends stdin to the job a piece at a time, each once the job has taken the last.
class StdinForwarder {
 public:
  StdinForwarder(client::Connection& connection, const ObjectText& job, bool enabled)
      : connection_(connection), job_(job), wants_more_(enabled) {}

  pollfd event() const { return {wants_more_ ? STDIN_FILENO : -1, POLLIN, 0}; }
  client::Deadline deadline() const { return resend_at_; }

  void advance(bool readable) {
    if (readable) {
      piece_.clear();
      ended_ = !read_more(STDIN_FILENO, piece_);
      wants_more_ = false;
    } else if (Clock::now() < resend_at_) {
      return;
    }
    resend_at_ = client::kNoDeadline;
    ObjectText params = job_;
    params.bytes("data", piece_.view()).json("eof", ended_ ? "true" : "false");
    connection_.send(kInputCall, "input", {params.text()});
  }

  void take_reply(const Message& message) {
    if (message.kind == Message::Kind::kResult) {
      wants_more_ = !ended_;
      return;
    }
    if (client::Refusal(message.body).reason() != "unknown_job") throw_if_refusal(message);
    // Either the outcome is on its way, or the job still waits for room in the queue.
    resend_at_ = Clock::now() + std::chrono::milliseconds(50);
  }

 private:
  client::Connection& connection_;
  const ObjectText& job_;
  ByteBuffer piece_;
  bool wants_more_;
  bool ended_ = false;
  client::Deadline resend_at_ = client::kNoDeadline;
};

ForegroundEnd await_outcome(client::Connection& connection, const ForegroundJob& job) {
  const ObjectText named = ObjectText().json("request_id", job.params["request_id"].text());
  StdinForwarder input(connection, named, job.forward_stdin);
  std::array<pollfd, 2> events{interrupt_event()};
  bool has_gap = false;
  bool had_output = false;
  while (true) {
    flush();
    events[1] = input.event();
    connection.exchange(input.deadline(), events);
    if (events[0].fd >= 0 && interrupted()) {
      events[0].fd = -1;
      connection.send(kCancelCall, "cancel", {named.text()});
    }
    input.advance(events[1].revents != 0);
    while (const auto message = connection.next()) {
      if (message->kind == Message::Kind::kNotification) {
        show_notification(*message, job.format);
        had_output = had_output || message->method == "output";
        has_gap = has_gap || message->body["truncated"].is_true();
      } else if (message->call == kInputCall) {
        input.take_reply(*message);
      } else if (message->call != kCancelCall) {
        die_if_interrupted();
        const bool is_refusal = message->kind == Message::Kind::kRefusal;
        if (is_refusal && message->body["data"]["job_kept"].is_true()) {
          throw client::ConnectionError("the daemon stopped before the job had ended");
        }
        throw_if_refusal(*message);
        if (has_gap && job.format != Format::kJson && succeeded(message->body)) {
          throw std::runtime_error("the job succeeded, but part of its output is missing");
        }
        return {Reply(message->body), had_output};
      } else if (message->kind == Message::Kind::kRefusal) {
        die_if_interrupted();  // the job was not admitted yet, or was someone else's to start
      }
    }
  }
}

}  // namespace

ForegroundEnd run_in_foreground(Session& session, ForegroundJob job) {
  if (!job.params["request_id"]) job.params.bytes("request_id", client::RequestIds().next());
  catch_interrupts();
  session.connection().send(kRunCall, "run", {job.params.text()});
  try {
    return await_outcome(session.connection(), job);
  } catch (const client::ConnectionError&) {
    show_status("");
    if (job.params["durable"]) {
      say("if the job was stored, it goes on: jobmill wait " + job.params["request_id"].string());
    }
    throw;
  }
}

int submit_and_print(Session& session, const ObjectText& params, bool json) {
  const Reply reply = session.call("submit", params);
  print_json_line(json ? std::string(reply.json().text()) : reply["request_id"].string());
  show_ignored(reply.json());
  if (const std::string state = reply["state"].string();
      state == "failed" || state == "cancelled") {
    say("its state is already " + state + "; 'jobmill get' says why");
  }
  return kSuccess;
}

}  // namespace jobmill::cli
