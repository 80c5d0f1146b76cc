// What is behind an AsyncClient. Include <jobmill/asio.hpp> to use it.
#pragma once

#include <fcntl.h>

#include <atomic>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <functional>
#include <jobmill/job.hpp>
#include <unordered_map>
#include <unordered_set>

namespace jobmill::client {

// They hear what a job sends while it runs, one call at a time, on the client's executor.
struct Listeners {
  std::function<void(JsonView data)> on_output{};
  std::function<void(double fraction, const std::string& note)> on_progress{};
};

namespace detail {

struct Run {
  Job job;
  Listeners listeners;
};
struct Submit {
  Job job;
};
struct Call {
  std::string method;
  nlohmann::json params;
  std::string request_id{};  // if it is about a job
};
using Request = std::variant<Run, Submit, Call>;

// How a call has ended: with its result, or else with an error and the same as an outcome.
struct Ending {
  std::string request_id;
  std::string text;
  std::exception_ptr error;
};

// These give a handler's arguments.
inline std::tuple<Result> as_result(Ending end) {
  return Result(std::move(end.request_id), std::move(end.text));
}

inline std::tuple<std::exception_ptr, nlohmann::json> as_reply(const Ending& end) {
  return {end.error, end.error ? nlohmann::json() : JsonView(end.text).parse()};
}

// All but start() and close() runs on the strand. It waits for the socket only while a call is
// open, so an idle client does not keep io_context::run() from returning.
class AsioSession : public std::enable_shared_from_this<AsioSession> {
 public:
  AsioSession(const boost::asio::any_io_executor& executor, const std::string& socket_path)
      : strand_(executor),
        connection_(std::in_place, socket_path),
        socket_(executor, ::fcntl(connection_->descriptor(), F_DUPFD_CLOEXEC, 0)) {}

  boost::asio::any_io_executor executor() const { return strand_.get_inner_executor(); }

  template <typename Handler, typename Shape>
  void start(Request request, Handler handler, Shape shape) {
    const CallId call = ++last_call_;
    auto slot = boost::asio::get_associated_cancellation_slot(handler);
    if (slot.is_connected()) {
      slot.assign([session = weak_from_this(), call](boost::asio::cancellation_type type) {
        const auto self = session.lock();
        if (!self || !(type & boost::asio::cancellation_type::terminal)) return;
        boost::asio::post(self->strand_, [self, call] { self->cancel(call); });
      });
    }
    std::unique_ptr<Operation> operation =
        std::make_unique<OperationOf<Handler, Shape>>(std::move(handler), shape, executor());
    auto work = [self = shared_from_this(), call, request = std::move(request),
                 operation = std::move(operation)]() mutable {
      self->open_.emplace(call, std::move(operation));
      self->begin(call, request);
    };
    boost::asio::post(strand_, std::move(work));
  }

  void close() {
    is_deaf_ = true;
    boost::asio::post(strand_, [self = shared_from_this()] { self->keep_only_submits(); });
  }

 private:
  using Socket = boost::asio::posix::stream_descriptor;
  static constexpr const char* kDestroyed = "the client was destroyed";

  struct Operation {
    virtual ~Operation() = default;
    virtual void complete(Ending end) = 0;

    std::string request_id;
    std::optional<Listeners> listeners;  // a run has them
  };

  template <typename Handler, typename Shape>
  class OperationOf final : public Operation {
   public:
    OperationOf(Handler handler, Shape shape, const boost::asio::any_io_executor& fallback)
        : work_(boost::asio::get_associated_executor(handler, fallback)),
          handler_(std::move(handler)),
          shape_(shape) {}

    void complete(Ending end) override {
      boost::asio::post(work_.get_executor(),
                        [handler = std::move(handler_), values = shape_(std::move(end))]() mutable {
                          boost::asio::get_associated_cancellation_slot(handler).clear();
                          std::apply(std::move(handler), std::move(values));
                        });
    }

   private:
    using Executor = boost::asio::associated_executor_t<Handler, boost::asio::any_io_executor>;

    boost::asio::executor_work_guard<Executor> work_;
    Handler handler_;
    Shape shape_;
  };

  void begin(CallId call, Request& request) {
    Operation& operation = *open_.at(call);
    try {
      std::visit([&](auto& each) { send(call, each, operation); }, request);
    } catch (const std::invalid_argument& error) {
      end(call, refused_outcome("invalid", error.what()), std::current_exception());
    } catch (const ConnectionError& error) {
      abandon(call, "disconnected", error);
    }
    watch();
  }

  void send(CallId call, Run& run, Operation& operation) {
    operation.listeners = std::move(run.listeners);
    operation.request_id = run.job.request_id.empty() ? ids_.next() : run.job.request_id;
    send_job(connection(), call, "run", run.job, operation.request_id, scratch_);
  }

  void send(CallId call, const Submit& submit, Operation& operation) {
    open_submits_.insert(call);
    operation.request_id = submit.job.request_id.empty() ? ids_.next() : submit.job.request_id;
    send_job(connection(), call, "submit", submit.job, operation.request_id, scratch_);
  }

  void send(CallId call, const Call& other, Operation& operation) {
    operation.request_id = other.request_id;
    connection().send(call, other.method,
                      {other.params.is_null() ? "{}" : dump_exact(other.params)});
  }

  Connection& connection() {
    if (!connection_) throw ConnectionError(lost_);
    return *connection_;
  }

  void cancel(CallId call) {
    const auto found = open_.find(call);
    if (found == open_.end()) return;
    if (const bool is_run = found->second->listeners.has_value(); is_run) {
      const CallId cancelling = ++last_call_;
      const std::string id = json_string(found->second->request_id);
      connection().send(cancelling, "cancel", {R"({"request_id":)", id, "}"});
      cancels_.emplace(cancelling, call);
    } else {
      abandon(call, "aborted", aborted());
    }
    watch();
  }

  void keep_only_submits() {
    is_closing_ = true;
    std::vector<CallId> others;
    for (const auto& [call, operation] : open_) {
      if (!open_submits_.contains(call)) others.push_back(call);
    }
    for (const CallId call : others) abandon(call, "disconnected", ConnectionError(kDestroyed));
    watch();
  }

  static boost::system::system_error aborted() {
    return boost::system::system_error(boost::asio::error::operation_aborted);
  }

  template <typename Error>
  void abandon(CallId call, const char* kind, const Error& error) {
    end(call, unknown_outcome(kind, error.what()), std::make_exception_ptr(error));
  }

  void end(CallId call, std::string text, std::exception_ptr error) {
    const auto node = open_.extract(call);
    if (!node) return;
    open_submits_.erase(call);
    node.mapped()->complete({node.mapped()->request_id, std::move(text), std::move(error)});
  }

  void watch() {
    if (connection_ && is_closing_ && open_submits_.empty()) disconnect(kDestroyed);
    if (!connection_) return;
    if (connection_->unsent_bytes() > 0) wait(Socket::wait_write, awaits_writing_);
    if (!open_.empty()) {
      wait(Socket::wait_read, awaits_reading_);
    } else if (awaits_reading_) {
      socket_.cancel();
    }
  }

  void wait(Socket::wait_type type, bool& is_waiting) {
    if (is_waiting) return;
    is_waiting = true;
    const auto on_ready = [self = shared_from_this(), &is_waiting](boost::system::error_code) {
      is_waiting = false;
      self->exchange();
    };
    socket_.async_wait(type, boost::asio::bind_executor(strand_, on_ready));
  }

  void exchange() {
    try {
      if (connection_) connection_->exchange(kAtOnce);
      while (const auto message = connection_ ? connection_->next() : std::nullopt) {
        handle(*message);
      }
    } catch (const ConnectionError& error) {
      disconnect(error.what());
    }
    watch();
  }

  void handle(const Message& message) {
    const bool is_refusal = message.kind == Message::Kind::kRefusal;
    if (message.kind == Message::Kind::kNotification) {
      notify(message);
    } else if (!is_refusal) {
      cancels_.erase(message.call);
      end(message.call, outcome_in(message), nullptr);
    } else if (const auto refused_cancel = cancels_.extract(message.call)) {
      abandon(refused_cancel.mapped(), "aborted", aborted());
    } else if (message.call != 0) {
      end(message.call, outcome_in(message), std::make_exception_ptr(Refusal(message.body)));
    } else {
      disconnect(Refusal(message.body).what());  // some call will never be answered
    }
  }

  void notify(const Message& message) {
    const auto found = open_.find(message.call);
    if (is_deaf_ || found == open_.end()) return;
    const std::optional<Listeners>& given = found->second->listeners;
    if (!given) return;
    const Listeners& listeners = *given;
    try {
      if (message.method == "output" && listeners.on_output) {
        listeners.on_output(message.body["data"]);
      } else if (message.method == "progress" && listeners.on_progress) {
        listeners.on_progress(message.body["fraction"].number(), message.body["note"].string());
      }
    } catch (...) {
      // It leaves through io_context::run(), as a handler's would, but not in mid-exchange.
      boost::asio::post(strand_,
                        [error = std::current_exception()] { std::rethrow_exception(error); });
    }
  }

  void disconnect(std::string cause) {
    lost_ = std::move(cause);
    socket_.close();
    connection_.reset();
    while (!open_.empty()) abandon(open_.begin()->first, "disconnected", ConnectionError(lost_));
  }

  boost::asio::strand<boost::asio::any_io_executor> strand_;
  std::optional<Connection> connection_;
  Socket socket_;     // the same one, to wait on
  std::string lost_;  // why there is no connection
  std::atomic<CallId> last_call_ = 0;
  std::unordered_map<CallId, std::unique_ptr<Operation>> open_;
  std::unordered_map<CallId, CallId> cancels_;  // each with the call of its job
  std::unordered_set<CallId> open_submits_;
  RequestIds ids_;
  std::string scratch_;
  bool awaits_reading_ = false;
  bool awaits_writing_ = false;
  bool is_closing_ = false;
  std::atomic<bool> is_deaf_ = false;  // the client is gone, and perhaps what its listeners use
};

}  // namespace detail
}  // namespace jobmill::client
