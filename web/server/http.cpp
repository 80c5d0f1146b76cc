#include "web/http.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <boost/asio/write.hpp>

#include "base/units.hpp"

namespace jobmill::web {
namespace {

constexpr std::size_t kLongestHead = 16 * kKiB;

// A call around it must still fit the daemon's line.
constexpr std::size_t kLongestBody = kMaxLineBytes - kKiB;

constexpr Duration kTimeForHead = std::chrono::seconds(10);
constexpr Duration kTimeIdle = std::chrono::seconds(75);
constexpr Duration kTimeToRead = std::chrono::minutes(5);  // for a client that has stopped reading
constexpr Duration kTimeToLeave = std::chrono::seconds(2);

// A body has the time for a head, and this much more for each KiB that has come.
constexpr Duration kTimeForKiB = std::chrono::milliseconds(50);

constexpr std::string_view kForEveryResponse =
    "X-Content-Type-Options: nosniff\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n";

constexpr std::string_view kForPages =
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'\r\n"
    "Cross-Origin-Opener-Policy: same-origin\r\n"
    "Referrer-Policy: same-origin\r\n";

Refusal refusal_for(const boost::system::error_code& error) {
  if (error == http::error::body_limit) {
    return {status::kTooLarge, "a body may have 16 MiB less 1 KiB"};
  }
  if (error == http::error::header_limit) {
    return {status::kHeaderTooLarge, "a request's head may have 16 KiB"};
  }
  return {status::kBadRequest, "this is not HTTP/1.1: " + error.message()};
}

}  // namespace

HttpConnection::HttpConnection(Socket socket) : socket_(std::move(socket)) {
  boost::system::error_code ignored;
  std::ignore = socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
  std::ignore = socket_.set_option(asio::socket_base::keep_alive(true), ignored);
  peer_ = socket_.remote_endpoint(ignored).address().to_string();
}

Async<> HttpConnection::start_tls(asio::ssl::context& context) {
  deadline_ = coarse_now() + kTimeForHead;
  tls_.emplace(socket_, context);
  const auto [error] = co_await tls_->async_handshake(asio::ssl::stream_base::server, kWithError);
  if (error) throw Hangup();
}

// Gives whether it has all that is wanted.
bool HttpConnection::parse(bool with_body) {
  parser_->eager(with_body);
  const auto is_done = [&] { return with_body ? parser_->is_done() : parser_->is_header_done(); };
  while (!is_done() && !input_.empty()) {
    boost::system::error_code error;
    input_.consume(parser_->put(asio::buffer(input_.view()), error));
    // The parser does not bound the line before a chunk.
    if (error == http::error::need_more && input_.size() <= kLongestHead) return false;
    if (error == http::error::need_more) error = http::error::header_limit;
    if (error) throw refusal_for(error);
  }
  return is_done();
}

Async<> HttpConnection::read_some() {
  const std::size_t room = parser_->is_header_done() ? 64 * kKiB : 4 * kKiB;
  const auto buffer = asio::buffer(input_.prepare(room), room);
  auto reading = tls_ ? tls_->async_read_some(buffer, kWithError)
                      : socket_.async_read_some(buffer, kWithError);
  const auto [error, count] = co_await std::move(reading);
  if (error) throw Hangup();
  input_.commit(count);
}

Async<> HttpConnection::read_head() {
  deadline_ = coarse_now() + (parser_ ? kTimeIdle : kTimeForHead);
  if (input_.capacity() > kLongestHead) input_.shrink();
  if (output_.capacity() > kLongestHead) output_.shrink();
  parser_.emplace();
  parser_->header_limit(kLongestHead);
  parser_->body_limit(kLongestBody);
  is_streaming_ = false;
  can_go_on_ = false;
  while (!parse(false)) {
    if (parser_->got_some()) deadline_ = std::min(deadline_, coarse_now() + kTimeForHead);
    co_await read_some();
  }
  deadline_ = Instant::max();
}

std::size_t HttpConnection::most_body_bytes() const {
  return parser_->is_done() ? 0 : parser_->content_length().value_or(kLongestBody);
}

Async<> HttpConnection::read_body() {
  if (parse(true)) co_return;
  if (boost::beast::iequals(request()[http::field::expect], "100-continue")) {
    output_.append("HTTP/1.1 100 Continue\r\n\r\n");
    co_await write_output();
  }
  const Instant start = coarse_now();
  do {
    deadline_ = start + kTimeForHead + kTimeForKiB * (request().body().size() / kKiB);
    co_await read_some();
  } while (!parse(true));
  deadline_ = Instant::max();
}

void HttpConnection::write_head(const Response& response, std::string_view length) {
  // What is left of a body that was not read would pass for the next request.
  const bool is_whole = parser_->is_header_done() && parser_->is_done();
  can_go_on_ = is_whole && request().keep_alive() && request().version() > 10;
  const std::string_view reason = http::obsolete_reason(static_cast<http::status>(response.status));
  output_.append("HTTP/1.1 ", std::to_string(response.status), " ", reason,
                 "\r\nContent-Type: ", response.type,
                 "\r\nCache-Control: ", response.may_be_kept ? "no-cache\r\n" : "no-store\r\n",
                 length, response.headers, kForEveryResponse,
                 request().method() != http::verb::post ? kForPages : "",
                 can_go_on_ ? "\r\n" : "Connection: close\r\n\r\n");
}

Async<> HttpConnection::write_output() {
  while (!output_.empty()) {
    deadline_ = coarse_now() + kTimeToRead;
    const auto buffer = asio::buffer(output_.view());
    auto writing = tls_ ? tls_->async_write_some(buffer, kWithError)
                        : socket_.async_write_some(buffer, kWithError);
    const auto [error, count] = co_await std::move(writing);
    if (error) throw Hangup();
    output_.consume(count);
  }
  deadline_ = Instant::max();
}

Async<> HttpConnection::respond(const Response& response) {
  const bool has_body =
      response.status != status::kNoContent && response.status != status::kNotModified;
  write_head(response, has_body ? fmt::format("Content-Length: {}\r\n", response.body.size()) : "");
  if (request().method() != http::verb::head) output_.append(response.body);
  return write_output();
}

// HTTP/1.0 has no chunks, and there the end of the connection is the end of the stream.
Async<> HttpConnection::stream(std::string_view piece) {
  const bool has_chunks = request().version() > 10;
  if (!is_streaming_) {
    // That header asks nginx to pass each piece on at once.
    write_head({.type = kJsonLines, .headers = "X-Accel-Buffering: no\r\n"},
               has_chunks ? "Transfer-Encoding: chunked\r\n" : "");
    is_streaming_ = true;
  }
  if (has_chunks) {
    output_.append(fmt::format("{:x}\r\n", piece.size()), piece, "\r\n");
  } else {
    output_.append(piece);
  }
  return write_output();
}

Async<> HttpConnection::end_stream() { return stream(""); }

Async<> HttpConnection::say_goodbye() {
  deadline_ = coarse_now() + kTimeToLeave;
  if (tls_) co_await tls_->async_shutdown(kWithError);
  ::shutdown(socket_.native_handle(), SHUT_WR);
  constexpr std::size_t kAtOnce = 64 * kKiB;
  while (true) {
    const auto [error, count] = co_await socket_.async_read_some(
        asio::buffer(input_.prepare(kAtOnce), kAtOnce), kWithError);
    if (error) co_return;
  }
}

bool HttpConnection::has_hung_up() {
  pollfd watched{socket_.native_handle(), POLLRDHUP};
  return deadline_ == Instant::max() && ::poll(&watched, 1, 0) > 0;
}

void HttpConnection::close() {
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
}

}  // namespace jobmill::web
