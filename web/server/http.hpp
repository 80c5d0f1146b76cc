// One client's connection: reads its requests and writes the responses, with or without TLS, and
// within deadlines.
#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/byte_buffer.hpp"
#include "base/clock.hpp"
#include "web/asio.hpp"
#include "web/refusal.hpp"

namespace jobmill::web {

namespace http = boost::beast::http;
using Socket = asio::basic_stream_socket<asio::ip::tcp, Executor>;
using Request = http::request<http::string_body>;

inline std::string_view header(const Request& request, auto name) { return request[name]; }

inline constexpr std::string_view kJson = "application/json";
inline constexpr std::string_view kJsonLines = "application/x-ndjson";

struct Response {
  int status = status::kOk;
  std::string_view type = kJson;
  std::string_view body;
  std::string_view headers;  // whole lines, with nothing of the client's in them
  bool may_be_kept = false;  // by a cache that asks before it uses it
};

// The client has gone, or has been cut off.
struct Hangup : std::exception {};

// Its coroutines throw Hangup, and those that read also Refusal.
class HttpConnection {
 public:
  explicit HttpConnection(Socket socket);

  Async<> start_tls(asio::ssl::context& context);

  Async<> read_head();
  Async<> read_body();
  Request& request() { return parser_->get(); }
  std::size_t most_body_bytes() const;

  Async<> respond(const Response& response);

  // A response of unknown length. Each piece is on its way when the call returns.
  Async<> stream(std::string_view piece);
  Async<> end_stream();
  bool is_streaming() const { return is_streaming_; }

  // After a response: whether a further request may follow.
  bool can_go_on() const { return can_go_on_; }
  // Lets the client read the last response, which unread input would have the kernel discard.
  Async<> say_goodbye();

  // For whoever watches all connections. One that waits for the daemon has no deadline.
  bool is_overdue(Instant now) const { return now >= deadline_; }
  bool has_hung_up();
  void close();
  bool is_closed() const { return !socket_.is_open(); }

  const std::string& peer() const { return peer_; }

 private:
  bool parse(bool with_body);
  Async<> read_some();
  Async<> write_output();
  void write_head(const Response& response, std::string_view length);

  Socket socket_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
  std::string peer_;
  ByteBuffer input_;
  ByteBuffer output_;
  std::optional<http::request_parser<http::string_body>> parser_;
  Instant deadline_ = Instant::max();
  bool is_streaming_ = false;
  bool can_go_on_ = true;
};

}  // namespace jobmill::web
