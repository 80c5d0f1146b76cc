// The runner of a plugin in another language. It runs none of the plugin's code, and has one
// thread, which serves the daemon's link and the interpreters' sockets in rounds.
#pragma once

#include "foreign/relay.hpp"
#include "runner/process.hpp"

namespace jobmill::foreign {

class Host {
 public:
  Host();
  [[noreturn]] void serve();

 private:
  void wait_for_events();
  void end_round();
  void look();
  void tidy();
  [[noreturn]] void shut_down();

  void handle(link::Frame& frame);
  void set_up(link::Frame& frame);
  void report();

  void read(Interpreter& interpreter);
  void handle(Interpreter& from, const Message& message);
  void on_ready(Interpreter& from, Catalogue catalogue);
  void on_refused(Interpreter& from, const Refusal& refusal);
  void on_thread(Interpreter& from, const Message& message);
  void on_idle(Interpreter& from, const Message& message);
  void on_pong(Interpreter& from, const Message& message);

  void reap();
  void on_death(Interpreter& dead, int wait_status);

  link::Table table_{link::kTableDescriptor};
  pool::Board board_{link::kBoardDescriptor};
  runner::Outbox outbox_;
  link::RingReader reader_{table_.ring_to_runner(), Descriptor(link::kReadingBellDescriptor),
                           link::RingReader::Writer::kTrusted};
  const Descriptor knocks_;    // readable when another pool has let go of a core
  const Descriptor children_;  // readable when a child has ended
  Instant now_;
  Instant tidy_at_ = Instant::max();

  std::optional<runner::Setup> setup_;
  std::optional<pool::Board> own_board_;  // if it has no row on the daemon's
  std::optional<Staff> staff_;
  std::optional<Relay> relay_;  // once the first interpreter has loaded
  bool was_held_ = false;
  bool was_stalled_ = false;
};

}  // namespace jobmill::foreign
