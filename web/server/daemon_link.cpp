#include "web/daemon_link.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <boost/asio/write.hpp>
#include <jobmill/connection.hpp>

#include "base/json_object.hpp"
#include "base/units.hpp"
#include "client/discovery.hpp"
#include "io/log.hpp"

namespace jobmill::web {
namespace {

Refusal daemon_has_gone() {
  return Refusal::of_missing_daemon(
      "the daemon went away during the call; a durable job with a request_id is safe to send "
      "again");
}

// The daemon says this, with no id, before it closes a connection whose token has ended.
void throw_if_token_ended(const Line& line) {
  if (!line.error || line.id) return;
  Refusal refusal(line.error);
  if (refusal.status != status::kForbidden) return;
  refusal.status = status::kUnauthorized;
  throw Refusal(refusal);
}

}  // namespace

Line::Line(std::string_view whole) : text(whole) {
  client::JsonMembers members{client::JsonView(whole)};
  while (members.next()) {
    const std::string_view name = members.key();
    if (name == "id") id = members.value();
    if (name == "result") result = members.value();
    if (name == "error") error = members.value();
    is_notification = name == "method";
    if (is_notification) return;
  }
}

std::string call_line(std::string_view method, std::string_view params, std::uint64_t id) {
  return fmt::format("{{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"{}\",\"params\":{}}}\n", id,
                     method, params);
}

Async<> DaemonLink::open(const std::string& socket_path, const std::string& token) {
  try {
    Descriptor connected = client::connect_to_daemon(socket_path).descriptor;
    socket_.assign({}, connected.get());
    connected.release();
  } catch (const std::runtime_error& error) {
    static log::Throttle throttle(1, 0.1);
    throttle.write(log::Level::kWarning, error.what());
    throw Refusal::of_missing_daemon("the daemon cannot be reached");
  }
  if (token.empty()) co_return;
  const std::string line = call_line("authenticate", JsonObject().text("token", token).close());
  co_await send(line);
  Line reply = co_await next();
  while (reply.is_notification) reply = co_await next();
  // Anything less would leave it with the rights of this program.
  if (reply.result["token"]) co_return;
  close();
  if (reply.error && !reply.id) throw Refusal(reply.error);
  throw Refusal(status::kUnauthorized, "the token is wrong, revoked or expired");
}

void DaemonLink::close() {
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
}

bool DaemonLink::is_quiet() {
  pollfd watched{socket_.native_handle(), POLLIN};
  return socket_.is_open() && input_.size() == given_ && ::poll(&watched, 1, 0) == 0;
}

// If it fails, the daemon's last lines say why.
Async<> DaemonLink::send(std::string_view bytes) {
  co_await asio::async_write(socket_, asio::buffer(bytes), kWithError);
}

Async<> DaemonLink::send_last(std::string_view bytes) {
  co_await send(bytes);
  ::shutdown(socket_.native_handle(), SHUT_WR);
}

std::optional<Line> DaemonLink::next_at_hand() {
  input_.consume(std::exchange(given_, 0));
  const std::size_t end = input_.view().find('\n', searched_);
  if (end == std::string_view::npos) {
    searched_ = input_.size();
    return std::nullopt;
  }
  given_ = end + 1;
  searched_ = 0;
  const Line line(input_.view().substr(0, end));
  throw_if_token_ended(line);
  return line;
}

Async<std::optional<Line>> DaemonLink::next_if_any() {
  constexpr std::size_t kLeastRead = 16 * kKiB;
  while (true) {
    if (auto line = next_at_hand()) co_return line;
    if (input_.capacity() > 16 * kLeastRead) input_.shrink();
    const std::size_t room = std::max(kLeastRead, input_.size() / 2);
    const auto [error, count] =
        co_await socket_.async_read_some(asio::buffer(input_.prepare(room), room), kWithError);
    if (error == asio::error::eof) co_return std::nullopt;
    if (error) throw daemon_has_gone();
    input_.commit(count);
  }
}

Async<Line> DaemonLink::next() {
  const std::optional<Line> line = co_await next_if_any();
  if (!line) throw daemon_has_gone();
  co_return *line;
}

}  // namespace jobmill::web
