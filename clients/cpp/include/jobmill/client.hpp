// Runs jobs on a Jobmill daemon, many at a time. Every job that run(), submit() or follow() takes
// gives exactly one Result, to a callback or to collect().
//
// A Client has no thread of its own and one thread uses it at a time. Calls leave in batches, at
// the latest on flush() or when results are collected. Callbacks run inside collect() and call().
// An exception from one leaves through that function, and every other result stays collectable.
#pragma once

#include <functional>
#include <jobmill/job.hpp>

namespace jobmill::client {

// A result with no callback of its kind is kept for collect().
struct Callbacks {
  std::function<void(const Result&)> on_result;  // ok()
  std::function<void(const Result&)> on_error;   // not ok()
  std::function<void(JsonView data)> on_output;
  std::function<void(double fraction, const std::string& note)> on_progress;
};

class Client {
 public:
  using Timeout = std::chrono::nanoseconds;
  static constexpr Timeout kForever = Timeout::max();

  // With no path: JOBMILL_SOCKET, then the user's own daemon, then the system's.
  explicit Client(const std::string& socket_path = {});
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;

  // Sends the submits that are left, and waits until the daemon has answered them or has answered
  // none for 30 s. It calls no callback. Attached jobs that have not ended are then cancelled.
  ~Client();

  // Each returns the request_id, and blocks only while the daemon pushes back. They throw
  // std::invalid_argument for a job that cannot be sent, and ConnectionError.
  std::string run(const Job& job, Callbacks callbacks = {});     // its result is the outcome
  std::string submit(const Job& job, Callbacks callbacks = {});  // its result says "on disk"

  // Asks for the outcome of a durable job, which any connection may have submitted.
  std::string follow(const std::string& request_id, Callbacks callbacks = {});

  // The next result. Empty once the timeout has passed, or when nothing is left in flight.
  std::optional<Result> collect(Timeout timeout = kForever);
  std::optional<Result> try_collect() { return collect(Timeout::zero()); }

  // The same for one job. Other jobs' results stay collectable.
  std::optional<Result> collect(const std::string& request_id, Timeout timeout = kForever);

  // Calls any method and waits for its result. Throws Refusal and ConnectionError.
  nlohmann::json call(const std::string& method, const nlohmann::json& params = {});

  // Returns once every call is with the daemon.
  void flush();

  std::size_t in_flight() const;

  // For another event loop. Call try_collect() until it gives nothing. Then, while in_flight(),
  // wait until this can be read, or written if wants_to_write(), and start over.
  int descriptor() const;
  bool wants_to_write() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace jobmill::client
