#include "foreign/host.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "base/memory.hpp"
#include "foreign/autopsy.hpp"

namespace jobmill::foreign {
namespace {

using link::Type;
using Status = Interpreter::Status;

constexpr Duration kQuietBeforeTidying = std::chrono::seconds(1);
constexpr Duration kTimeToStop = std::chrono::seconds(1);

Descriptor watch_children() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGCHLD);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

void poll_until(std::span<pollfd> watched, Instant deadline) {
  const auto left = std::max(deadline - Clock::now(), Duration::zero()).count();
  const timespec timeout{left / std::nano::den, left % std::nano::den};
  ::ppoll(watched.data(), watched.size(), deadline == Instant::max() ? nullptr : &timeout, nullptr);
}

void drain(int descriptor) {
  std::array<char, sizeof(signalfd_siginfo)> ignored{};
  while (::read(descriptor, ignored.data(), ignored.size()) > 0) continue;
}

}  // namespace

Host::Host()
    : outbox_(
          table_.ring_to_daemon(), [this] { return relay_ ? relay_->credit() : 0; }, [] {}),
      knocks_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      children_(watch_children()) {
  runner::become_runner();
}

void Host::serve() {
  while (true) {
    try {
      wait_for_events();
      end_round();
    } catch (const link::Corrupt& error) {
      end_runner(table_.crash_note(), outbox_,
                 std::string("the plugin corrupted its runner: ") + error.what(), {}, "", 0);
    }
  }
}

void Host::wait_for_events() {
  enum { kLink, kKnocks, kChildren, kFirstInterpreter };
  std::vector<pollfd> watched{
      {reader_.bell(), POLLIN}, {knocks_.get(), POLLIN}, {children_.get(), POLLIN}};
  std::vector<Interpreter*> interpreters;
  if (staff_) {
    for (Interpreter& each : staff_->all()) {
      const short events = each.has_unsent() ? POLLIN | POLLOUT : POLLIN;
      watched.push_back({each.descriptor(), events});
      interpreters.push_back(&each);
    }
  }
  const Instant deadline = relay_ ? std::min(relay_->scheduler().next_look(), tidy_at_) : tidy_at_;
  reader_.set_sleeping(true);
  poll_until(watched, reader_.has_bytes() ? Instant() : deadline);
  reader_.set_sleeping(false);
  now_ = Clock::now();

  if (watched[kLink].revents != 0 && !reader_.answer_bell()) shut_down();
  if (reader_.has_bytes()) {
    reader_.read([this](std::string_view& bytes) {
      while (auto frame = link::read_frame(bytes, UINT32_MAX)) handle(*frame);
    });
    tidy_at_ = now_ + kQuietBeforeTidying;
  }
  for (std::size_t index = 0; index < interpreters.size(); ++index) {
    if ((watched[kFirstInterpreter + index].revents & ~POLLOUT) != 0) read(*interpreters[index]);
  }
  if (watched[kKnocks].revents != 0) {
    drain(knocks_.get());
    if (relay_) relay_->scheduler().look_soon(now_);
  }
  if (watched[kChildren].revents != 0) reap();
}

void Host::end_round() {
  now_ = Clock::now();
  if (relay_) {
    if (now_ >= relay_->scheduler().next_look()) look();
    relay_->scheduler().dispatch(now_);
  }
  if (staff_) {
    for (Interpreter& each : staff_->all()) {
      each.send_pings(now_);
      each.flush();
    }
  }
  outbox_.flush();
  if (now_ >= tidy_at_) tidy();
}

void Host::look() {
  Scheduler& scheduler = relay_->scheduler();
  if (const auto impasse = scheduler.look(setup_->kill_grace, now_)) {
    end_runner(table_.crash_note(), outbox_, impasse->cause, impasse->culprit, "", 0);
  }
  table_.interpreter_memory().in_all = staff_->memory();
  table_.interpreter_memory().of_largest = staff_->memory_of_largest();
  if (scheduler.is_held() == was_held_ && scheduler.is_stalled() == was_stalled_) return;
  was_held_ = scheduler.is_held();
  was_stalled_ = scheduler.is_stalled();
  outbox_.post(Type::kPoolState, 0, was_held_, was_stalled_);
}

void Host::tidy() {
  tidy_at_ = Instant::max();
  outbox_.shrink();
  reader_.shrink();
  if (!relay_) return;
  for (Interpreter& each : staff_->all()) each.shrink();
  if (relay_->scheduler().is_idle() && relay_->jobs().count() == 0) relay_->jobs().clear();
  release_freed_memory();
}

// Idle interpreters get a moment to run their code for an exit.
void Host::shut_down() {
  if (relay_ && relay_->jobs().count() == 0) {
    const Instant deadline = now_ + kTimeToStop;
    for (Interpreter& each : staff_->all()) each.dismiss(deadline);
    while (!staff_->all().empty() && Clock::now() < deadline) {
      std::array watched{pollfd{children_.get(), POLLIN}};
      poll_until(watched, deadline);
      reap();
    }
  }
  runner::kill_descendants_and_exit();
}

void Host::handle(link::Frame& frame) {
  if (frame.type == Type::kSetup) {
    set_up(frame);
  } else if (frame.type == Type::kReport) {
    report();
  } else if (!relay_) {
    return;
  } else if (frame.type == Type::kJob) {
    relay_->on_job(frame);
  } else if (frame.type == Type::kWake) {
    relay_->on_wake(frame.slot, now_);
  } else if (frame.type == Type::kAnswer) {
    const auto reply = frame.take<abi::Reply>();
    relay_->on_answer(frame.slot, reply, frame.take_text());
  } else if (frame.type == Type::kPurge) {
    relay_->on_purge();
  } else if (frame.type == Type::kConfigure) {
    relay_->scheduler().configure(frame.take<pool::Settings>());
    setup_->kill_grace = frame.take<Duration>();
    look();  // so that a report right behind this shows the new size
  }
}

void Host::set_up(link::Frame& frame) {
  setup_.emplace(frame);
  Program program{.first_message = setup_->plugin_settings};
  for (std::string* const part : {&program.interpreter, &program.script, &program.folder}) {
    *part = frame.take_text();
  }
  try {
    board_.confine_to(setup_->row);
    if (!setup_->row) own_board_.emplace();
    staff_.emplace(std::move(program),
                   [this](const std::string& text) { outbox_.post(Type::kWarning, 0, text); });
    staff_->start_first(now_);
    if (!setup_->row) return;
    // The bell is a futex, which poll() cannot watch.
    std::thread([this, &bell = board_.row(*setup_->row).bell] {
      while (true) {
        bell.wait(std::nullopt);
        ::eventfd_write(knocks_.get(), 1);
      }
    }).detach();
  } catch (const std::system_error& error) {
    outbox_.send(Type::kLoadFailed, 0, true, std::string("cannot start ") + error.what());
  }
}

void Host::report() {
  if (!relay_) {
    runner::send_report(outbox_, {}, {});
    return;
  }
  Scheduler& scheduler = relay_->scheduler();
  runner::send_report(outbox_, scheduler.report(now_), scheduler.report_kinds(now_));
}

void Host::read(Interpreter& interpreter) {
  const bool is_open =
      interpreter.read([&](std::string_view line) { handle(interpreter, read_message(line)); });
  // A process that is ending keeps its status. One that has only closed its socket is of no use.
  if (!is_open && interpreter.status != Status::kLeaving) {
    std::array watched{pollfd{children_.get(), POLLIN}};
    poll_until(watched, now_ + kTimeToStop);
    ::kill(interpreter.pid(), SIGKILL);
  }
}

void Host::handle(Interpreter& from, const Message& message) {
  using enum Message::Kind;
  if (from.status == Status::kLeaving) return;
  if (from.status == Status::kLoading) {
    if (message.kind == kReady) on_ready(from, read_catalogue(message.payload));
    if (message.kind == kRefused) on_refused(from, read_refusal(message.payload));
  } else if (message.is_about_job()) {
    relay_->on_message(from, message, now_);
  } else if (message.kind == kIdle) {
    on_idle(from, message);
  } else if (message.kind == kPong) {
    on_pong(from, message);
  } else if (message.kind == kThread) {
    on_thread(from, message);
  }
}

void Host::on_ready(Interpreter& from, Catalogue catalogue) {
  if (relay_ && !catalogue.has_tasks_of(relay_->scheduler().catalogue())) {
    staff_->give_up_on(from, "its tasks have changed; use `jobmill reload`", now_);
    return;
  }
  staff_->note_ready(from, now_);
  if (relay_) {
    relay_->scheduler().look_soon(now_);
    return;
  }
  ByteBuffer entries;
  for (const TaskEntry& task : catalogue.tasks) {
    link::write_frame(entries, Type::kReady, 0, task.name, task.description, task.defaults,
                      task.parameters);
  }
  const pool::Machine machine{.board = own_board_ ? &*own_board_ : &board_,
                              .row = setup_->row.value_or(0)};
  relay_.emplace(table_, outbox_, setup_->pool, machine, std::move(catalogue), *staff_);
  outbox_.post(Type::kReady, 0, entries.view());
}

void Host::on_refused(Interpreter& from, const Refusal& refusal) {
  if (relay_) {
    staff_->give_up_on(from, refusal.message, now_);
    return;
  }
  from.dismiss(now_);
  outbox_.post(Type::kLoadFailed, 0, !refusal.is_final, refusal.message);
}

void Host::on_thread(Interpreter& from, const Message& message) {
  const auto number = static_cast<ThreadNumber>(message.number);
  Interpreter::Thread* const thread = from.find_thread(number);
  if (thread == nullptr) return;  // it has been dismissed since
  std::array<std::uint64_t, 2> names{};
  if (read_numbers(message.payload, names)) {
    thread->id = static_cast<pid_t>(names[0]);
    thread->handle = names[1];
    return;
  }
  staff_->note_lack_of_threads(now_);
  from.note_unmade(number);
}

void Host::on_idle(Interpreter& from, const Message& message) {
  enum { kJobs, kWall, kCpu, kSleeps, kFaults, kCount };
  std::array<std::uint64_t, kCount> figures{};
  Interpreter::Thread* const thread = from.find_thread(static_cast<ThreadNumber>(message.number));
  if (!read_numbers(message.payload, figures) || thread == nullptr || thread->stint == nullptr) {
    throw link::Corrupt("its interpreter spoke of a batch that it was not given");
  }
  for (std::uint64_t& figure : figures) figure = std::min<std::uint64_t>(figure, INT64_MAX / 1024);
  const Scheduler::Account account{figures[kJobs], Duration(figures[kWall]),
                                   Duration(figures[kCpu]), figures[kSleeps] > 0,
                                   static_cast<std::int64_t>(figures[kFaults])};
  thread->cpu += account.cpu;
  thread->faults += account.faults;
  relay_->scheduler().note_idle(*thread->stint, account, now_);
}

void Host::on_pong(Interpreter& from, const Message& message) {
  if (message.number == kLoopThread) {
    from.pulse(Way::kLoop).note_pong(now_);
    from.job_with_loop = -1;
    return;
  }
  from.pulse(Way::kThread).note_pong(now_);
  std::array<std::uint64_t, 1> number{};
  if (!read_numbers(message.payload, number)) return;
  Job* const job = relay_->jobs().numbered(static_cast<std::int64_t>(number[0]));
  if (job != nullptr && job->stint != nullptr) from.note_job_with_loop(*job, now_);
}

// Most children that it adopts are the orphans of tasks.
void Host::reap() {
  drain(children_.get());
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (Interpreter* const dead = staff_ ? staff_->find(pid) : nullptr) on_death(*dead, status);
  }
}

void Host::on_death(Interpreter& dead, int wait_status) {
  dead.read_rest([&](std::string_view line) { handle(dead, read_message(line)); });
  const Fault fault = read_fault(dead.read_backtrace());
  const std::string cause = "its interpreter " + describe_end(wait_status);
  if (dead.status == Status::kReady) {
    end_runner(table_.crash_note(), outbox_, cause, find_culprit(dead, fault, relay_->jobs()),
               fault.backtrace, wait_status);
  }
  if (dead.status == Status::kLoading) {
    on_refused(dead, {fault.backtrace.empty() ? cause : cause + ", at " + fault.backtrace});
  }
  staff_->note_end(dead);
}

}  // namespace jobmill::foreign
