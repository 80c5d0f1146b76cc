// The one error type for input that Jobmill refuses. Its message names the cause and the mend.
#pragma once

#include <stdexcept>
#include <string>

namespace jobmill {

enum class Reason {
  kParse,
  kInvalidRequest,
  kUnknownMethod,
  kInvalidParams,
  kUnknownTask,
  kUnknownJob,
  kQueueFull,
  kTooLarge,
  kForbidden,
  kConflict,
  kStorage,
  kTimeout,
  kShuttingDown,
  // After these two, the call's job may still run.
  kStoppedWithJobKept,
  kLeftBehind,
};

class Error : public std::runtime_error {
 public:
  Error(Reason reason, const std::string& message) : std::runtime_error(message), reason_(reason) {}
  explicit Error(const std::string& message) : Error(Reason::kInvalidParams, message) {}

  Reason reason() const { return reason_; }

 private:
  Reason reason_;
};

}  // namespace jobmill
