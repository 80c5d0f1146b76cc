// A client for Boost.Asio 1.81 or later. Each operation takes a completion token: a callback,
// use_awaitable, use_future or any other. Any thread may start one, and none ever blocks.
#pragma once

#include <boost/asio/async_result.hpp>
#include <jobmill/asio_session.hpp>

namespace jobmill::client {

class AsyncClient {
 public:
  using executor_type = boost::asio::any_io_executor;  // NOLINT(readability-identifier-naming)

  // Connects at once, as Client does, or throws ConnectionError.
  explicit AsyncClient(const executor_type& executor, const std::string& socket_path = {})
      : session_(std::make_shared<detail::AsioSession>(executor, socket_path)) {}
  AsyncClient(AsyncClient&& other) noexcept = default;
  AsyncClient& operator=(AsyncClient&& other) noexcept {
    AsyncClient leaving(std::move(other));
    session_.swap(leaving.session_);
    return *this;
  }

  // Other operations than submits end as "disconnected", and no listener is called again. Submits
  // go on to their results for as long as the executor runs, and then the connection closes.
  ~AsyncClient() {
    if (session_) session_->close();
  }

  executor_type get_executor() const { return session_->executor(); }

  // These complete with void(Result), whatever goes wrong. To cancel async_run cancels its job, and
  // it ends with the outcome. The others end at once, in the state "unknown".
  template <typename Token>
  auto async_run(Job job, Token&& token) {
    return async_run(std::move(job), {}, std::forward<Token>(token));
  }

  template <typename Token>
  auto async_run(Job job, Listeners listeners, Token&& token) {
    return start(detail::Run{std::move(job), std::move(listeners)}, std::forward<Token>(token));
  }

  template <typename Token>
  auto async_submit(Job job, Token&& token) {
    return start(detail::Submit{std::move(job)}, std::forward<Token>(token));
  }

  template <typename Token>
  auto async_follow(std::string request_id, Token&& token) {
    detail::Call wait{"wait", {{"request_id", request_id}}, std::move(request_id)};
    return start(std::move(wait), std::forward<Token>(token));
  }

  // Any other method. It completes with void(std::exception_ptr, nlohmann::json), so a coroutine
  // or a future gets the result, or throws Refusal or ConnectionError.
  template <typename Token>
  auto async_call(std::string method, nlohmann::json params, Token&& token) {
    detail::Request request = detail::Call{std::move(method), std::move(params)};
    const auto initiate = [session = session_](auto handler, detail::Request given) {
      session->start(std::move(given), std::move(handler), detail::as_reply);
    };
    return boost::asio::async_initiate<Token, void(std::exception_ptr, nlohmann::json)>(
        initiate, token, std::move(request));
  }

 private:
  template <typename Token>
  auto start(detail::Request request, Token&& token) {
    const auto initiate = [session = session_](auto handler, detail::Request given) {
      session->start(std::move(given), std::move(handler), detail::as_result);
    };
    return boost::asio::async_initiate<Token, void(Result)>(initiate, token, std::move(request));
  }

  std::shared_ptr<detail::AsioSession> session_;
};

}  // namespace jobmill::client
