// Routes requests. calls.cpp passes on those that are for the daemon.
#include "web/session.hpp"

#include <fmt/format.h>

#include "base/fingerprint.hpp"
#include "base/units.hpp"
#include "web/assets.hpp"
#include "web/openapi.hpp"

namespace jobmill::web {
namespace {

constexpr std::string_view kApi = "/api/";
constexpr std::size_t kMostBodyBytes = 256 * kMiB;
constexpr std::size_t kSmallBody = 64 * kKiB;  // which is let in whatever the others hold

const Asset* find_page(std::string_view path) {
  if (path != "/openapi.json") return find_asset(path);
  static const std::string description = describe_api();
  static const Asset asset{path, kJson, description};
  return &asset;
}

std::string_view headers_for(int refusals_status) {
  if (refusals_status == status::kUnauthorized) return "WWW-Authenticate: Bearer\r\n";
  const bool is_passing =
      refusals_status == status::kTooManyRequests || refusals_status == status::kUnavailable;
  return is_passing ? "Retry-After: 1\r\n" : "";
}

}  // namespace

Async<> Session::serve() {
  const std::shared_ptr<asio::ssl::context> tls = common_.site.tls();
  try {
    if (tls) co_await http_.start_tls(*tls);
    while (http_.can_go_on()) co_await serve_request();
    co_await http_.say_goodbye();
  } catch (const Hangup&) {
    close();
  }
}

Async<> Session::serve_request() {
  const auto release = [](Session* session) { session->release_request(); };
  const std::unique_ptr<Session, decltype(release)> at_end(this);
  std::optional<Refusal> refusal;
  try {
    co_await http_.read_head();
    co_await route();
  } catch (const Refusal& thrown) {
    refusal = thrown;
  }
  if (refusal) co_await refuse(*refusal);
}

void Session::charge_body(std::size_t bytes) {
  common_.body_bytes -= body_bytes_;
  body_bytes_ = bytes > kSmallBody ? bytes : 0;
  common_.body_bytes += body_bytes_;
}

void Session::release_request() {
  if (caller_) --caller_->requests;
  caller_.reset();
  charge_body(0);
}

Async<> Session::route() {
  const Request& request = http_.request();
  common_.site.check(request);
  const std::string_view target = request.target();
  const std::string_view path = target.substr(0, target.find('?'));
  const bool needs_token = path.starts_with(kApi) || path == "/rpc" || path == "/logout";
  if (needs_token) return serve_caller(path);
  return path == "/login" ? log_in(target) : serve_page(path);
}

Async<> Session::refuse(const Refusal& refusal) {
  own_link_.reset();
  const std::string body = refusal.body() + "\n";
  if (http_.is_streaming()) {
    co_await http_.stream(body);
    co_await http_.end_stream();
    co_return;
  }
  std::string headers(headers_for(refusal.status));
  if (refusal.status == status::kMethodNotAllowed) {
    const bool was_post = http_.request().method() == http::verb::post;
    headers = was_post ? "Allow: GET\r\n" : "Allow: POST\r\n";
  }
  const Response response{.status = refusal.status, .body = body, .headers = headers};
  co_await http_.respond(response);
}

// Pages are the same for everyone, and hold nothing of the daemon's.
Async<> Session::serve_page(std::string_view path) {
  const Request& request = http_.request();
  const Asset* const page = find_page(path);
  if (page == nullptr) throw Refusal(status::kNotFound, "there is nothing here; see /openapi.json");
  if (request.method() != http::verb::get && request.method() != http::verb::head) {
    throw Refusal(status::kMethodNotAllowed, "a page takes GET");
  }
  const bool takes_gzip = header(request, http::field::accept_encoding).contains("gzip");
  const bool is_compressed = takes_gzip && !page->compressed.empty();
  Response response{.type = page->type,
                    .body = is_compressed ? page->compressed : page->content,
                    .may_be_kept = true};
  const std::string tag = fmt::format("\"{:x}\"", fingerprint(response.body));
  const std::string headers = fmt::format("ETag: {}\r\nVary: Accept-Encoding\r\n{}", tag,
                                          is_compressed ? "Content-Encoding: gzip\r\n" : "");
  response.headers = headers;
  if (header(request, http::field::if_none_match) == tag) {
    response.status = status::kNotModified;
    response.body = {};
  }
  co_await http_.respond(response);
}

Async<> Session::log_in(std::string_view target) {
  // Not HEAD either, with which a link may only be checked.
  if (http_.request().method() != http::verb::get) {
    throw Refusal(status::kMethodNotAllowed, "a login takes GET");
  }
  const std::string_view start = kLoginPath;
  const std::string code(target.starts_with(start) ? target.substr(start.size()) : "");
  Response response{.status = status::kSeeOther, .type = "text/plain; charset=utf-8"};
  std::string headers;
  std::string body;
  try {
    headers = co_await common_.doorman.log_in(code, http_.peer());
    headers += "Location: /\r\n";
  } catch (const Refusal& refusal) {
    response.status = refusal.status;
    headers = headers_for(refusal.status);
    body = client::JsonView(refusal.error)["message"].string() + "\n";  // for a person
  }
  response.headers = headers;
  response.body = body;
  co_await http_.respond(response);
}

// Nobody gets to send a body before their token has been seen.
Async<> Session::serve_caller(std::string_view path) {
  const Request& request = http_.request();
  std::shared_ptr<SharedLink> caller = common_.doorman.recognise(request);
  if (!caller) caller = co_await common_.doorman.admit(request, http_.peer());
  if (request.method() != http::verb::post) {
    throw Refusal(status::kMethodNotAllowed, "a call takes POST");
  }
  if (caller->requests >= common_.most_requests_of_token) {
    throw Refusal(status::kTooManyRequests,
                  fmt::format("a token may have {} requests open", common_.most_requests_of_token));
  }
  const std::size_t bytes = http_.most_body_bytes();
  if (bytes > kSmallBody && common_.body_bytes + bytes > kMostBodyBytes) {
    throw Refusal(status::kTooManyRequests, "too many large requests are under way; try again");
  }
  caller_ = std::move(caller);
  ++caller_->requests;
  charge_body(bytes);
  co_await http_.read_body();
  charge_body(request.body().size());  // a chunked one has been taken for the largest

  if (path == "/rpc") {
    const bool has_lines = header(request, http::field::content_type).starts_with(kJsonLines);
    co_await (has_lines ? call_lines() : call_rpc());
  } else if (path == "/logout") {
    const std::string cookie = co_await common_.doorman.log_out(*caller_);
    const Response response{.body = "{}\n", .headers = cookie};
    co_await http_.respond(response);
  } else {
    co_await call_method(path.substr(kApi.size()));
  }
}

void Session::check(Instant now) {
  // The own login has no token for the daemon to end.
  const bool has_logged_out = caller_ && caller_->token().empty() && !caller_->is_open();
  const bool waits_on_own_link = caller_ && own_link_;
  if (http_.is_overdue(now) || has_logged_out || (waits_on_own_link && http_.has_hung_up())) {
    close();
  }
}

void Session::close() {
  http_.close();
  if (own_link_) own_link_->close();
}

}  // namespace jobmill::web
