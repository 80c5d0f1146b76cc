// A session's reading side: from bytes to lines, and from lines to calls.
#include "api/dispatch.hpp"
#include "base/text.hpp"
#include "server/session.hpp"

namespace jobmill::server {
namespace {

constexpr std::size_t kLongLine = 256 * kKiB;

// Few enough that runners and client can work on one part of a burst while the next is read.
constexpr std::size_t kLinesInRead = 384;
constexpr std::size_t kShortLine = 128;

Error line_too_long() {
  return {Reason::kTooLarge,
          "the line is longer than " + format_size(kMaxLineBytes) + "; pass large data as a file"};
}

}  // namespace

void Session::on_event(io::Watch::Event event) {
  ask_attention();
  if (event == io::Watch::kHungUp) hung_up_ = true;
  if (event != io::Watch::kReadable || paused_) return;
  const std::size_t usual_line = std::max({kShortLine, last_line_size_, searched_});
  if (channel_.read(kLinesInRead * usual_line) == io::Channel::Read::kEnd) {
    input_ended_ = true;
    channel_.input.append("\n");  // the last line may lack its end
  }
  take_lines();
}

void Session::take_lines() {
  ask_attention();
  last_progress_ = service().engine.now();
  ByteBuffer& input = channel_.input;
  paused_ = false;
  while (!input.empty()) {
    const std::size_t end = input.view().find('\n', searched_);
    if (end == std::string_view::npos) {
      searched_ = input.size();
      break;
    }
    if (is_full()) {
      paused_ = true;
      return;
    }
    if (!skips_line_) handle_line(input.view().substr(0, end));
    skips_line_ = false;
    input.consume(end + 1);
    last_line_size_ = end;
    searched_ = 0;
    if (long_line_since_) end_long_line();
  }
  if (skips_line_ || input.size() > kMaxLineBytes + 1) {
    if (!skips_line_) refuse_line(line_too_long());
    skips_line_ = true;
    input.clear();
    searched_ = 0;
    end_long_line();
  }
  paused_ = !may_receive();
}

// Only a few of a user's connections may be in the middle of a long line at once.
bool Session::may_receive() {
  if (searched_ < kLongLine || long_line_since_) return true;
  if (account_->long_lines == kMostLongLines || account_is_full()) return false;
  ++account_->long_lines;
  long_line_since_ = service().engine.now();
  stall_timer_.fire_by(*long_line_since_ + service().settings.results.stall_timeout);
  return true;
}

void Session::end_long_line() {
  if (long_line_since_) --account_->long_lines;
  long_line_since_.reset();
}

void Session::handle_line(std::string_view line) {
  if (!line.starts_with('{') || !line.ends_with('}')) {
    line = trimmed(without_byte_order_mark(line));
    if (line.empty()) return;
  }
  protocol::JsonValue message;
  try {
    if (line.size() > kMaxLineBytes) throw line_too_long();
    message = service().json.read_padded(line);
  } catch (const Error& error) {
    refuse_line(error);
    return;
  }
  if (message.is_array()) {
    handle_batch(message);
  } else {
    handle_call(message, 0);
  }
}

void Session::handle_batch(protocol::JsonValue batch) {
  std::size_t count = 0;
  batch.for_each_element([&count](protocol::JsonValue) { ++count; });
  const std::size_t capacity = service().settings.results.capacity;
  if (count == 0) {
    refuse_line({Reason::kInvalidRequest, "a batch must hold at least one call"});
  } else if (count > capacity) {
    refuse_line({Reason::kTooLarge,
                 fmt::format("the batch has {} calls, and results.capacity is {}; split it", count,
                             capacity)});
  } else {
    const std::uint32_t number = results_.open_batch();
    batch.for_each_element([&](protocol::JsonValue message) { handle_call(message, number); });
    results_.release(number);
  }
}

void Session::handle_call(protocol::JsonValue message, std::uint32_t batch) {
  protocol::Call call;
  bool has_place = false;
  const auto take_place = [&] {
    if (call.id.empty() || has_place) return;
    has_place = true;
    results_.take_place();
    if (batch != 0) results_.hold(batch);
  };
  try {
    protocol::read_call(message, call);
    take_place();
    api::call_method(*this, {call.id, batch}, call.method, call.params);
  } catch (const Error& error) {
    take_place();
    answer({call.id, batch}, [&](ByteBuffer& out, std::string_view id) {
      protocol::write_error(out, id, error, api::request_id_in(call.params));
    });
  }
}

void Session::refuse_line(const Error& error) {
  results_.take_place();
  answer({"null"},
         [&](ByteBuffer& out, std::string_view id) { protocol::write_error(out, id, error); });
}

}  // namespace jobmill::server
