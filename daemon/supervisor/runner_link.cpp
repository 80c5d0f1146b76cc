#include "supervisor/runner_link.hpp"

#include <sys/socket.h>

namespace jobmill::supervisor {

Bell::Bell() {
  std::array<int, 2> pair{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()) != 0) {
    throw_errno("cannot make a link");
  }
  ours.reset(pair[0]);
  theirs.reset(pair[1]);
}

RunnerLink::RunnerLink(io::Loop& loop, link::Table& table, Bell& to_runner, Bell& to_daemon,
                       Listener& listener)
    : loop_(loop),
      listener_(listener),
      writer_(table.ring_to_runner(), std::move(to_runner.ours)),
      reader_(table.ring_to_daemon(), std::move(to_daemon.ours),
              link::RingReader::Writer::kUntrusted),
      room_watch_(loop, writer_.bell(), [this](auto) { answer(writer_, room_watch_); }),
      frames_watch_(loop, reader_.bell(), [this](auto) { answer(reader_, frames_watch_); }) {
  room_watch_.await(io::Watch::kReadable);
  frames_watch_.await(io::Watch::kReadable);
  loop_.add(*this);
}

// A bell only has to wake the loop, which serves both rings at the end of each round.
void RunnerLink::answer(const link::RingEnd& end, io::Watch& watch) {
  end.answer_bell() ? watch.await(io::Watch::kReadable) : listener_.on_closed();
}

bool RunnerLink::flush() {
  if (is_over_ || writer_.unpublished() == 0) return false;
  try {
    writer_.publish();
  } catch (const link::Corrupt& error) {
    give_up(error);
  }
  writer_.wake_reader();
  return !is_backed_up() && std::exchange(was_backed_up_, false);
}

void RunnerLink::work() {
  loop_.note_traffic();
  try {
    reader_.read([this](std::string_view& bytes) { listener_.on_frames(bytes); });
  } catch (const link::Corrupt& error) {
    give_up(error);
  }
}

void RunnerLink::give_up(const link::Corrupt& error) {
  is_over_ = true;
  listener_.on_corrupt(error);
}

void RunnerLink::read_to_end() {
  constexpr int kMostReads = 16;  // more than the ring holds, in case something still writes it
  for (int reads = 0; reads < kMostReads && has_work(); ++reads) work();
  is_over_ = true;
}

void RunnerLink::shut_down() const {
  for (const int bell : {writer_.bell(), reader_.bell()}) ::shutdown(bell, SHUT_RDWR);
}

void RunnerLink::shrink() {
  writer_.shrink();
  reader_.shrink();
}

}  // namespace jobmill::supervisor
