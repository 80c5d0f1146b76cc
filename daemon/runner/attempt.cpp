#include "runner/attempt.hpp"

#include <algorithm>
#include <new>

#include "runner/crash.hpp"
#include "runner/plugin.hpp"
#include "runner/tokens.hpp"

namespace jobmill::runner {
namespace {

using link::Type;

// A worker that waits this long for the disk is not yet worth replacing.
constexpr Duration kUsualSync = std::chrono::milliseconds(50);

std::int32_t this_thread() {
  static thread_local const pid_t id = ::gettid();
  return id;
}

abi::Reply hand_over(const Questions::Answer& answer, abi::TakeAnswer take, void* target) {
  take(target, abi::text(answer.text));
  return answer.reply;
}

}  // namespace

Attempt* Attempt::create(Workshop& workshop, link::Frame& frame) {
  const bool is_large = LargeTexts::is_large(frame.rest.size());
  const std::size_t bytes = sizeof(Attempt) + (is_large ? 0 : frame.rest.size());
  void* memory = workshop.memory.take(frame.slot, bytes);
  std::string large_frame;  // a move leaves so long a text where it is
  if (is_large) {
    large_frame = workshop.large_texts.copy_of(frame.rest);
    frame.rest = large_frame;
  } else {
    char* tail = static_cast<char*>(memory) + sizeof(Attempt);
    frame.rest = {tail, frame.rest.copy(tail, frame.rest.size())};
  }
  return ::new (memory) Attempt(workshop, frame, bytes, std::move(large_frame));
}

Attempt::Attempt(Workshop& workshop, link::Frame& frame, std::size_t bytes,
                 std::string&& large_frame)
    : workshop_(workshop),
      slot_(frame.slot),
      bytes_(bytes),
      large_frame_(std::move(large_frame)),
      order_(frame),
      wait_clock_(slot().waits, order_.terms.timeout) {
  order_.describe(*this);
}

void Attempt::run() noexcept {
  if (task_ == nullptr && !begin()) {
    pool::Pool::note_result(pool::Pool::Result::kVoid);
    end(abi::Step::kAgain);
    return;
  }
  const abi::Task& task = workshop_.tasks[order_.fields.task];
  abi::Step step = abi::Step::kAgain;
  if (wait_clock_.is_needed()) wait_clock_.take_worker();
  while (true) {
    // A wake that was meant for the slot's last job must not cut a sleep short.
    if (resume_at_ != Instant() && Clock::now() < resume_at_ && give_way()) return;
    if (ordered(link::kCancel)) break;
    slot().thread.store(this_thread(), std::memory_order_relaxed);
    current_job = slot_ + 1;
    if (task_ == nullptr) {
      task_ = task.create(&host(), reinterpret_cast<abi::Job*>(this), abi::text(order_.args));
    }
    resume_at_ = {};
    if (task_ != nullptr) step = task.step(task_);
    if (is_forked_child) ::_exit(failure_ ? 1 : 0);  // or it would be a second runner
    if (awaited_process != 0) slot().process = awaited_process = 0;
    if (step != abi::Step::kAgain || failure_) break;
    current_job = 0;
    slot().thread.store(0, std::memory_order_relaxed);
    if (give_way()) return;
  }
  end(step);
}

void Attempt::drop() {
  ++workshop_.taken;
  end(abi::Step::kAgain);
}

WaitingRoom& Attempt::waiting_room() {
  has_waited_.store(true, std::memory_order_relaxed);
  return workshop_.waiting_room;
}

bool Attempt::begin() {
  const std::uint64_t taken = ++workshop_.taken;
  const bool is_timed = wait_clock_.is_needed() || order_.fields.announces_start != 0;
  slot().started_at.store(is_timed ? Clock::now() : coarse_now(), std::memory_order_relaxed);
  if (wait_clock_.is_needed()) wait_clock_.begin_attempt();
  if (!slot().start(order_.fields.ticket)) return false;
  is_resumed = true;  // when it next waits for a worker
  Outbox& outbox = workshop_.outbox;
  if (order_.fields.awaits_go != 0) {
    outbox.send(Type::kStarted, slot_);
    await_go();
    return true;
  }
  if (order_.fields.announces_start != 0) outbox.post(Type::kStarted, slot_);
  // This step may be long, and the other workers must not run dry meanwhile.
  if (taken + workshop_.pool->lookahead() / 2 >= outbox.credit_sent()) outbox.flush();
  return true;
}

void Attempt::await_go() {
  const auto answered = [this] { return ordered(link::kGo | link::kCancel); };
  pool::Pool::set_delegate(pool::Pool::kBusy);
  const bool soon = waiting_room().block_until(slot_, Clock::now() + kUsualSync, answered);
  pool::Pool::set_delegate(0);
  if (!soon) {
    pool::Pool::set_excused(true);
    waiting_room().block_until(slot_, Instant::max(), answered);
    pool::Pool::set_excused(false);
  }
  slot().started_at.store(Clock::now(), std::memory_order_relaxed);
}

// True if the next step is left to a later run(), which may already have begun.
bool Attempt::give_way() {
  if (resume_at_ != Instant()) {
    const auto cancelled = [this] { return ordered(link::kCancel); };
    wait_clock_.leave_worker(resume_at_);
    return waiting_room().suspend_unless(slot_, *this, resume_at_, cancelled);
  }
  if (const std::uint32_t seen = slot().orders; is_held(seen)) {
    workshop_.outbox.send(Type::kBlocked, slot_, false);
    return waiting_room().suspend_unless(slot_, *this, Instant::max(),
                                         [&] { return slot().orders != seen; });
  }
  if (workshop_.pool->waiting() == 0) return false;
  if (wait_clock_.is_needed()) wait_clock_.leave_worker(Clock::now());
  pool::Work* const self = this;
  workshop_.pool->submit({&self, 1});
  return true;
}

void Attempt::end(abi::Step step) {
  if (task_ != nullptr) {
    slot().thread.store(this_thread(), std::memory_order_relaxed);
    current_job = slot_ + 1;
    workshop_.tasks[order_.fields.task].destroy(task_);
  }
  current_job = 0;
  pool::Pool::leave_crowd();
  if (has_waited_) workshop_.waiting_room.leave(slot_);

  Outbox& outbox = workshop_.outbox;
  LargeTexts& large_texts = workshop_.large_texts;
  const std::uint32_t ended_slot = slot_;
  const auto failure = failure_;
  std::string result = std::move(result_);
  const bool start_was_stored = order_.fields.awaits_go != 0;
  destroy();
  if (failure) {
    pool::Pool::note_result(pool::Pool::Result::kFailed);
    outbox.post(Type::kFailed, ended_slot, *failure, result, "");
  } else if (step == abi::Step::kDone) {
    outbox.post(Type::kSucceeded, ended_slot, result.empty() ? "null" : std::string_view(result));
  } else {
    outbox.post(Type::kDropped, ended_slot);
  }
  // If it was worth a sync to start, its end must not be lost with a neighbour's crash.
  if (start_was_stored && outbox.has_frames()) outbox.flush();
  if (LargeTexts::is_large(result.capacity())) {
    large_texts.give_back(std::move(result), Clock::now());
  }
}

void Attempt::destroy() {
  Workshop& workshop = workshop_;
  const std::uint32_t ended_slot = slot_;
  const std::size_t bytes = bytes_;
  if (!large_frame_.empty()) workshop.large_texts.give_back(std::move(large_frame_), Clock::now());
  this->~Attempt();
  AttemptMemory::give_back(this, ended_slot, bytes);
  ++workshop.ended;
}

// The daemon wakes it once for each time that it has said it is blocked.
void Attempt::await_release() {
  for (std::uint32_t seen = slot().orders; is_held(seen); seen = slot().orders) {
    workshop_.outbox.send(Type::kBlocked, slot_, true);
    pool::Pool::set_excused(true);
    waiting_room().block_until(slot_, Instant::max(), [&] { return slot().orders != seen; });
    pool::Pool::set_excused(false);
  }
}

void Attempt::emit(std::string_view json) {
  if (is_forked_child || refuse_if_too_large(json, "a piece of output")) return;
  await_release();
  // A cancelled job is not made to wait, so what it says to a full queue is dropped.
  if (!ordered(link::kHold) || !ordered(link::kCancel)) {
    workshop_.outbox.post(Type::kOutput, slot_, json);
  }
}

// Children and checkpoints are held back like output, so that its timeout stands still meanwhile.
Questions& Attempt::questions() {
  if (!is_forked_child) await_release();
  has_waited_.store(true, std::memory_order_relaxed);
  return questions_;
}

Questions::Answer Attempt::ask(abi::Question question, std::string_view params) {
  if (question == abi::Question::kToken && !order_.token.empty()) {
    return {abi::Reply::kDone, std::string(order_.token)};
  }
  return questions().ask(workshop_, slot_, question, params);
}

void Attempt::set_result(std::string_view json) {
  if (failure_ || refuse_if_too_large(json, "the result")) return;
  // In a forked child, another thread may have left the lock of the large texts taken.
  if (LargeTexts::is_large(json.size()) && !is_forked_child) {
    result_ = workshop_.large_texts.copy_of(json);
  } else {
    result_ = json;
  }
}

void Attempt::fail(link::FailureFields fields, std::string_view message) {
  if (failure_) return;
  failure_ = fields;
  result_ = cut_to_message(message);
}

bool Attempt::refuse_if_too_large(std::string_view json, std::string_view what) {
  if (json.size() <= kMaxLineBytes) return false;
  fail({link::Cause::kTooLarge, 1, 0, 0}, describe_excess(what, json.size()));
  return true;
}

abi::Input Attempt::read_input(abi::Text& bytes) {
  if (input_.last) return abi::Input::kEnd;
  if (auto input = waiting_room().take_input(slot_)) {
    input_ = std::move(*input);
    input_requested_ = false;
    bytes = abi::text(input_.bytes);
    return input_.bytes.empty() ? read_input(bytes) : abi::Input::kData;
  }
  if (!input_requested_) workshop_.outbox.post(Type::kWantsInput, slot_);
  input_requested_ = true;
  return abi::Input::kNotYet;
}

bool Attempt::wait_for_room() {
  constexpr Duration kPause = std::chrono::milliseconds(50);
  constexpr Duration kPatience = std::chrono::seconds(10);  // with no other job that could end
  const auto cancelled = [this] { return ordered(link::kCancel); };
  const Instant now = Clock::now();
  const bool others_run = pool::Pool::set_lacking(true);
  pool::Pool::leave_crowd();    // or its program would be nicer for good
  pool::Pool::set_delegate(0);  // it holds no core meanwhile, though a process is to come
  wait_clock_.begin_wait(now);
  waiting_room().block_until(slot_, now + kPause, cancelled);
  wait_clock_.end_wait();
  pool::Pool::set_delegate(awaited_process);
  pool::Pool::set_lacking(false);
  lacks_alone_since_ = others_run ? Instant::max() : std::min(lacks_alone_since_, now);
  return !cancelled() && lacks_alone_since_ > now - kPatience;
}

const abi::Host& Attempt::host() {
  using abi::Job;
  using abi::Text;
  static constexpr auto of = [](Job* job) -> Attempt& { return *reinterpret_cast<Attempt*>(job); };
  static constexpr abi::Host kHost{
      [](Job* job, Text json) { of(job).set_result(view(json)); },
      [](Job* job, const abi::Failure* theirs) {
        const auto failure = copy_from_plugin<abi::Failure>(theirs, of(job).workshop_.failure_size);
        const auto cause = failure.is_exit ? link::Cause::kExit : link::Cause::kException;
        of(job).fail(
            {cause, failure.permanent, failure.exit_code, failure.signal, failure.retry_after},
            view(failure.message));
      },
      [](Job* job, Text json) { of(job).emit(view(json)); },
      [](Job* job, double fraction, Text note) {
        of(job).workshop_.outbox.post(Type::kProgress, of(job).slot_, fraction,
                                      cut_to_message(view(note)));
      },
      [](Job* job, abi::Level level, Text message) {
        of(job).workshop_.outbox.post(Type::kLog, of(job).slot_, level,
                                      cut_to_message(view(message)));
      },
      [](Job* job) { return of(job).ordered(link::kCancel) || of(job).failure_.has_value(); },
      [](Job* job, double seconds) {
        const double bounded = seconds > 0 ? std::min(seconds, to_seconds(kLongestDuration)) : 0;
        of(job).resume_at_ = Clock::now() + from_seconds(bounded);
      },
      [](Job* job, abi::Fact fact) {
        if (fact == abi::Fact::kRequestId) return abi::text(of(job).order_.request_id);
        return abi::text(fact == abi::Fact::kCwd ? of(job).order_.cwd
                                                 : of(job).order_.prerequisites);
      },
      [](Job* job) { return of(job).order_.fields.attempt; },
      [](Job* job, Text* bytes) { return of(job).read_input(*bytes); },
      [](Job* job) {
        const auto cancelled = [job] { return of(job).ordered(link::kCancel); };
        return of(job).waiting_room().wake_descriptor(of(job).slot_, cancelled);
      },
      [](Job* job, std::int32_t pid) {
        of(job).slot().process = awaited_process = pid;
        static_assert(pool::Pool::kBusy == abi::kProcessToCome);
        pool::Pool::set_delegate(pid);
      },
      [](Job* job) { return to_seconds(of(job).workshop_.kill_grace); },
      parse_tokens,
      sizeof(abi::Host),
      [](Job* job) { return abi::text(of(job).order_.shares); },
      [](Job* job) { return of(job).wait_for_room(); },
      [](Job* job, Text task, Text args, Text options, abi::TakeAnswer take, void* target) {
        Attempt& self = of(job);
        return hand_over(self.questions().spawn(self.workshop_, self.slot_, view(task), view(args),
                                                view(options)),
                         take, target);
      },
      [](Job* job, abi::Question question, Text params, abi::TakeAnswer take, void* target) {
        return hand_over(of(job).ask(question, view(params)), take, target);
      },
  };
  return kHost;
}

}  // namespace jobmill::runner
