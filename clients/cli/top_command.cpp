// top: the stats as a live view that fills the terminal.
#include <termios.h>

#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/interrupt.hpp"
#include "cli/session.hpp"
#include "cli/stats_view.hpp"

namespace jobmill::cli {
namespace {

// The alternate screen with no cursor and no echo, while this object lives.
class FullScreen {
 public:
  FullScreen() : has_keys_(::tcgetattr(STDIN_FILENO, &before_) == 0) {
    termios keys = before_;
    keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    keys.c_cc[VSUSP] = keys.c_cc[VQUIT] = _POSIX_VDISABLE;  // they would leave the screen as it is
    if (has_keys_) ::tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    std::signal(SIGWINCH, [](int) {});  // ends the wait for a key, for a new frame at once
    print(Stream::kOut, "\x1b[?1049h\x1b[?25l");
    flush();
  }

  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;

  ~FullScreen() {
    if (has_keys_) ::tcsetattr(STDIN_FILENO, TCSANOW, &before_);
    print(Stream::kOut, "\x1b[?25h\x1b[?1049l");
  }

  static void draw(const Lines& frame) {
    // Erasing comes first, since after a full line it would take the last character.
    std::string text = "\x1b[H";
    for (const std::string& line : frame) {
      text += (&line == frame.data() ? "\x1b[K" : "\n\x1b[K") + line;
    }
    if (frame.size() < terminal_size(Stream::kOut).rows) text += "\n\x1b[J";
    print(Stream::kOut, text);
    flush();
  }

  // Waits until the deadline or a change of size. False if the user wants to leave.
  bool wait(Instant deadline) const {
    std::array events{pollfd{has_keys_ ? STDIN_FILENO : -1, POLLIN, 0}, interrupt_event()};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    ::poll(events.data(), events.size(), static_cast<int>(std::max(left.count(), 0L)));
    char key = 0;
    const bool closed = events[0].revents != 0 && ::read(STDIN_FILENO, &key, 1) != 1;
    return !closed && key != 'q' && !interrupted();
  }

 private:
  termios before_{};
  bool has_keys_;
};

Lines next_frame(Session& session, TopView& view, bool add_sample) {
  const Reply stats = session.call("stats");
  if (add_sample) view.add_sample(stats.json(), Clock::now());
  const Reply running =
      session.call("list", ObjectText().bytes("state", "running").json("limit", "1000"));
  return view.frame(stats.json(), running["jobs"], terminal_size(Stream::kOut));
}

void show_live(Session& session, Duration interval) {
  TopView view;
  const FullScreen screen;
  Instant due = Clock::now();
  do {
    const bool is_due = Clock::now() >= due;
    if (is_due) due = Clock::now() + interval;
    FullScreen::draw(next_frame(session, view, is_due));
  } while (screen.wait(due));
}

}  // namespace

int top_command(CommandLine& line) {
  Duration interval = std::chrono::seconds(1);
  bool once = false;
  line.option("--interval", "DURATION", "Between updates; default 1s",
              [&](const std::string& value) {
                interval = parse_duration(value);
                if (interval < std::chrono::milliseconds(50) || interval > std::chrono::hours(1)) {
                  throw Error("must be from 50ms to 1h");
                }
              });
  line.flag("--once", "Print one frame, as when stdout is no terminal", once);
  line.parse(0);
  if (line.json()) throw Error("top has no JSON; 'jobmill stats --json' has the same figures");

  Session session(line);
  if (once || !is_terminal(Stream::kOut)) {
    TopView view;
    for (const std::string& text : next_frame(session, view, true)) print_line(text);
    return kSuccess;
  }
  catch_interrupts();
  show_live(session, interval);
  die_if_interrupted();
  return kSuccess;
}

}  // namespace jobmill::cli
