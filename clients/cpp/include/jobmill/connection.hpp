// The lower level of the client library: JSON-RPC calls and messages as text, with batched reads
// and writes and no allocation for each call. Only exchange() touches the socket, and it reads
// whenever it writes, so it cannot deadlock against the daemon. One thread uses it at a time.
#pragma once

#include <poll.h>

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <jobmill/json_view.hpp>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>

namespace jobmill::client {

using CallId = std::uint64_t;  // from 1
using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline kNoDeadline = Deadline::max();
inline constexpr Deadline kAtOnce{};

// The daemon could not be reached, or has gone. The message says what to do.
class ConnectionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The daemon refused a call.
class Refusal : public std::runtime_error {
 public:
  explicit Refusal(JsonView error);

  // Such as "unknown_task" or "queue_full", and "invalid" for JSON-RPC's standard errors.
  const std::string& reason() const { return reason_; }

 private:
  std::string reason_;
};

// Its views last until the next exchange().
struct Message {
  enum class Kind { kResult, kRefusal, kNotification };

  Kind kind = Kind::kNotification;
  CallId call = 0;          // 0 if it belongs to no call
  std::string_view method;  // of a notification
  JsonView body;            // the result, the error or the parameters
};

class Connection {
 public:
  // With no path: JOBMILL_SOCKET, then the user's own daemon, then the system's.
  explicit Connection(const std::string& socket_path = {});
  Connection(Connection&& other) noexcept;
  Connection& operator=(Connection&& other) noexcept;
  ~Connection();

  // Queues a call. The pieces of `params` join to valid JSON; line breaks in it become spaces.
  // Throws std::invalid_argument, and queues nothing, if the call passes the size limit.
  void send(CallId call, std::string_view method, std::initializer_list<std::string_view> params);

  // Waits until the socket or one of `others` is ready, a signal comes or the deadline passes,
  // then writes and reads what it can. Throws ConnectionError once there is no more to read.
  void exchange(Deadline deadline = kNoDeadline, std::span<pollfd> others = {});

  // The next message that exchange() has read.
  std::optional<Message> next();

  std::size_t unsent_bytes() const;
  int descriptor() const;  // only to wait on
  const std::string& socket_path() const;
  bool daemon_is_same_user() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Makes request_ids that no other client will make. They count up from a random start.
class RequestIds {
 public:
  RequestIds();
  const std::string& next();

 private:
  std::string last_;
};

}  // namespace jobmill::client
