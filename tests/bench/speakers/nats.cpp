// Core NATS, which only passes messages on. With `stream=1`, jobs go through a JetStream work queue
// on disk instead, from which the worker pulls `depth` at a time and acknowledges each.
#include "speaker.hpp"

namespace bench {
namespace {

class NatsSpeaker final : public Speaker {
 public:
  NatsSpeaker(Role role, const Options& options, Ledger& book)
      : Speaker(book),
        role_(role),
        uses_stream_(options.count("stream") > 0),
        depth_(options.count("depth", 250)) {
    say("CONNECT {\"verbose\":false}\r\n");
    if (role == Role::kClient) {
      say("SUB results 1\r\nSUB stored 2\r\nPING\r\n");
    } else if (uses_stream_) {
      say("SUB pulled 1\r\nSUB api 2\r\n");
      publish("$JS.API.STREAM.CREATE.BARE api",
              R"({"name":"BARE","subjects":["jobs"],"retention":"workqueue","storage":"file"})");
    } else {
      say("SUB jobs 1\r\nPING\r\n");
    }
  }

  bool is_ready() const override { return is_ready_; }

  void request(std::size_t number) override {
    publish(uses_stream_ ? "jobs stored" : "jobs", ledger.payload(number));
  }

  std::size_t hear(std::string_view bytes) override {
    const auto [line, body, length] = read_text_message(bytes, "MSG ");
    if (line.starts_with("MSG jobs ")) {
      publish("results", body);
      if (uses_stream_) acknowledge(line);
    } else if (line.starts_with("MSG results ")) {
      finish(body);
    } else if (line == "PING") {
      say("PONG\r\n");
    } else {
      require(!line.starts_with("-ERR") && body.find("\"error\"") == kNowhere,
              "NATS refused:", bytes);
      if (line.starts_with("MSG api ")) continue_setup();
      is_ready_ |= line == "PONG";
    }
    return length;
  }

  void end_round() override {
    if (role_ == Role::kClient || !uses_stream_ || !is_ready_) return;
    for (; pulled_ <= depth_; pulled_ += depth_) {
      publish("$JS.API.CONSUMER.MSG.NEXT.BARE.workers pulled", std::to_string(depth_));
    }
  }

 private:
  void publish(std::string_view subject_and_reply, std::string_view body) {
    say("PUB ", subject_and_reply, " ", body.size(), "\r\n", body, "\r\n");
  }

  void continue_setup() {
    is_ready_ = std::exchange(has_stream_, true);
    if (is_ready_) return;
    publish("$JS.API.CONSUMER.DURABLE.CREATE.BARE.workers api",
            R"({"stream_name":"BARE","config":{"durable_name":"workers",)"
            R"("ack_policy":"explicit","max_ack_pending":100000}})");
  }

  void acknowledge(std::string_view line) {
    const std::string_view rest = line.substr(line.find("$JS.ACK"));
    publish(rest.substr(0, rest.find(' ')), "");
    --pulled_;
  }

  Role role_;
  bool uses_stream_;
  std::size_t depth_;
  std::size_t pulled_ = 0;
  bool has_stream_ = false;
  bool is_ready_ = false;
};

}  // namespace

std::unique_ptr<Speaker> speak_nats(Role role, const Options& options, Ledger& ledger) {
  return std::make_unique<NatsSpeaker>(role, options, ledger);
}

}  // namespace bench
