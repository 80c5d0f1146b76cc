#include "web/doorman.hpp"

#include <fmt/format.h>

#include <boost/asio/steady_timer.hpp>

#include "base/json_object.hpp"
#include "base/methods.hpp"
#include "base/text.hpp"
#include "io/log.hpp"
#include "secrets/secrets.hpp"

namespace jobmill::web {
namespace {

constexpr std::size_t kLongestSecret = 200;
constexpr std::size_t kMostRemembered = 10'000;  // of bad secrets, and of addresses
constexpr Duration kIdleLink = std::chrono::seconds(60);
constexpr Duration kLifeOfCookie = std::chrono::days(7);

// An address may fail so many times at once, and one is forgiven after each such time.
constexpr int kFreeFailures = 20;
constexpr Duration kForFailure = std::chrono::seconds(3);
constexpr Duration kDelayAfterFailures = std::chrono::seconds(1);

constexpr Duration kLifeOfOwnCode = std::chrono::minutes(10);

// No token starts so.
constexpr std::string_view kOwnSessionStart = "own_";

Refusal wrong_token() { return {status::kUnauthorized, "the token is wrong, revoked or expired"}; }

}  // namespace

std::string Doorman::make_own_login() {
  std::string code = secrets::random_text();
  own_code_ = {secrets::digest(code), coarse_now() + kLifeOfOwnCode};
  return code;
}

// Browsers send a host's cookies to all its ports. With the prefix, no other host can set it.
std::string Doorman::cookie_name() const {
  return fmt::format("{}jobmill-{}", site_.is_secure() ? "__Host-" : "", site_.endpoint().port());
}

std::string Doorman::cookie_line(std::string_view value, Duration life) const {
  return fmt::format("Set-Cookie: {}={}; Path=/; Max-Age={:.0f}; HttpOnly; SameSite=Strict{}\r\n",
                     cookie_name(), value, to_seconds(life), site_.is_secure() ? "; Secure" : "");
}

std::string Doorman::secret_in(const Request& request) const {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view authorization = header(request, http::field::authorization);
  if (boost::beast::iequals(authorization.substr(0, kScheme.size()), kScheme)) {
    return std::string(trimmed(authorization.substr(kScheme.size())));
  }
  const std::string start = cookie_name() + "=";
  for (const std::string_view cookie : split(header(request, http::field::cookie), ';')) {
    if (trimmed(cookie).starts_with(start)) {
      return std::string(trimmed(cookie).substr(start.size()));
    }
  }
  throw Refusal(status::kUnauthorized,
                "send the header Authorization: Bearer TOKEN; `jobmill tokens create` makes one");
}

std::shared_ptr<SharedLink> Doorman::recognise(const Request& request) {
  const auto found = links_.find(secret_in(request));
  if (found == links_.end() || !found->second->is_open()) return nullptr;
  found->second->last_used = coarse_now();
  return found->second;
}

Async<std::shared_ptr<SharedLink>> Doorman::admit(const Request& request, const std::string& peer) {
  const std::string secret = secret_in(request);
  const std::string hash = secrets::digest(secret);
  if (known_bad_.contains(hash)) throw wrong_token();
  co_await slow_down(peer);
  const bool is_own = own_session_.is(hash);
  const bool may_be_token =
      secret.starts_with(kAccessTokenStart) && secret.size() <= kLongestSecret;
  auto link = std::make_shared<SharedLink>(executor_, is_own ? "" : secret);
  try {
    if (!is_own && !may_be_token) throw wrong_token();
    co_await link->open(socket_path_);
  } catch (const Refusal& refusal) {
    if (refusal.status != status::kUnauthorized) throw;
    if (known_bad_.size() == kMostRemembered) known_bad_.clear();
    known_bad_.insert(hash);
    note_failure(peer, refusal);
  }
  // Another request may have been quicker.
  std::shared_ptr<SharedLink>& kept = links_[secret];
  if (kept && kept->is_open()) {
    link->close();
  } else {
    kept = link;
  }
  kept->last_used = coarse_now();
  co_return kept;
}

Async<std::string> Doorman::log_in(const std::string& code, const std::string& peer) {
  co_await slow_down(peer);
  if (own_code_.is(secrets::digest(code))) {
    const std::string session = std::string(kOwnSessionStart) + secrets::random_text();
    own_code_ = {};
    own_session_ = {secrets::digest(session), coarse_now() + kLifeOfCookie};
    log::info("the own login was used from {}", peer);
    co_return cookie_line(session, kLifeOfCookie);
  }
  DaemonLink link(executor_);
  const std::string no_token;
  co_await link.open(socket_path_, no_token);
  const std::string call = call_line("tokens.redeem", JsonObject().text("code", code).close());
  co_await link.send(call);
  Line reply = co_await link.next();
  while (reply.is_notification) reply = co_await link.next();
  if (reply.error) note_failure(peer, {status::kUnauthorized, reply.error["message"].string()});
  log::info("a login was used from {}", peer);
  co_return cookie_line(reply.result["token"].string(), kLifeOfCookie);
}

// The daemon closes the link of a login that has ended.
Async<std::string> Doorman::log_out(SharedLink& link) {
  if (link.token().empty()) {
    own_session_ = {};
    link.close();
  } else {
    const SharedLink::Answer answer = co_await link.call("tokens.logout", "{}");
    if (!answer) throw Refusal(answer.error());
  }
  co_return cookie_line("", {});
}

bool Doorman::has_failed_often(const std::string& peer) const {
  const auto found = failures_.find(peer);
  if (found == failures_.end()) return failures_.size() == kMostRemembered;
  return found->second.forgiven_at - coarse_now() > (kFreeFailures - 1) * kForFailure;
}

// Many may share an address, as behind a proxy, so a good token is only delayed.
Async<> Doorman::slow_down(const std::string& peer) {
  if (!has_failed_often(peer)) co_return;
  asio::steady_timer::rebind_executor<Executor>::other timer(executor_, kDelayAfterFailures);
  co_await timer.async_wait(kOrThrow);
}

void Doorman::note_failure(const std::string& peer, const Refusal& refusal) {
  static log::Throttle throttle(kFreeFailures, 0.1);
  throttle.write(log::Level::kWarning, "refused a token or a login from " + peer);
  const Instant now = coarse_now();
  const bool is_one_too_many = has_failed_often(peer);
  if (failures_.size() < kMostRemembered || failures_.contains(peer)) {
    Instant& forgiven_at = failures_[peer].forgiven_at;
    forgiven_at =
        std::min(std::max(forgiven_at, now) + kForFailure, now + (kFreeFailures + 1) * kForFailure);
  }
  if (!is_one_too_many) throw Refusal(refusal);
  throw Refusal(status::kTooManyRequests, "too many wrong tokens have come from this address");
}

bool Doorman::sweep(Instant now) {
  std::erase_if(failures_, [now](const auto& entry) { return entry.second.forgiven_at <= now; });
  std::erase_if(links_, [&](const auto& entry) {
    SharedLink& link = *entry.second;
    const bool is_idle = link.requests == 0 && now - link.last_used >= kIdleLink;
    const bool has_expired = link.token().empty() && now >= own_session_.expires;
    if (is_idle || has_expired) link.close();
    return !link.is_open();
  });
  return !failures_.empty() || !links_.empty();
}

}  // namespace jobmill::web
