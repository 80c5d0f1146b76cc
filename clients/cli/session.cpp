#include "cli/session.hpp"

#include <thread>

#include "cli/output.hpp"

namespace jobmill::cli {

void throw_if_refusal(const Message& message) {
  if (message.kind == Message::Kind::kRefusal) throw client::Refusal(message.body);
}

void say_if_waiting(const Message& message) {
  static bool has_said = false;
  if (message.method != "waiting" || has_said) return;
  has_said = true;
  say("waiting: " + message.body["message"].string());
}

Reply Session::call(std::string_view method, const ObjectText& params,
                    const Listener& on_notification) {
  constexpr client::CallId kCall = 1'000'000'000;  // apart from ids that commands pick themselves
  connection_.send(kCall, method, {params.text()});
  while (true) {
    const Message message = receive();
    if (message.call != kCall && message.call != 0) continue;
    throw_if_refusal(message);
    if (message.kind == Message::Kind::kResult) return Reply(message.body);
    if (on_notification) {
      on_notification(message);
    } else {
      say_if_waiting(message);
    }
  }
}

Message Session::receive() {
  constexpr auto kLongestSilence = std::chrono::seconds(10);
  const client::Deadline limit = answers_due_ == client::kNoDeadline
                                     ? client::kNoDeadline
                                     : std::max(answers_due_, Clock::now()) + kLongestSilence;
  while (true) {
    if (const auto message = connection_.next()) return *message;
    if (Clock::now() >= limit) throw client::ConnectionError("the daemon does not answer");
    flush();
    connection_.exchange(limit);
  }
}

void Session::ride_out_restarts(const std::function<void()>& action, client::Deadline deadline) {
  for (bool told = false;; told = true) {
    try {
      return action();
    } catch (const client::Refusal& refusal) {
      if (refusal.reason() != "shutting_down" || Clock::now() >= deadline) throw;
    } catch (const client::ConnectionError&) {
      if (Clock::now() >= deadline) throw;
    }
    if (!told) say("the daemon has stopped; waiting for it to come back");
    flush();
    reconnect(deadline);
  }
}

void Session::reconnect(client::Deadline deadline) {
  constexpr auto kPause = std::chrono::milliseconds(100);
  constexpr auto kLongestRestart = std::chrono::minutes(5);
  deadline = std::min(deadline, Clock::now() + kLongestRestart);
  while (true) {
    std::this_thread::sleep_for(kPause);
    try {
      connection_ = client::Connection(connection_.socket_path());
      return;
    } catch (const client::ConnectionError&) {
      if (Clock::now() >= deadline) throw;
    }
  }
}

int show_reply(const CommandLine& line, const Reply& reply,
               const std::function<void(JsonView)>& show) {
  if (line.json()) {
    print_json_line(reply.json().text());
  } else {
    show(reply.json());
  }
  return kSuccess;
}

}  // namespace jobmill::cli
