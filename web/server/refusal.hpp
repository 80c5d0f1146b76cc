// A request that is not served: an HTTP status, and a JSON-RPC error that says why.
#pragma once

#include <exception>
#include <jobmill/json_view.hpp>
#include <string>

namespace jobmill::web {

namespace status {
inline constexpr int kOk = 200;
inline constexpr int kNoContent = 204;
inline constexpr int kSeeOther = 303;
inline constexpr int kNotModified = 304;
inline constexpr int kBadRequest = 400;
inline constexpr int kUnauthorized = 401;
inline constexpr int kForbidden = 403;
inline constexpr int kNotFound = 404;
inline constexpr int kMethodNotAllowed = 405;
inline constexpr int kConflict = 409;
inline constexpr int kTooLarge = 413;
inline constexpr int kTooManyRequests = 429;
inline constexpr int kHeaderTooLarge = 431;
inline constexpr int kUnavailable = 503;
inline constexpr int kTimeout = 504;
inline constexpr int kNoStorage = 507;
}  // namespace status

struct Refusal : std::exception {
  // One of this program's own, with the reason or the code that fits the status.
  Refusal(int http_status, std::string_view message);
  // The daemon's, with the status that fits it.
  explicit Refusal(client::JsonView daemons_error);

  static Refusal of_bad_json(std::string_view cause);
  static Refusal of_missing_daemon(std::string_view cause);

  const char* what() const noexcept override { return error.c_str(); }
  std::string reason() const { return client::JsonView(error)["data"]["reason"].string(); }
  std::string body() const { return R"({"jsonrpc":"2.0","id":null,"error":)" + error + "}"; }

  int status;
  std::string error;  // JSON
};

}  // namespace jobmill::web
