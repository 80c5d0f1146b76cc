// Passes a session's calls to the daemon, and its lines back.
#include <fmt/format.h>

#include <boost/asio/experimental/awaitable_operators.hpp>
#include <ranges>

#include "base/json_scan.hpp"
#include "base/methods.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "web/session.hpp"

namespace jobmill::web {
namespace {

constexpr std::size_t kLargestShared = 64 * kKiB;
constexpr std::size_t kLargestPiece = 64 * kKiB;

// The daemon could not tell whose call a line is that fails this.
void check_json(std::string_view text, std::string_view what, int depth = kMaxDepth) {
  try {
    json_scan::check(text, {.max_depth = depth});
  } catch (const json_scan::Invalid& invalid) {
    const bool is_deep = invalid.fault == json_scan::Fault::kTooDeep;
    if (is_deep) throw Refusal(status::kTooLarge, fmt::format("{} may nest {} deep", what, depth));
    throw Refusal::of_bad_json(
        fmt::format("{} is not JSON in UTF-8, at byte {}", what, invalid.offset));
  }
}

void drop_byte_order_mark(std::string& body) {
  body.erase(0, body.size() - without_byte_order_mark(body).size());
}

// A body goes into a line of ours, so it must be exactly one value, and have no line break.
std::string_view as_one_value(std::string& body, int depth) {
  drop_byte_order_mark(body);
  if (trimmed(body).empty()) return "{}";
  check_json(body, "the body", depth);
  std::ranges::replace(body, '\n', ' ');
  return trimmed(body);
}

// Of a call, or of any in a batch. The daemon may still refuse one that has none.
bool has_id(client::JsonView calls) {
  const auto is_call = [](client::JsonView call) { return !call["id"].text().empty(); };
  return calls.is_object() ? is_call(calls) : std::ranges::any_of(calls.elements(), is_call);
}

bool is_watch(client::JsonView call) { return call["method"].text() == "\"watch\""; }

// Checks each line first, so that none is acted on if one is broken.
std::size_t count_replies_due(std::string_view lines) {
  std::size_t due = 0;
  for (const auto [index, range] : lines | std::views::split('\n') | std::views::enumerate) {
    const std::string_view line = trimmed(std::string_view(range));
    if (line.empty()) continue;
    check_json(line, fmt::format("line {}", index + 1));
    if (has_id(client::JsonView(line))) ++due;
  }
  return due;
}

void check_method(std::string_view method) {
  if (std::ranges::contains(kMethods, method, &MethodInfo::name)) return;
  std::vector<std::string> names;
  names.reserve(kMethods.size());
  for (const MethodInfo& known : kMethods) names.emplace_back(known.name);
  throw Refusal(status::kNotFound,
                "unknown method " + quoted_name(method) + suggestion(method, names));
}

}  // namespace

bool Session::wants_stream() {
  return header(http_.request(), http::field::accept).contains(kJsonLines);
}

Async<> Session::call_method(std::string_view method) {
  check_method(method);
  const std::string_view params = as_one_value(http_.request().body(), kMaxDepth - 1);
  if (method == "submit" && params.size() <= kLargestShared && !wants_stream()) {
    const bool is_answered = co_await submit_with_others(params);
    if (is_answered) co_return;
  }
  co_await open_own_link();
  std::string line = call_line(method, params);
  co_await own_link_->send(line);
  std::string().swap(line);
  std::string().swap(http_.request().body());
  charge_body(0);
  const bool outlasts_reply = method == "watch";
  if (wants_stream()) {
    co_await stream_replies({.outlasts_reply = outlasts_reply});
  } else {
    Line reply = co_await own_link_->next();
    while (reply.is_notification) reply = co_await own_link_->next();
    if (reply.error) throw Refusal(reply.error);
    const std::string body = std::string(reply.result.text()) + "\n";
    const Response response{.body = body};
    co_await http_.respond(response);
  }
  if (outlasts_reply || method == "authenticate") own_link_.reset();
}

// False if it must wait for room. It does that on a connection of its own, where it holds up
// nobody and ends with its client.
Async<bool> Session::submit_with_others(std::string_view params) {
  const client::JsonView given(params);
  const bool may_be_shared = given["task"] && given["admit_timeout"].text().empty();
  if (!may_be_shared) co_return false;
  const std::string at_once = fmt::format(R"({{"admit_timeout":0,{})", params.substr(1));
  SharedLink::Answer answer = co_await caller_->call("submit", at_once);
  if (!answer) {
    if (answer.error().status == status::kTooManyRequests) co_return false;
    throw Refusal(answer.error());
  }
  const Response response{.body = *answer += '\n'};
  co_await http_.respond(response);
  co_return true;
}

// Where no reply is due, the daemon closes a connection that has stopped writing once it is done.
Async<> Session::call_rpc() {
  if (trimmed(http_.request().body()).empty()) throw Refusal::of_bad_json("the body is empty");
  const std::string line = std::string(as_one_value(http_.request().body(), kMaxDepth)) + "\n";
  own_link_.reset();
  co_await open_own_link();
  co_await own_link_->send_last(line);
  const client::JsonView calls(trimmed(line));
  const bool expects_reply = has_id(calls);
  if (expects_reply && wants_stream()) {
    co_await stream_replies({.is_rpc = true, .outlasts_reply = is_watch(calls)});
  } else {
    std::optional<Line> reply;
    do {
      if (expects_reply) {
        reply = co_await own_link_->next();
      } else {
        reply = co_await own_link_->next_if_any();
      }
    } while (reply && reply->is_notification);
    const std::string body = reply ? std::string(reply->text) + "\n" : "";
    const Response response{.status = reply ? status::kOk : status::kNoContent, .body = body};
    co_await http_.respond(response);
  }
  own_link_.reset();
}

// The daemon reads on only while its replies are taken, so both must go on at once.
Async<> Session::call_lines() {
  using namespace asio::experimental::awaitable_operators;
  std::string& lines = http_.request().body();
  drop_byte_order_mark(lines);
  const std::size_t replies_due = count_replies_due(lines);
  if (!lines.ends_with('\n')) lines += '\n';
  own_link_.reset();
  co_await open_own_link();
  co_await (own_link_->send_last(lines) && relay_lines(replies_due));
  own_link_.reset();
}

// A status would say that no call was made, so the loss of the daemon breaks the connection.
Async<> Session::relay_lines(std::size_t replies_due) {
  std::string piece;
  try {
    while (std::optional<Line> line = co_await own_link_->next_if_any()) {
      for (; line; line = own_link_->next_at_hand()) {
        const bool ends_call = !line->is_notification && !line->result["watching"];
        if (ends_call && replies_due > 0) --replies_due;
        piece.append(line->text).append("\n");
        if (piece.size() >= kLargestPiece) break;
      }
      co_await http_.stream(piece);
      piece.clear();
    }
  } catch (const Refusal& refusal) {
    if (refusal.status != status::kUnauthorized) throw Hangup();
    piece.append(refusal.body()).append("\n");
    replies_due = 0;
  }
  if (replies_due > 0) throw Hangup();
  if (!piece.empty()) co_await http_.stream(piece);
  co_await http_.end_stream();
}

Async<> Session::open_own_link() {
  if (http_.is_closed()) throw Hangup();
  if (own_link_ && own_link_is_for_.lock() == caller_ && own_link_->is_quiet()) co_return;
  own_link_.emplace(executor_);
  own_link_is_for_ = caller_;
  co_await own_link_->open(common_.doorman.socket_path(), caller_->token());
}

// The next lines are read only once these are on their way, so a client that does not read holds
// back its jobs just as on the socket.
Async<> Session::stream_replies(Streaming how) {
  std::string piece;
  bool is_over = false;
  while (!is_over) {
    std::optional<Line> line = co_await own_link_->next();
    std::optional<Refusal> refusal;
    try {
      for (; line; line = own_link_->next_at_hand()) {
        const bool is_result = !line->is_notification && !how.is_rpc;
        if (is_result && line->error) throw Refusal(line->error);
        piece.append(is_result ? line->result.text() : line->text).append("\n");
        is_over = !line->is_notification && (!how.outlasts_reply || line->error);
        if (is_over || piece.size() >= kLargestPiece) break;
      }
    } catch (const Refusal& thrown) {
      refusal = thrown;
    }
    if (!piece.empty()) co_await http_.stream(piece);
    if (refusal) throw Refusal(*refusal);
    piece.clear();
  }
  co_await http_.end_stream();
}

}  // namespace jobmill::web
