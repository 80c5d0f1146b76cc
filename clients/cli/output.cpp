#include "cli/output.hpp"

#include <poll.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/table.hpp"

namespace jobmill::cli {
namespace {

constexpr std::size_t kOutputBatch = 64 * kKiB;
constexpr std::string_view kEraseLine = "\r\x1b[K";

struct Printer {
  Stream stream = Stream::kOut;
  std::string buffer;
  std::string status;
  bool status_drawn = false;
  bool inside_line = false;  // the terminal's last line is unfinished, so no status may cover it
} printer;

// Unlike write_all(), it copes with a descriptor that another program made non-blocking.
void write_to(Stream stream, std::string_view bytes) {
  pollfd target{static_cast<int>(stream), POLLOUT, 0};
  while (!bytes.empty()) {
    const ssize_t count = ::write(target.fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      ::poll(&target, 1, -1);
    } else if (errno != EINTR) {
      printer.buffer.clear();
      throw_errno("cannot write the output");
    }
  }
}

void erase_status() {
  if (printer.status_drawn) write_to(Stream::kError, kEraseLine);
  printer.status_drawn = false;
}

void draw_status() {
  if (printer.status.empty() || printer.inside_line) return;
  write_to(Stream::kError, "\r" + printer.status + "\x1b[K");
  printer.status_drawn = true;
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

void print(Stream stream, std::string_view bytes) {
  if (bytes.empty()) return;
  if (stream != printer.stream) flush();
  printer.stream = stream;
  printer.buffer += bytes;
  if (printer.buffer.size() >= kOutputBatch) flush();
}

void print_line(std::string_view text) {
  print(Stream::kOut, text);
  print(Stream::kOut, "\n");
}

std::string_view terminal_safe(std::string_view text, std::string& storage) {
  return is_terminal(Stream::kOut) ? storage = printable(text) : text;
}

void print_json_line(std::string_view json) {
  std::string storage;
  print_line(terminal_safe(json, storage));
}

std::string message_line(std::string_view message) {
  return "jobmill: " + printable(message) + '\n';
}

void say(std::string_view message) { print(Stream::kError, message_line(message)); }

void flush() {
  if (printer.buffer.empty()) return;
  if (is_terminal(printer.stream)) {
    erase_status();
    printer.inside_line = printer.buffer.back() != '\n';
  }
  write_to(printer.stream, printer.buffer);
  printer.buffer.clear();
  if (!printer.status_drawn) draw_status();
}

void show_status(std::string_view text) {
  if (!is_terminal(Stream::kError) || variable("TERM") == "dumb") return;
  printer.status = shortened(printable(text), terminal_size(Stream::kError).columns - 1);
  if (text.empty()) erase_status();
  draw_status();
}

bool is_terminal(Stream stream) {
  static const bool kOutIsTerminal = ::isatty(STDOUT_FILENO) == 1;
  static const bool kErrorIsTerminal = ::isatty(STDERR_FILENO) == 1;
  return stream == Stream::kOut ? kOutIsTerminal : kErrorIsTerminal;
}

bool wants_colour() {
  return is_terminal(Stream::kOut) && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

TerminalSize terminal_size(Stream stream) {
  winsize size{};
  ::ioctl(static_cast<int>(stream), TIOCGWINSZ, &size);
  return size.ws_col > 0 && size.ws_row > 0 ? TerminalSize{size.ws_col, size.ws_row}
                                            : TerminalSize{};
}

}  // namespace jobmill::cli
