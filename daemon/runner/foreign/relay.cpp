#include "foreign/relay.hpp"

namespace jobmill::foreign {
namespace {

using link::Type;
using Kind = Message::Kind;

constexpr std::string_view kHasEnded = "the job has ended";

Failure too_large(std::string_view what, std::string_view json) {
  return {{link::Cause::kTooLarge, 1}, runner::describe_excess(what, json.size())};
}

bool is_question(const Message& message) {
  return message.kind == Kind::kRoom || message.kind == Kind::kQuestion;
}

}  // namespace

bool Relay::begin(Job& job, Instant now) {
  if (job.is_resumed) {
    job.wait_clock().end_wait();
    return true;
  }
  job.slot->started_at.store(now, std::memory_order_relaxed);
  job.wait_clock().begin_attempt();
  if (!job.slot->start(job.fields.ticket)) {
    drop(job);
    return false;
  }
  ++taken_;
  job.is_resumed = true;
  if (job.fields.announces_start != 0 || job.fields.awaits_go != 0) {
    outbox_.post(Type::kStarted, job.slot_number);
  }
  return true;
}

void Relay::drop(Job& job) {
  ++taken_;
  jobs_.remove(job);
  outbox_.post(Type::kDropped, job.slot_number);
}

void Relay::on_purge() {
  for (pool::Work* const work : scheduler_.withdraw_recalled()) drop(static_cast<Job&>(*work));
}

void Relay::on_wake(std::uint32_t slot, Instant now) {
  Job* const job = jobs_.in_slot(slot);
  if (job == nullptr || job->stint == nullptr) return;
  if (job->stint->sending == 0) {
    scheduler_.send_after_go(*job, now);
    return;
  }
  if (job->ordered(link::kCancel)) cancel(*job, now);
  if (!job->questions.empty() && !job->questions.front().question) pursue_questions(*job);
}

void Relay::cancel(Job& job, Instant now) {
  if (job.cancelled_at) return;
  job.stint->cancel(job, now);
  scheduler_.look_soon(now);
}

void Relay::on_message(Interpreter& from, const Message& message, Instant now) {
  Job* const job = jobs_.numbered(message.number);
  // A thread of the job's own can outlive it.
  if (job == nullptr || job->stint == nullptr || job->stint->home != &from) {
    if (is_question(message)) from.answer(message.number, abi::Reply::kRefused, kHasEnded);
    return;
  }
  switch (message.kind) {
    case Kind::kReturned:
      scheduler_.take_back(*job, now);
      break;
    case Kind::kOutput:
      pass_output(*job, message.payload);
      if (job->failure) cancel(*job, now);
      break;
    case Kind::kProgress: {
      const Remark remark = read_remark(message.payload);
      outbox_.post(Type::kProgress, job->slot_number, remark.number,
                   runner::cut_to_message(remark.text));
      break;
    }
    case Kind::kLog: {
      const Remark remark = read_remark(message.payload);
      const auto level = static_cast<abi::Level>(std::clamp(remark.number, 0.0, 3.0));
      outbox_.post(Type::kLog, job->slot_number, level, runner::cut_to_message(remark.text));
      break;
    }
    case Kind::kChild:
      if (message.payload.size() > kMaxLineBytes) throw link::Corrupt("a child is too large");
      outbox_.post(Type::kSpawn, job->slot_number, message.payload);
      break;
    case Kind::kRoom:
    case Kind::kQuestion:
      ask(*job, message);
      break;
    default:
      end(*job, message, now);
  }
}

void Relay::pass_output(Job& job, std::string_view json) {
  if (json.size() > kMaxLineBytes && !job.failure) {
    job.failure = too_large("a piece of output", json);
  }
  // A cancelled job is not made to wait, so what it says to a full queue is dropped.
  const bool is_unwanted = job.ordered(link::kHold) && job.ordered(link::kCancel);
  if (!job.failure && !is_unwanted) outbox_.post(Type::kOutput, job.slot_number, json);
}

void Relay::end(Job& job, const Message& message, Instant now) {
  if (!job.failure && message.kind == Kind::kFailed) job.failure = read_failure(message.payload);
  if (!job.failure && message.payload.size() > kMaxLineBytes) {
    job.failure = too_large("the result", message.payload);
  }
  while (!job.questions.empty()) answer_first(job, abi::Reply::kRefused, kHasEnded);
  scheduler_.note_end(job, job.failure.has_value(), now);
  if (job.failure) {
    const std::string_view backtrace = job.failure->backtrace;
    const std::size_t excess =
        backtrace.size() - std::min(backtrace.size(), link::kMaxBacktraceBytes);
    outbox_.post(Type::kFailed, job.slot_number, job.failure->fields,
                 runner::cut_to_message(job.failure->message), backtrace.substr(excess));
  } else {
    outbox_.post(Type::kSucceeded, job.slot_number, message.payload);
  }
  jobs_.remove(job);
}

void Relay::ask(Job& job, const Message& message) {
  Job::Question& question = job.questions.emplace_back();
  if (message.kind == Kind::kQuestion) question = {message.question, std::string(message.payload)};
  if (job.questions.size() == 1) pursue_questions(job);
}

// The daemon wakes a job once for each time that it has said it is blocked.
void Relay::pursue_questions(Job& job) {
  while (!job.questions.empty()) {
    const auto& [question, params] = job.questions.front();
    if (question && params.size() > kMaxLineBytes) {
      answer_first(job, abi::Reply::kRefused, runner::describe_long_question(params));
    } else if (question) {
      outbox_.post(Type::kQuestion, job.slot_number, *question, params);
      return;
    } else if (runner::is_held(job.slot->orders)) {
      scheduler_.set_excused(*job.stint, true);
      outbox_.post(Type::kBlocked, job.slot_number, true);
      return;
    } else {
      scheduler_.set_excused(*job.stint, false);
      answer_first(job, abi::Reply::kDone, "null");
    }
  }
}

void Relay::on_answer(std::uint32_t slot, abi::Reply reply, std::string_view text) {
  Job* const job = jobs_.in_slot(slot);
  if (job == nullptr || job->questions.empty()) return;
  answer_first(*job, reply, text);
  pursue_questions(*job);
}

void Relay::answer_first(Job& job, abi::Reply reply, std::string_view text) {
  job.stint->home->answer(job.number(), reply, text);
  job.questions.erase(job.questions.begin());
}

}  // namespace jobmill::foreign
