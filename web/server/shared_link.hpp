// The connection that all requests with one token share for their submits, so that these reach the
// daemon in batches. While it is open the token is good, since the daemon closes it otherwise.
#pragma once

#include <boost/asio/any_completion_handler.hpp>
#include <expected>
#include <unordered_map>

#include "base/clock.hpp"
#include "web/daemon_link.hpp"

namespace jobmill::web {

class SharedLink : public std::enable_shared_from_this<SharedLink> {
 public:
  // A result as JSON, or why there is none.
  using Answer = std::expected<std::string, Refusal>;

  SharedLink(const Executor& executor, std::string token)
      : executor_(executor), link_(executor), token_(std::move(token)) {}

  // Throws Refusal.
  Async<> open(const std::string& socket_path);
  bool is_open() const { return is_open_; }
  void close() {
    is_open_ = false;
    link_.close();
  }

  const std::string& token() const { return token_; }

  // For a call that is answered soon, and has no notifications.
  Async<Answer> call(std::string_view method, std::string_view params);

  Instant last_used;
  std::size_t requests = 0;  // that are being served with its token

 private:
  using Waiter = asio::any_completion_handler<void(Answer)>;

  static Async<> read(std::shared_ptr<SharedLink> self);
  static Async<> write(std::shared_ptr<SharedLink> self);
  void deliver(const Line& line);

  Executor executor_;
  DaemonLink link_;
  const std::string token_;
  bool is_open_ = false;
  std::string unsent_;
  bool is_writing_ = false;
  std::uint64_t last_id_ = 0;
  std::unordered_map<std::uint64_t, Waiter> waiters_;
};

}  // namespace jobmill::web
