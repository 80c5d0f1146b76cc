#include "foreign/interpreter.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <jobmill/bytes.hpp>

#include "base/invariant.hpp"
#include "base/spawn.hpp"
#include "pool/threads.hpp"

namespace jobmill::foreign {
namespace {

constexpr Duration kTimeToLoad = std::chrono::minutes(5);

// An interpreter counts characters, each of which may take six bytes.
constexpr std::size_t kLongestLine = 7 * kMaxLineBytes;

std::map<std::string, std::string> own_environment() {
  std::map<std::string, std::string> variables;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view entry = *each;
    const std::size_t equals = entry.find('=');
    variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return variables;
}

std::string_view name_of(abi::Reply reply) {
  if (reply == abi::Reply::kDone) return "done";
  return reply == abi::Reply::kRunEnds ? "run_ends" : "refused";
}

}  // namespace

Interpreter::Interpreter(const Program& program, Instant now)
    : deadline(now + kTimeToLoad), idle_since(now), faults_(::memfd_create("faults", MFD_CLOEXEC)) {
  std::array<int, 2> ends{};
  if (!faults_ || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_errno(program.interpreter);
  }
  socket_.reset(ends[0]);
  const Descriptor theirs(ends[1]);
  widen(socket_.get());
  widen(theirs.get());

  pool::set_prompt(false);  // or it would inherit that
  pid_ = spawn({.program = program.interpreter,
                .argv = {program.interpreter, program.script, "--serve"},
                .environment = own_environment(),
                .cwd = program.folder,
                .descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, theirs.get(),
                                link::kPluginDescriptor, faults_.get()},
                .dies_with_thread = true});
  pool::set_prompt(true);
  output_.append(program.first_message, "\n");
}

bool Interpreter::read(const LineHandler& handle) {
  const ssize_t count = receive(handle);
  if (count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR))) return true;
  socket_.reset();
  output_.clear();
  return false;
}

void Interpreter::read_rest(const LineHandler& handle) {
  while (receive(handle) > 0) continue;
}

// Gives what recv() did.
ssize_t Interpreter::receive(const LineHandler& handle) {
  constexpr std::size_t kAtOnce = 256 * kKiB;
  const ssize_t count = ::recv(socket_.get(), input_.prepare(kAtOnce), kAtOnce, MSG_DONTWAIT);
  if (count <= 0) return count;
  input_.commit(count);
  while (true) {
    const std::size_t end = input_.view().find('\n', searched_);
    if (end == std::string_view::npos) break;
    handle(input_.view().substr(0, end));
    input_.consume(end + 1);
    searched_ = 0;
  }
  searched_ = input_.size();
  if (searched_ > kLongestLine) throw link::Corrupt("its interpreter sent a line with no end");
  return count;
}

void Interpreter::flush() {
  if (output_.empty()) return;
  const ssize_t count =
      ::send(socket_.get(), output_.data(), output_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count >= 0) {
    output_.consume(count);
  } else if (errno != EAGAIN && errno != EINTR) {
    output_.clear();  // read() finds out why
  }
}

void Interpreter::shrink() {
  input_.shrink();
  output_.shrink();
}

void Interpreter::dismiss(Instant kill_at) {
  status = Status::kLeaving;
  deadline = kill_at;
  ::shutdown(socket_.get(), SHUT_WR);
}

std::string Interpreter::read_backtrace() const {
  ::lseek(faults_.get(), 0, SEEK_SET);
  return read_all(faults_.get()).value_or("");
}

void Interpreter::seat(Stint& stint) {
  stint.home = this;
  load += stint.claim.load;
  if (stint.way == Way::kLoop) {
    if (threads_.try_emplace(kLoopThread).second) tell("add", kLoopThread);
    stint.thread = kLoopThread;
    ++on_loop_;
    return;
  }
  if (stint.way == Way::kAlone) {
    invariant(count() == 0, "a job that is to be alone gets an idle process");
    stint.thread = kMainThread;
  } else {
    stint.thread = idle_.empty() ? add_thread() : idle_.back();
  }
  if (!idle_.empty() && idle_.back() == stint.thread) {
    idle_.pop_back();
  } else {
    std::erase(idle_, stint.thread);
  }
  threads_.at(stint.thread).stint = &stint;
  ++on_threads_;
}

void Interpreter::unseat(Stint& stint, Instant now) {
  load -= stint.claim.load;
  idle_since = now;
  if (stint.way == Way::kLoop) {
    --on_loop_;
    return;
  }
  --on_threads_;
  Thread& thread = threads_.at(stint.thread);
  thread.stint = nullptr;
  thread.idle_since = now;
  idle_.push_back(stint.thread);
  if (thread.is_unmade) forget_thread(stint.thread);
}

void Interpreter::send(Stint& stint, Instant now) {
  stint.sent_at = now;
  stint.sending = pulse(stint.way).note_sending();
  stint.stalled_before = loop_pulse_.time_stalled(now);
  output_.append("[\"run\",", std::to_string(stint.thread), ",",
                 std::to_string(stint.jobs.front()->fields.task), ",");
  std::size_t bytes = 0;
  for (const Job* job : stint.jobs) {
    output_.append(bytes == 0 ? "[" : ",", std::to_string(job->number()));
    bytes += job->line.size();
  }
  output_.append("],", std::to_string(bytes), "]\n");
  for (const Job* job : stint.jobs) output_.append(job->line);
}

void Interpreter::tell(std::string_view what, std::int64_t number) {
  output_.append("[\"", what, "\",", std::to_string(number), "]\n");
}

void Interpreter::answer(std::int64_t job, abi::Reply reply, std::string_view text) {
  const std::string message = reply == abi::Reply::kRefused ? json_string(text) : "";
  output_.append("[\"answer\",", std::to_string(job), ",\"", name_of(reply), "\",",
                 message.empty() ? text : message, "]\n");
}

// The threads' ping also asks who has the loop, so it goes out for coroutines too.
void Interpreter::send_pings(Instant now) {
  if (loop_pulse_.wants_ping(on_loop_, now) && threads_.contains(kLoopThread)) {
    loop_pulse_.note_ping(now);
    tell("ping", kLoopThread);
  }
  if (thread_pulse_.wants_ping(on_threads_ + std::min(on_loop_, 1U), now)) {
    thread_pulse_.note_ping(now);
    tell("ping", kMainThread);
  }
}

bool Interpreter::has_room(Way way, Instant now) {
  return pulse(way).has_room(count(way), now) && !thread_pulse_.is_stalled(now);
}

Interpreter::Thread* Interpreter::find_thread(ThreadNumber number) {
  const auto found = threads_.find(number);
  return found != threads_.end() ? &found->second : nullptr;
}

ThreadNumber Interpreter::add_thread() {
  const ThreadNumber number = next_thread_++;
  threads_.try_emplace(number);
  tell("add", number);
  return number;
}

void Interpreter::add_idle_thread(Instant now) {
  idle_.push_back(add_thread());
  threads_.at(idle_.back()).idle_since = now;
}

std::vector<ThreadNumber>::const_iterator Interpreter::first_dismissible() const {
  return std::ranges::find_if(idle_, [](ThreadNumber number) { return number != kMainThread; });
}

std::optional<Instant> Interpreter::longest_idle_since() const {
  const auto first = first_dismissible();
  if (first == idle_.end()) return std::nullopt;
  return threads_.at(*first).idle_since;
}

void Interpreter::dismiss_idle_thread() {
  const ThreadNumber number = *first_dismissible();
  tell("dismiss", number);
  forget_thread(number);
}

void Interpreter::note_unmade(ThreadNumber number) {
  Thread& thread = threads_.at(number);
  thread.is_unmade = true;
  if (thread.stint == nullptr) forget_thread(number);
}

// The stall so far is its own doing, unless it was put down to another.
void Interpreter::note_job_with_loop(const Job& job, Instant now) {
  if (!loop_pulse_.is_stalled(now)) return;
  job_with_loop = job.number();
  const Duration stalled = loop_pulse_.time_stalled(now);
  job.stint->held_loop += std::min(stalled - attributed_stall_, loop_pulse_.silence(now));
  attributed_stall_ = stalled;
}

void Interpreter::forget_thread(ThreadNumber number) {
  std::erase(idle_, number);
  threads_.erase(number);
}

}  // namespace jobmill::foreign
