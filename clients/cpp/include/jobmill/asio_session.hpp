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

namespace jobmill::client {

// They hear what a job sends while it runs, one call at a time, on the client's executor.
struct Listeners {
  std::function<void(JsonView data)> on_output{};
  std::function<void(double fraction, const std::string& note)> on_progress{};
};

namespace detail {

struct Request {
  std::string method;
  Job job;  // unless `is_job`, its `args` are the method's parameters
  Listeners listeners;
  bool is_job = true;
};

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

inline std::tuple<std::exception_ptr, nlohmann::json> as_reply(Ending end) {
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
    operation->request = std::move(request);
    boost::asio::post(
        strand_, [self = shared_from_this(), call, operation = std::move(operation)]() mutable {
          self->send(call, std::move(operation));
        });
  }

  void close() {
    boost::asio::post(strand_, [self = shared_from_this()] {
      self->is_closing_ = true;
      self->watch();
    });
  }

 private:
  using Socket = boost::asio::posix::stream_descriptor;

  struct Operation {
    virtual ~Operation() = default;
    virtual void complete(Ending end) = 0;

    Request request;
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

  void send(CallId call, std::unique_ptr<Operation> operation) {
    Request& request = operation->request;
    Job& job = request.job;
    if (request.is_job && job.request_id.empty()) job.request_id = ids_.next();
    if (request.method == "submit") ++open_submits_;
    open_.emplace(call, std::move(operation));
    if (!connection_) return abandon(call, "disconnected", ConnectionError(lost_));
    try {
      if (request.is_job) {
        send_job(*connection_, call, request.method, job, job.request_id, scratch_);
      } else {
        connection_->send(call, request.method, {job.args.is_null() ? "{}" : dump_exact(job.args)});
      }
    } catch (const std::invalid_argument& error) {
      return end(call, refused_outcome("invalid", error.what()), std::current_exception());
    }
    job.args = nullptr;
    job.args_text = std::string();
    watch();
  }

  void cancel(CallId call) {
    const auto found = open_.find(call);
    if (found == open_.end()) return;
    const Request& request = found->second->request;
    if (request.method == "run" && request.is_job) {
      const CallId cancelling = ++last_call_;
      const std::string id = json_string(request.job.request_id);
      connection_->send(cancelling, "cancel", {R"({"request_id":)", id, "}"});
      cancels_.emplace(cancelling, call);
    } else {
      abandon(call, "aborted", aborted());
    }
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
    Request& request = node.mapped()->request;
    if (request.method == "submit") --open_submits_;
    node.mapped()->complete({std::move(request.job.request_id), std::move(text), std::move(error)});
  }

  void watch() {
    if (connection_ && is_closing_ && open_submits_ == 0) disconnect("the client was destroyed");
    if (!connection_) return;
    if (connection_->unsent_bytes() > 0) wait(Socket::wait_write, awaits_writing_);
    if (!open_.empty()) {
      wait(Socket::wait_read, awaits_reading_);
    } else if (awaits_reading_) {
      socket_.cancel();
    }
  }

  void wait(Socket::wait_type type, bool& is_waiting) {
    if (std::exchange(is_waiting, true)) return;
    const auto on_ready = [self = shared_from_this(), &is_waiting](boost::system::error_code) {
      is_waiting = false;
      self->exchange();
    };
    socket_.async_wait(type, boost::asio::bind_executor(strand_, on_ready));
  }

  void exchange() {
    try {
      if (connection_) connection_->exchange(kAtOnce);
      while (const auto message = connection_ ? connection_->next() : std::nullopt)
        handle(*message);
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
    if (found == open_.end()) return;
    const Listeners& listeners = found->second->request.listeners;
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
  std::size_t open_submits_ = 0;
  RequestIds ids_;
  std::string scratch_;
  bool awaits_reading_ = false;
  bool awaits_writing_ = false;
  bool is_closing_ = false;
};

}  // namespace detail
}  // namespace jobmill::client
