#include "web/refusal.hpp"

#include <algorithm>
#include <array>

#include "base/json_object.hpp"

namespace jobmill::web {
namespace {

constexpr int kParseError = -32700;
constexpr int kInvalidRequest = -32600;
constexpr int kUnknownMethod = -32601;
constexpr int kRefused = -32000;

struct Meaning {
  std::string_view reason;
  int status;
};

// For a status of our own, the first reason counts.
constexpr auto kMeanings = std::to_array<Meaning>({
    {"forbidden", status::kForbidden},
    {"forbidden", status::kUnauthorized},
    {"queue_full", status::kTooManyRequests},
    {"too_large", status::kTooLarge},
    {"too_large", status::kHeaderTooLarge},
    {"conflict", status::kConflict},
    {"storage", status::kNoStorage},
    {"timeout", status::kTimeout},
    {"shutting_down", status::kUnavailable},
});

std::string error_json(int code, std::string_view message, std::string_view reason = {}) {
  JsonObject error;
  error.scalar("code", code).text("message", message);
  if (!reason.empty()) error.raw("data", JsonObject().text("reason", reason).close());
  return error.close();
}

}  // namespace

Refusal::Refusal(int http_status, std::string_view message) : status(http_status) {
  const auto* const meaning = std::ranges::find(kMeanings, status, &Meaning::status);
  if (meaning != kMeanings.end()) {
    error = error_json(kRefused, message, meaning->reason);
  } else {
    error = error_json(status == status::kNotFound ? kUnknownMethod : kInvalidRequest, message);
  }
}

Refusal::Refusal(client::JsonView daemons_error) : error(daemons_error.text()) {
  const std::string why = reason();
  const auto* const meaning = std::ranges::find(kMeanings, why, &Meaning::reason);
  const bool is_unknown = why == "unknown_task" || why == "unknown_job" ||
                          daemons_error["code"].number() == kUnknownMethod;
  if (meaning != kMeanings.end()) {
    status = meaning->status;
  } else {
    status = is_unknown ? status::kNotFound : status::kBadRequest;
  }
}

Refusal Refusal::of_bad_json(std::string_view cause) {
  return Refusal(client::JsonView(error_json(kParseError, cause)));
}

// As when the daemon stops: whatever is safe to repeat can be sent again.
Refusal Refusal::of_missing_daemon(std::string_view cause) { return {status::kUnavailable, cause}; }

}  // namespace jobmill::web
