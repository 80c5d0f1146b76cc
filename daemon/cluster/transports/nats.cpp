#include <fmt/core.h>
#include <nats/nats.h>

#include <array>
#include <charconv>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "cluster/transport.hpp"

namespace jobmill::cluster {
namespace {

constexpr int kReconnectMilliseconds = 250;
constexpr int kPingMilliseconds = 2000;
constexpr int kWriteMilliseconds = 5000;

template <typename Type>
using Owned = std::unique_ptr<Type, void (*)(Type*)>;

std::string last_nats_error(natsStatus status) {
  const char* detail = nats_GetLastError(nullptr);
  std::string_view text = detail != nullptr ? detail : natsStatus_GetText(status);
  if (text.starts_with('(') && text.contains("): ")) {
    text.remove_prefix(text.find("): ") + 3);  // the library's own file and line
  }
  return std::string(text);
}

// Older versions only lend their own buffer, which the next error may be overwriting.
template <typename Connection>
[[gnu::no_sanitize("thread")]] std::string last_error_of(Connection* connection) {
  std::array<char, 256> text{};
  if constexpr (requires { natsConnection_ReadLastError(connection, text.data(), text.size()); }) {
    natsConnection_ReadLastError(connection, text.data(), text.size());
  } else {
    const char* lent = "";
    natsConnection_GetLastError(connection, &lent);
    for (std::size_t at = 0; at + 1 < text.size() && lent[at] != '\0'; ++at) text[at] = lent[at];
  }
  return text.data();
}

std::string header_of(natsMsg* message, const char* name) {
  const char* value = nullptr;
  return natsMsgHeader_Get(message, name, &value) == NATS_OK ? value : "";
}

std::string readable(const std::string& file) {
  auto content = read_file(file);
  if (!content) throw_errno("cluster: cannot read " + file);
  return *content;
}

Owned<natsOptions> make_options(const settings::Cluster& settings) {
  const auto check = [](natsStatus status) {
    if (status != NATS_OK) throw std::runtime_error("cluster: " + last_nats_error(status));
  };
  natsOptions* made = nullptr;
  check(natsOptions_Create(&made));
  Owned<natsOptions> options(made, natsOptions_Destroy);
  std::vector<std::string> urls;
  for (const std::string_view url : split(settings.url, ',')) urls.emplace_back(trimmed(url));
  std::vector<const char*> pointers;
  pointers.reserve(urls.size());
  for (const std::string& url : urls) pointers.push_back(url.c_str());
  check(natsOptions_SetServers(made, pointers.data(), static_cast<int>(pointers.size())));
  check(natsOptions_SetName(made, "jobmilld"));
  check(natsOptions_SetMaxReconnect(made, -1));
  check(natsOptions_SetReconnectWait(made, kReconnectMilliseconds));
  check(natsOptions_SetPingInterval(made, kPingMilliseconds));
  check(natsOptions_SetWriteDeadline(made, kWriteMilliseconds));
  if (!settings.credentials_file.empty()) {
    readable(settings.credentials_file);
    check(
        natsOptions_SetUserCredentialsFromFiles(made, settings.credentials_file.c_str(), nullptr));
  }
  if (!settings.token_file.empty()) {
    const std::string token(trimmed(without_byte_order_mark(readable(settings.token_file))));
    check(natsOptions_SetToken(made, token.c_str()));
  }
  if (!settings.ca_file.empty()) {
    check(natsOptions_LoadCATrustedCertificates(made, settings.ca_file.c_str()));
  }
  if (!settings.cert_file.empty()) {
    check(natsOptions_LoadCertificatesChain(made, settings.cert_file.c_str(),
                                            settings.key_file.c_str()));
  }
  if (!settings.ca_file.empty() || !settings.cert_file.empty() ||
      settings.url.starts_with("tls:")) {
    check(natsOptions_SetSecure(made, true));
  }
  return options;
}

class NatsTransport final : public Transport {
 public:
  NatsTransport(io::Loop& loop, const settings::Cluster& settings,
                std::vector<std::string> subjects, Handlers handlers)
      : loop_(loop), handlers_(std::move(handlers)), options_(make_options(settings)) {
    for (std::string& subject : subjects) {
      routes_.push_back({this, routes_.size(), std::move(subject)});
    }
    natsOptions_SetDisconnectedCB(options_.get(), on_disconnected, this);
    natsOptions_SetReconnectedCB(options_.get(), on_connected, this);
    natsOptions_SetErrorHandler(options_.get(), on_error, this);
    thread_ = std::thread(&NatsTransport::serve, this);
  }

  ~NatsTransport() override {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    woken_.notify_one();
    thread_.join();
    options_.reset();
    nats_CloseAndWait(kWriteMilliseconds);  // no callback comes after this
  }

  void send(std::vector<Message> messages) override {
    {
      const std::scoped_lock lock(mutex_);
      std::ranges::move(messages, std::back_inserter(outgoing_));
    }
    woken_.notify_one();
  }

 private:
  struct Route {
    NatsTransport* transport;
    std::size_t number;
    std::string subject;
  };

  static void on_connected(natsConnection* connection, void* closure) {
    auto& self = *static_cast<NatsTransport*>(closure);
    self.loop_.post([&self, bytes = natsConnection_GetMaxPayload(connection)] {
      self.handlers_.on_connected(bytes);
    });
  }

  static void on_disconnected(natsConnection* /*connection*/, void* closure) {
    static_cast<NatsTransport*>(closure)->report("the connection to NATS was lost");
  }

  static void on_error(natsConnection* connection, natsSubscription*, natsStatus status,
                       void* closure) {
    const std::string detail = last_error_of(connection);
    static_cast<NatsTransport*>(closure)->report_refusal(detail.empty() ? natsStatus_GetText(status)
                                                                        : detail);
  }

  static void on_message(natsConnection*, natsSubscription*, natsMsg* received, void* closure) {
    const Owned<natsMsg> owned(received, natsMsg_Destroy);
    const Route& route = *static_cast<Route*>(closure);
    const char* reply_to = natsMsg_GetReply(received);
    const char* data = natsMsg_GetData(received);
    Message message{natsMsg_GetSubject(received),
                    {data, data + natsMsg_GetDataLength(received)},
                    reply_to != nullptr ? reply_to : ""};
    if (message.data.empty()) {
      const std::string status = header_of(received, "Status");
      std::from_chars(status.data(), status.data() + status.size(), message.status);
      message.data = header_of(received, "Description");
    }
    NatsTransport& self = *route.transport;
    const std::scoped_lock lock(self.mutex_);
    self.incoming_.emplace_back(route.number, std::move(message));
    if (self.incoming_.size() == 1) self.loop_.post([&self] { self.deliver(); });
  }

  void deliver() {
    std::unique_lock lock(mutex_);
    auto messages = std::exchange(incoming_, {});
    lock.unlock();
    for (auto& [subscription, message] : messages) handlers_.on_message(subscription, message);
  }

  void report(std::string cause) {
    loop_.post([this, cause = std::move(cause)] { handlers_.on_disconnected(cause); });
  }

  void report_refusal(std::string cause) {
    loop_.post([this, cause = std::move(cause)] { handlers_.on_refusal(cause); });
  }

  // libnats reconnects by itself, but not before its first success or after a refusal.
  void connect() {
    subscriptions_.clear();
    natsConnection* made = nullptr;
    const natsStatus status = natsConnection_Connect(&made, options_.get());
    connection_.reset(made);
    if (status != NATS_OK) {
      report("cannot connect to NATS: " + last_nats_error(status));
      return;
    }
    for (Route& route : routes_) {
      natsSubscription* subscription = nullptr;
      const natsStatus subscribed =
          natsConnection_Subscribe(&subscription, made, route.subject.c_str(), on_message, &route);
      if (subscribed != NATS_OK) {
        report("cannot subscribe to " + route.subject + ": " + last_nats_error(subscribed));
        connection_.reset();
        return;
      }
      natsSubscription_SetPendingLimits(subscription, -1, -1);  // only what was asked for comes
      subscriptions_.emplace_back(subscription, natsSubscription_Destroy);
    }
    on_connected(made, this);
  }

  void publish(const Message& message) {
    natsMsg* made = nullptr;
    natsMsg_Create(&made, message.subject.c_str(),
                   message.reply_to.empty() ? nullptr : message.reply_to.c_str(),
                   message.data.data(), static_cast<int>(message.data.size()));
    const Owned<natsMsg> owned(made, natsMsg_Destroy);
    if (!message.header_name.empty()) {
      natsMsgHeader_Set(made, message.header_name.c_str(), message.header_value.c_str());
    }
    const natsStatus status = natsConnection_PublishMsg(connection_.get(), made);
    if (status != NATS_OK && is_connected()) {
      report_refusal("cannot publish to " + message.subject + ": " + last_nats_error(status));
    }
  }

  bool is_connected() const {
    return connection_ && natsConnection_Status(connection_.get()) == NATS_CONN_STATUS_CONNECTED;
  }

  // A message that is still on its way to us when the library closes would never be freed.
  void drain() const {
    for (const auto& subscription : subscriptions_) {
      natsSubscription_DrainTimeout(subscription.get(), kPingMilliseconds);
    }
    for (const auto& subscription : subscriptions_) {
      natsSubscription_WaitForDrainCompletion(subscription.get(), kPingMilliseconds);
    }
  }

  void serve() {
    for (bool stopping = false; !stopping;) {
      if (!connection_ || natsConnection_IsClosed(connection_.get())) connect();
      std::unique_lock lock(mutex_);
      woken_.wait_for(lock, std::chrono::seconds(1),
                      [this] { return stopping_ || !outgoing_.empty(); });
      const auto messages = std::exchange(outgoing_, {});
      stopping = stopping_;
      lock.unlock();
      if (!is_connected()) continue;
      for (const Message& message : messages) publish(message);
      // Left alone, the library would gather for another millisecond.
      if (!messages.empty()) natsConnection_FlushTimeout(connection_.get(), kPingMilliseconds);
    }
    if (is_connected()) drain();
    subscriptions_.clear();
    connection_.reset();
  }

  io::Loop& loop_;
  const Handlers handlers_;
  Owned<natsOptions> options_;
  std::deque<Route> routes_;

  // The sending thread's.
  Owned<natsConnection> connection_{nullptr, natsConnection_Destroy};
  std::vector<Owned<natsSubscription>> subscriptions_;

  std::mutex mutex_;  // guards the next three
  std::vector<Message> outgoing_;
  std::vector<std::pair<std::size_t, Message>> incoming_;
  bool stopping_ = false;
  std::condition_variable woken_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Transport> open_transport(io::Loop& loop, const settings::Cluster& settings,
                                          std::vector<std::string> subjects,
                                          Transport::Handlers handlers) {
  return std::make_unique<NatsTransport>(loop, settings, std::move(subjects), std::move(handlers));
}

}  // namespace jobmill::cluster
