// What a task can throw to end its attempt in a certain way. Include <jobmill/task.hpp> to use it.
#pragma once

#include <chrono>
#include <stdexcept>
#include <string>

namespace jobmill {

// Fails the job at once, whatever retries it has left.
class PermanentError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Fails the attempt, which uses a retry. The next one starts after `wait`, whatever the backoff.
class RetryAfter : public std::runtime_error {
 public:
  explicit RetryAfter(std::chrono::duration<double> wait,
                      const std::string& message = "it asked to be tried again later")
      : std::runtime_error(message), delay(wait) {}

  std::chrono::duration<double> delay;
};

// Fails the attempt with the kind `exit`, for a task that runs a program.
class ExitError : public std::runtime_error {
 public:
  ExitError(const std::string& message, int code, int signal_number = 0)
      : std::runtime_error(message), exit_code(code), signal(signal_number) {}

  int exit_code;
  int signal;
};

// What spawn(), gather() and checkpoint() throw when the run is to end. It is no std::exception, so
// that it passes the task's own handlers. Whatever a task does after catching it counts for
// nothing.
struct RunEnds {};

}  // namespace jobmill
