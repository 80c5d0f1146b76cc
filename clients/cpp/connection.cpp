#include <sys/random.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <jobmill/bytes.hpp>
#include <jobmill/connection.hpp>
#include <ranges>

#include "base/byte_buffer.hpp"
#include "base/job_token.hpp"
#include "base/spinner.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "client/discovery.hpp"

namespace jobmill::client {
namespace {

constexpr std::size_t kReadSize = 96 * kKiB;  // a larger buffer would be mapped afresh
constexpr std::string_view kIdDigits = "0123456789abcdefghijklmnopqrstuvwxyz";
constexpr std::size_t kIdLength = 15;  // 77 bits, and no allocation in a std::string

CallId to_call_id(JsonView id) {
  CallId call = 0;
  std::from_chars(id.text().begin(), id.text().end(), call);
  return call;
}

Message decode_message(std::string_view line) {
  Message message;
  for (JsonMembers members{JsonView(line)}; members.next();) {
    const std::string_view key = members.key();
    const JsonView value = members.value();
    if (key == "id") {
      message.call = to_call_id(value);
    } else if (key == "result" || key == "error") {
      message.kind = key == "result" ? Message::Kind::kResult : Message::Kind::kRefusal;
      message.body = value;
    } else if (key == "method" && value.is_string()) {
      message.method = value.text().substr(1, value.text().size() - 2);
    } else if (key == "params") {
      message.call = to_call_id(value["id"]);
      message.body = value;
    }
  }
  if (message.body.text().empty() && message.method.empty()) {
    throw ConnectionError("the socket does not speak Jobmill's protocol; it sent " +
                          quoted_name(line));
  }
  return message;
}

int milliseconds_until(Deadline deadline) {
  if (deadline == kNoDeadline) return -1;
  const auto left = std::clamp<Duration>(deadline - Clock::now(), {}, std::chrono::hours(24));
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
}

}  // namespace

Refusal::Refusal(JsonView error)
    : std::runtime_error(error["message"].string()), reason_(error["data"]["reason"].string()) {
  if (reason_.empty()) reason_ = "invalid";
}

struct Connection::State {
  void write_some() {
    if (output.empty()) return;
    const ssize_t count =
        ::send(socket.descriptor.get(), output.data(), output.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count > 0) output.consume(count);
    // The daemon has gone. Reading reports that, after any replies that it left behind.
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET)) output.clear();
  }

  void read_some() {
    const ssize_t count =
        ::recv(socket.descriptor.get(), input.prepare(kReadSize), kReadSize, MSG_DONTWAIT);
    if (count > 0) {
      input.commit(count);
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
      throw ConnectionError("the daemon at " + printable(socket.path) +
                            " closed the connection; its log says why");
    }
  }

  void wait(Deadline deadline) {
    const auto ready = [&](int timeout) { return ::poll(polled.data(), polled.size(), timeout); };
    if (ready(0) != 0 || milliseconds_until(deadline) == 0) return;
    if (!spinner.spin([&] { return ready(0) != 0; })) ready(milliseconds_until(deadline));
  }

  // Inside a command, what it submits is its job's owner's. If the token is refused, so is each
  // call.
  void present_token() {
    const char* token = std::getenv(kTokenName);
    if (token == nullptr || !std::string_view(token).starts_with(token_mark_for(socket.path))) {
      return;
    }
    output.append(R"({"jsonrpc":"2.0","method":"authenticate","params":{"token":)");
    output.append(json_string(token));
    output.append("}}\n");
  }

  DaemonSocket socket;
  ByteBuffer input;
  ByteBuffer output;
  std::size_t searched = 0;  // bytes of `input` known to hold no line break
  std::vector<pollfd> polled;
  Spinner spinner;
};

Connection::Connection(const std::string& socket_path) : state_(std::make_unique<State>()) {
  state_->socket = connect_to_daemon(socket_path);
  state_->present_token();
}

Connection::Connection(Connection&& other) noexcept = default;
Connection& Connection::operator=(Connection&& other) noexcept = default;
Connection::~Connection() = default;

void Connection::send(CallId call, std::string_view method,
                      std::initializer_list<std::string_view> params) {
  constexpr std::size_t kEnvelopeBytes = 80;
  constexpr std::size_t kLongestId = 20;
  std::size_t most = kEnvelopeBytes + method.size();
  for (const std::string_view piece : params) most += piece.size();

  char* const start = state_->output.prepare(most);
  char* end = start;
  const auto put = [&](std::string_view text) { end = std::ranges::copy(text, end).out; };
  put(R"({"jsonrpc":"2.0","id":)");
  end = std::to_chars(end, end + kLongestId, call).ptr;
  put(R"(,"method":")");
  put(method);
  put(R"(","params":)");
  for (const std::string_view piece : params) put(piece);
  put("}");

  const std::string_view line(start, end);
  if (line.size() > kMaxLineBytes) {
    throw std::invalid_argument("the call is larger than the limit of " +
                                format_size(kMaxLineBytes) + "; pass a file's path instead");
  }
  if (line.contains('\n')) std::replace(start, end, '\n', ' ');
  put("\n");
  state_->output.commit(end - start);
}

void Connection::exchange(Deadline deadline, std::span<pollfd> others) {
  State& state = *state_;
  state.write_some();
  const short events = state.output.empty() ? POLLIN : POLLIN | POLLOUT;
  state.polled.assign(others.begin(), others.end());
  state.polled.push_back({state.socket.descriptor.get(), events, 0});
  state.wait(deadline);
  std::copy_n(state.polled.begin(), others.size(), others.begin());
  const short happened = state.polled.back().revents;
  if ((happened & POLLOUT) != 0) state.write_some();
  if ((happened & ~POLLOUT) != 0) state.read_some();
}

std::optional<Message> Connection::next() {
  const std::string_view held = state_->input.view();
  const std::size_t end = held.find('\n', state_->searched);
  state_->searched = end == std::string_view::npos ? held.size() : 0;
  if (end == std::string_view::npos) return std::nullopt;
  state_->input.consume(end + 1);
  return decode_message(held.substr(0, end));
}

std::size_t Connection::unsent_bytes() const { return state_->output.size(); }

int Connection::descriptor() const { return state_->socket.descriptor.get(); }

const std::string& Connection::socket_path() const { return state_->socket.path; }

bool Connection::daemon_is_same_user() const {
  return served_by_this_user(state_->socket.descriptor);
}

RequestIds::RequestIds() {
  std::array<std::uint16_t, kIdLength> random{};
  if (::getentropy(random.data(), sizeof random) != 0) throw_errno("cannot make a request_id");
  for (const std::uint16_t number : random) last_ += kIdDigits[number % kIdDigits.size()];
}

const std::string& RequestIds::next() {
  for (char& digit : std::views::reverse(last_)) {
    digit = kIdDigits[(kIdDigits.find(digit) + 1) % kIdDigits.size()];
    if (digit != kIdDigits.front()) break;
  }
  return last_;
}

}  // namespace jobmill::client
