#include <unistd.h>

#include <jobmill/client.hpp>
#include <list>
#include <unordered_map>

#include "base/clock.hpp"
#include "base/units.hpp"

namespace jobmill::client {
namespace {

constexpr std::size_t kBatchBytes = 32 * kKiB;
constexpr std::size_t kMostUnsentBytes = kMiB;

Deadline deadline_after(Client::Timeout timeout) {
  return timeout >= kLongestDuration ? kNoDeadline : Clock::now() + timeout;
}

}  // namespace

class Client::State {
 public:
  explicit State(const std::string& socket_path) : connection_(socket_path) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    try {
      if (::getpid() == owner_) await_submits();  // a forked child would take its parent's replies
    } catch (const std::exception&) {
      return;  // there is nobody left to tell
    }
  }

  std::string start(std::string_view method, const Job& job, Callbacks&& callbacks) {
    if (!lost_.empty()) throw ConnectionError(lost_);
    const std::string& request_id = job.request_id.empty() ? ids_.next() : job.request_id;
    detail::send_job(connection_, ++last_call_, method, job, request_id, params_);
    write_if_due();
    return track(last_call_, {.request_id = request_id, .is_submit = method == "submit"},
                 std::move(callbacks));
  }

  std::string follow(const std::string& request_id, Callbacks&& callbacks) {
    const CallId call = send("wait", {R"({"request_id":)", json_string(request_id), "}"});
    return track(call, {.request_id = request_id}, std::move(callbacks));
  }

  std::optional<Result> collect_any(Timeout timeout) {
    advance(timeout, [&] { return !finished_.empty() || in_flight_.empty(); });
    return finished_.empty() ? std::nullopt : std::optional(take(finished_.begin()));
  }

  std::optional<Result> collect_one(const std::string& request_id, Timeout timeout) {
    const auto find = [&] {
      const auto found = by_request_.find(request_id);
      return found == by_request_.end() ? std::nullopt : std::optional(found->second);
    };
    advance(timeout, [&] { return !find() || (*find())->result; });
    const auto entry = find();
    return entry && (*entry)->result ? std::optional(take(*entry)) : std::nullopt;
  }

  nlohmann::json call(const std::string& method, const nlohmann::json& params) {
    const CallId call = send(method, {params.is_null() ? "{}" : dump_exact(params)});
    // Shared, because a callback's exception can end this function before the reply comes.
    const auto reply = std::make_shared<Reply>();
    awaited_.emplace(call, reply);
    advance(kForever, [&] { return !reply->text.empty(); });
    if (reply->text.empty()) throw ConnectionError(lost_);
    if (reply->refused) throw Refusal(JsonView(reply->text));
    return JsonView(reply->text).parse();
  }

  // Reads too, and keeps what it reads for later, so the daemon can always go on.
  void write_down_to(std::size_t unsent_bytes) {
    exchange(kAtOnce);
    while (lost_.empty() && connection_.unsent_bytes() > unsent_bytes) exchange(kNoDeadline);
    write_at_ = connection_.unsent_bytes() + kBatchBytes;
  }

  std::size_t in_flight() const { return in_flight_.size(); }
  const Connection& connection() const { return connection_; }

 private:
  struct Entry {
    std::string request_id;
    std::shared_ptr<const Callbacks> callbacks;  // shared with a callback that is running
    std::optional<Result> result;
    bool is_submit = false;
  };
  using Entries = std::list<Entry>;

  struct Reply {
    std::string text;
    bool refused = false;
  };

  CallId send(std::string_view method, std::initializer_list<std::string_view> params) {
    if (!lost_.empty()) throw ConnectionError(lost_);
    connection_.send(++last_call_, method, params);
    write_if_due();
    return last_call_;
  }

  void write_if_due() {
    if (connection_.unsent_bytes() >= write_at_) write_down_to(kMostUnsentBytes);
  }

  // To have written them is not enough: the daemon drops calls that wait for room when their
  // connection closes.
  void await_submits() {
    constexpr auto kPatience = std::chrono::seconds(30);
    std::erase_if(by_call_, [](const auto& call) { return !call.second->is_submit; });
    Deadline deadline = Clock::now() + kPatience;
    while (!by_call_.empty() && lost_.empty() && Clock::now() < deadline) {
      const std::optional<Message> message = connection_.next();
      if (!message) {
        exchange(deadline);
      } else if (message->kind != Message::Kind::kNotification &&
                 by_call_.erase(message->call) > 0) {
        deadline = Clock::now() + kPatience;
      }
    }
  }

  std::string track(CallId call, Entry&& made, Callbacks&& callbacks) {
    const auto entry = in_flight_.insert(in_flight_.end(), std::move(made));
    if (callbacks.on_result || callbacks.on_error || callbacks.on_output || callbacks.on_progress) {
      entry->callbacks = std::make_shared<const Callbacks>(std::move(callbacks));
    }
    by_call_.emplace(call, entry);
    by_request_.emplace(entry->request_id, entry);
    return entry->request_id;
  }

  Result take(Entries::iterator entry) {
    auto named = by_request_.equal_range(entry->request_id).first;
    while (named->second != entry) ++named;
    by_request_.erase(named);
    Result result = std::move(*entry->result);
    finished_.erase(entry);
    return result;
  }

  void exchange(Deadline deadline) {
    try {
      connection_.exchange(deadline);
      write_at_ = std::min(write_at_, connection_.unsent_bytes() + kBatchBytes);
    } catch (const ConnectionError& error) {
      lost_ = error.what();
    }
  }

  // Handles one message at a time, so whatever a callback throws, the rest are still to be had.
  template <typename Done>
  void advance(Timeout timeout, const Done& done) {
    std::optional<Deadline> deadline;
    while (!done()) {
      if (const auto message = connection_.next()) {
        handle(*message);
      } else if (!lost_.empty()) {
        if (by_call_.empty()) return;
        finish(by_call_.begin()->first, detail::unknown_outcome("disconnected", lost_));
      } else {
        if (deadline && Clock::now() >= *deadline) return;
        if (!deadline) deadline = deadline_after(timeout);
        exchange(*deadline);
      }
    }
  }

  void handle(const Message& message) {
    const bool refused = message.kind == Message::Kind::kRefusal;
    if (message.kind == Message::Kind::kNotification) {
      notify(message);
    } else if (const auto awaited = awaited_.extract(message.call)) {
      *awaited.mapped() = {std::string(message.body.text()), refused};
    } else if (!refused || message.call != 0) {
      finish(message.call, detail::outcome_in(message));
    } else {
      // Some call will never be answered, and nothing says which.
      lost_ = Refusal(message.body).what();
    }
  }

  void notify(const Message& message) {
    const auto found = by_call_.find(message.call);
    const auto callbacks = found == by_call_.end() ? nullptr : found->second->callbacks;
    if (!callbacks) return;
    if (message.method == "output" && callbacks->on_output) {
      const std::string data(message.body["data"].text());  // the callback may use the connection
      callbacks->on_output(JsonView(data));
    } else if (message.method == "progress" && callbacks->on_progress) {
      callbacks->on_progress(message.body["fraction"].number(), message.body["note"].string());
    }
  }

  void finish(CallId call, std::string outcome) {
    const auto node = by_call_.extract(call);
    if (!node) return;
    const auto entry = node.mapped();
    entry->result.emplace(entry->request_id, std::move(outcome));
    finished_.splice(finished_.end(), in_flight_, entry);
    if (const auto callbacks = entry->callbacks) {
      const auto& callback = entry->result->ok() ? callbacks->on_result : callbacks->on_error;
      if (callback) callback(take(entry));
    }
  }

  Connection connection_;
  const pid_t owner_ = ::getpid();
  std::string lost_;  // why the connection is of no more use
  std::size_t write_at_ = kBatchBytes;
  RequestIds ids_;
  CallId last_call_ = 0;
  std::string params_;
  Entries in_flight_;
  Entries finished_;
  std::unordered_map<CallId, Entries::iterator> by_call_;
  std::unordered_multimap<std::string_view, Entries::iterator> by_request_;
  std::unordered_map<CallId, std::shared_ptr<Reply>> awaited_;
};

Client::Client(const std::string& socket_path) : state_(std::make_unique<State>(socket_path)) {}
Client::Client(Client&& other) noexcept = default;
Client& Client::operator=(Client&& other) noexcept = default;
Client::~Client() = default;

std::string Client::run(const Job& job, Callbacks callbacks) {
  return state_->start("run", job, std::move(callbacks));
}

std::string Client::submit(const Job& job, Callbacks callbacks) {
  return state_->start("submit", job, std::move(callbacks));
}

std::string Client::follow(const std::string& request_id, Callbacks callbacks) {
  return state_->follow(request_id, std::move(callbacks));
}

std::optional<Result> Client::collect(Timeout timeout) { return state_->collect_any(timeout); }

std::optional<Result> Client::collect(const std::string& request_id, Timeout timeout) {
  return state_->collect_one(request_id, timeout);
}

nlohmann::json Client::call(const std::string& method, const nlohmann::json& params) {
  return state_->call(method, params);
}

void Client::flush() { state_->write_down_to(0); }

std::size_t Client::in_flight() const { return state_->in_flight(); }

int Client::descriptor() const { return state_->connection().descriptor(); }

bool Client::wants_to_write() const { return state_->connection().unsent_bytes() > 0; }

}  // namespace jobmill::client
