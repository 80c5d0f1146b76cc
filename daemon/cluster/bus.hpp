// Requests and subscriptions over the transport, on the main thread. JetStream is used through
// its JSON API this way, because libnats's own JetStream calls block.
#pragma once

#include "cluster/presence.hpp"
#include "cluster/transport.hpp"
#include "io/log.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::cluster {

// What JetStream answered. It lasts only through the call that is given it.
struct Answer {
  protocol::JsonValue body;
  int code = 0;       // JetStream's err_code
  std::string error;  // empty on success
};

// A message nests deeper than the arguments and values in it.
inline constexpr int kMessageDepth = 2 * kMaxDepth;

void log_dropped_message(const std::exception& cause);

class Bus {
 public:
  using OnAnswer = std::function<void(const Answer&)>;
  using OnMessage = std::function<void(Message&)>;

  Bus(io::Loop& loop, Duration ack_wait);

  // A subject that only this connection uses.
  std::string new_inbox();

  // Before open().
  void subscribe(std::string subject, OnMessage handler);
  void open(const OpenTransport& open, const settings::Cluster& settings, io::Handler on_connected);

  void publish(Message message) { outgoing_.push_back(std::move(message)); }

  // `done` is called exactly once, later: with an error if no answer comes in time.
  void request(Message message, OnAnswer done);

  // Ends a round of events.
  void flush();

  // Logs that NATS has refused something, and keeps it as refusal() for a while.
  void note_refusal(const std::string& cause);
  std::string refusal() const { return Clock::now() < refusal_until_ ? refusal_ : ""; }

  const Presence& presence() const { return presence_; }
  bool connected() const { return connected_; }
  const std::string& error() const { return error_; }
  std::size_t max_payload() const { return max_payload_; }

  // What is left of a message for a job's arguments, or for its value and output.
  std::size_t max_content() const { return max_payload_ - std::min(max_payload_, kEnvelopeBytes); }

 private:
  static constexpr std::size_t kEnvelopeBytes = 16 * kKiB;

  struct Request {
    OnAnswer done;
    Instant deadline;
  };

  void on_answer(const Message& message);
  void expire(Instant until);

  io::Loop& loop_;
  std::string inbox_prefix_;
  int inboxes_ = 0;
  std::vector<std::string> subjects_;
  std::vector<OnMessage> handlers_;
  std::vector<Message> outgoing_;
  std::map<std::uint64_t, Request> requests_;  // in order of deadline too
  std::uint64_t last_request_ = 0;
  io::Timer expiry_;
  protocol::JsonReader json_;
  Presence presence_;
  std::string refusal_;
  Instant refusal_until_;
  log::Throttle refusals_{10, 0.1};
  bool connected_ = false;
  std::string error_ = "not connected yet";
  std::size_t max_payload_ = kMiB;  // the server's default, until it has told its own
  std::unique_ptr<Transport> transport_;
};

}  // namespace jobmill::cluster
