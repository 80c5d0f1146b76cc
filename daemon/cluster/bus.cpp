#include "cluster/bus.hpp"

#include <random>

#include "io/log.hpp"

namespace jobmill::cluster {
namespace {

constexpr Duration kTimeToAnswer = std::chrono::seconds(4);
constexpr Duration kRefusalShownFor = std::chrono::seconds(15);

}  // namespace

void log_dropped_message(const std::exception& cause) {
  static log::Throttle throttle;
  throttle.write(log::Level::kWarning,
                 fmt::format("dropped a message from the cluster: {}", cause.what()));
}

Bus::Bus(io::Loop& loop, Duration ack_wait)
    : loop_(loop), expiry_(loop, [this] { expire(Clock::now()); }), presence_(ack_wait) {
  std::random_device random;
  inbox_prefix_ = fmt::format("_INBOX.{:08x}{:08x}.", random(), random());
  subscribe(inbox_prefix_ + "answers.*", [this](const Message& message) { on_answer(message); });
}

std::string Bus::new_inbox() { return inbox_prefix_ + std::to_string(++inboxes_); }

void Bus::subscribe(std::string subject, OnMessage handler) {
  subjects_.push_back(std::move(subject));
  handlers_.push_back(std::move(handler));
}

void Bus::open(const OpenTransport& open, const settings::Cluster& settings,
               io::Handler on_connected) {
  Transport::Handlers handlers;
  handlers.on_message = [this](std::size_t subscription, Message& message) {
    handlers_[subscription](message);
  };
  handlers.on_connected = [this, on_connected = std::move(on_connected)](std::size_t max_payload) {
    log::info("connected to NATS");
    connected_ = true;
    error_.clear();
    max_payload_ = max_payload;
    on_connected();
  };
  handlers.on_disconnected = [this](const std::string& cause) {
    if (error_ != cause) log::warn("{}; cluster jobs wait", cause);
    error_ = cause;
    connected_ = false;
    presence_.note_disconnection();
    expire(Clock::now() + kTimeToAnswer);
  };
  handlers.on_refusal = [this](const std::string& cause) { note_refusal(cause); };
  transport_ = open(loop_, settings, subjects_, std::move(handlers));
}

void Bus::request(Message message, OnAnswer done) {
  const Instant deadline = Clock::now() + kTimeToAnswer;
  requests_.emplace_hint(requests_.end(), ++last_request_, Request{std::move(done), deadline});
  message.reply_to = fmt::format("{}answers.{}", inbox_prefix_, last_request_);
  publish(std::move(message));
  expiry_.fire_by(deadline);
}

void Bus::note_refusal(const std::string& cause) {
  refusal_ = "NATS refuses: " + cause;
  refusal_until_ = Clock::now() + kRefusalShownFor;
  refusals_.write(log::Level::kError, refusal_);
}

void Bus::flush() {
  if (!outgoing_.empty()) transport_->send(std::exchange(outgoing_, {}));
}

void Bus::on_answer(const Message& message) {
  const char* number = message.subject.c_str() + message.subject.rfind('.') + 1;
  const auto request = requests_.extract(std::strtoull(number, nullptr, 10));
  if (!request) return;
  Answer answer;
  try {
    answer.body = json_.read(message.data);
  } catch (const Error&) {
    answer.error = "JetStream does not answer; is it enabled, and does it have a leader?";
  }
  if (const protocol::JsonValue error = answer.body["error"]; error.present()) {
    answer.code = error["err_code"].number_or_zero<int>();
    answer.error = "JetStream: " + error["description"].string_or_empty();
  }
  if (answer.error.empty()) presence_.note_answer(Clock::now());
  request.mapped().done(answer);
}

void Bus::expire(Instant until) {
  const std::uint64_t last = last_request_;
  while (!requests_.empty() && requests_.begin()->first <= last &&
         requests_.begin()->second.deadline <= until) {
    requests_.extract(requests_.begin())
        .mapped()
        .done({.error = "JetStream did not answer in time"});
  }
  if (!requests_.empty()) expiry_.fire_by(requests_.begin()->second.deadline);
}

}  // namespace jobmill::cluster
