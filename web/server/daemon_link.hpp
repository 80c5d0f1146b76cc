// One connection to the daemon, with the rights of one token.
#pragma once

#include <boost/asio/local/stream_protocol.hpp>
#include <optional>

#include "base/byte_buffer.hpp"
#include "web/asio.hpp"
#include "web/refusal.hpp"

namespace jobmill::web {

// A line from the daemon. It lasts until the next is read.
struct Line {
  explicit Line(std::string_view whole);

  std::string_view text;
  bool is_notification = false;
  client::JsonView id;  // these three are absent in the reply to a batch
  client::JsonView result;
  client::JsonView error;
};

// Its coroutines throw Refusal: 401 once the token has ended, and 503 once the daemon has gone.
class DaemonLink {
 public:
  explicit DaemonLink(const Executor& executor) : socket_(executor) {}

  // With an empty token it has this program's own rights.
  Async<> open(const std::string& socket_path, const std::string& token);
  void close();

  // Whether it is open, and has nothing to say. That rules out a daemon that has gone since.
  bool is_quiet();

  Async<> send(std::string_view bytes);
  Async<> send_last(std::string_view bytes);  // and then the end of the stream

  // Nothing at the end of the stream, which next() counts as a loss.
  Async<std::optional<Line>> next_if_any();
  Async<Line> next();
  // Without waiting.
  std::optional<Line> next_at_hand();

 private:
  asio::basic_stream_socket<asio::local::stream_protocol, Executor> socket_;
  ByteBuffer input_;
  std::size_t given_ = 0;     // bytes of input_, in the last line
  std::size_t searched_ = 0;  // after those, known to hold no line break
};

// With the number 1, unless another is given.
std::string call_line(std::string_view method, std::string_view params, std::uint64_t id = 1);

}  // namespace jobmill::web
