// The runner's end of one interpreter: its process, its socket and its threads.
#pragma once

#include <functional>
#include <map>

#include "base/byte_buffer.hpp"
#include "base/descriptor.hpp"
#include "foreign/job.hpp"
#include "foreign/pulse.hpp"

namespace jobmill::foreign {

// All that an interpreter is started from.
struct Program {
  std::string interpreter;
  std::string script;
  std::string folder;
  std::string first_message;
};

class Interpreter {
 public:
  enum class Status { kLoading, kReady, kLeaving };

  using LineHandler = std::function<void(std::string_view)>;

  struct Thread {
    pid_t id = 0;              // zero until it has said that it is there
    std::uint64_t handle = 0;  // by which a backtrace names it
    Stint* stint = nullptr;    // never for the loop
    Instant idle_since;
    Duration cpu{};  // in its earlier stints
    long faults = 0;
    bool is_unmade = false;  // and is forgotten once its stint has come back
  };

  // Throws std::system_error.
  Interpreter(const Program& program, Instant now);

  pid_t pid() const { return pid_; }
  int descriptor() const { return socket_.get(); }  // negative once it has been closed

  // Calls `handle` for each whole line that has come. False at the end of the stream.
  bool read(const LineHandler& handle);
  void read_rest(const LineHandler& handle);  // of one that has died
  void flush();
  bool has_unsent() const { return !output_.empty(); }
  void shrink();

  // It ends in its own time, and is killed after `deadline`.
  void dismiss(Instant deadline);
  std::string read_backtrace() const;

  // Gives the stint a thread, which is made if none is idle, or the loop.
  void seat(Stint& stint);
  void unseat(Stint& stint, Instant now);
  void send(Stint& stint, Instant now);
  void tell(std::string_view what, std::int64_t number);
  void answer(std::int64_t job, abi::Reply reply, std::string_view text);
  void send_pings(Instant now);

  Thread* find_thread(ThreadNumber number);
  const std::map<ThreadNumber, Thread>& threads() const { return threads_; }
  std::uint32_t job_threads() const { return threads_.size() - threads_.count(kLoopThread); }
  std::uint32_t idle_threads() const { return idle_.size(); }
  std::optional<Instant> longest_idle_since() const;  // of a thread that can be dismissed
  void add_idle_thread(Instant now);
  void dismiss_idle_thread();
  void note_unmade(ThreadNumber number);
  void note_job_with_loop(const Job& job, Instant now);

  // Of stints.
  std::uint32_t count() const { return on_threads_ + on_loop_; }
  std::uint32_t count(Way way) const { return way == Way::kLoop ? on_loop_ : on_threads_; }
  Pulse& pulse(Way way) { return way == Way::kLoop ? loop_pulse_ : thread_pulse_; }
  bool has_worker(Way way) const {
    return way == Way::kLoop ? threads_.contains(kLoopThread) : !idle_.empty();
  }
  bool has_room(Way way, Instant now);

  Status status = Status::kLoading;
  Instant deadline;  // for loading or leaving
  Instant idle_since;
  bool is_for_alone = false;
  pool::Load load = 0;              // of its stints' claims
  std::int64_t job_with_loop = -1;  // as its last pong said

  std::size_t memory = 0;
  std::size_t warm_memory = 0;  // once each task that it has run had run once
  std::vector<bool> has_run;    // by task
  bool is_worn = false;         // it has leaked

 private:
  ssize_t receive(const LineHandler& handle);
  ThreadNumber add_thread();
  void forget_thread(ThreadNumber number);
  std::vector<ThreadNumber>::const_iterator first_dismissible() const;

  Descriptor socket_;
  Descriptor faults_;
  pid_t pid_ = 0;
  ByteBuffer input_;
  std::size_t searched_ = 0;  // bytes of input_ that are known to hold no line break
  ByteBuffer output_;

  std::map<ThreadNumber, Thread> threads_{{kMainThread, {}}};
  std::vector<ThreadNumber> idle_{kMainThread};  // the longest idle first
  ThreadNumber next_thread_ = kMainThread + 1;
  std::uint32_t on_threads_ = 0;
  std::uint32_t on_loop_ = 0;
  Pulse thread_pulse_;
  Pulse loop_pulse_;
  Duration attributed_stall_{};  // of the loop
};

}  // namespace jobmill::foreign
