// A command's connection, for calls that it makes one after another.
#pragma once

#include <functional>
#include <jobmill/connection.hpp>

#include "cli/command_line.hpp"
#include "cli/object_text.hpp"

namespace jobmill::cli {

using client::Message;

// A result that owns its text.
class Reply {
 public:
  explicit Reply(JsonView result) : text_(result.text()) {}

  JsonView json() const { return JsonView(text_); }
  JsonView operator[](std::string_view key) const { return json()[key]; }

 private:
  std::string text_;
};

// Throws the refusal in a message, if it is one.
void throw_if_refusal(const Message& message);
// Says why a call waits for room, but only the first time.
void say_if_waiting(const Message& message);

class Session {
 public:
  using Listener = std::function<void(const Message&)>;

  explicit Session(const CommandLine& line) : connection_(line.socket()) {}
  explicit Session(client::Connection connection) : connection_(std::move(connection)) {}

  client::Connection& connection() { return connection_; }

  // A daemon that is silent for long after this counts as unreachable.
  void expect_answers_by(client::Deadline deadline) { answers_due_ = deadline; }

  // Throws Refusal and ConnectionError.
  Reply call(std::string_view method, const ObjectText& params = {},
             const Listener& on_notification = {});

  // Flushes the output before it waits.
  Message receive();

  // Repeats `action` on a new connection whenever the daemon goes, if it is back by the deadline
  // and within a few minutes.
  void ride_out_restarts(const std::function<void()>& action,
                         client::Deadline deadline = client::kNoDeadline);

 private:
  void reconnect(client::Deadline deadline);

  client::Connection connection_;
  client::Deadline answers_due_ = client::kNoDeadline;
};

// Prints a reply as JSON if that was asked for, or else through `show`.
int show_reply(const CommandLine& line, const Reply& reply,
               const std::function<void(JsonView)>& show);

}  // namespace jobmill::cli
