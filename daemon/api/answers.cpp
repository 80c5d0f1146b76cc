#include "api/answers.hpp"

#include "api/events.hpp"
#include "api/lookup.hpp"
#include "base/json_object.hpp"

namespace jobmill::api {
namespace {

struct ReplayStep {
  std::vector<engine::StoredOutput> pieces;
  std::optional<engine::State> final_state;
  bool is_cut = false;
};

ReplayStep read_step(store::Reader& reader, engine::Serial job, std::uint64_t after_seq,
                     ReplayEnd end) {
  ReplayStep step{reader.output(job, after_seq), reader.finished_state(job)};
  const bool is_last = step.pieces.empty() && (step.final_state || end == ReplayEnd::kNow);
  step.is_cut = is_last && reader.output_is_cut(job);
  return step;
}

void send_pieces(Call& call, const engine::Record& job, const ReplayStep& step) {
  if (call.tag().id.empty()) return;
  for (const engine::StoredOutput& piece : step.pieces) {
    call.caller().send_notification([&](ByteBuffer& out) {
      protocol::write_output(out, call.tag().id, job, piece.attempt, piece.seq, piece.data);
    });
  }
}

// Waits until the store has more of the job. Gives its state.
Routine<engine::State> await_news(Call& call, engine::JobView job) {
  engine::State state = job.state();
  Listening listening(call);
  listening.add(job, [&](const Event& event) {
    state = event.job.state();
    if (event.refusal != nullptr) call.refuse(*event.refusal);
    return event.type == Event::kOutputStored;
  });
  co_await listening.finish();
  co_return state;
}

}  // namespace

Routine<> answer_once_accepted(Call& call, engine::JobView job,
                               std::optional<protocol::Joining> joining) {
  const auto accept = [&](engine::JobView accepted) {
    call.answer_acceptance(accepted, accepted.state(), joining ? &*joining : nullptr);
  };
  if (job.is_accepted()) {
    call.engine().refresh(job);
    accept(job);
    co_return;
  }
  Listening listening(call);
  listening.add(job, [&](const Event& event) {
    if (event.refusal != nullptr) {
      call.refuse(*event.refusal);
    } else {
      accept(event.job);
    }
    return true;
  });
  co_await listening.finish();
}

Routine<engine::Record> await_amendment(Call& call, engine::Amended amended) {
  if (amended.receipt == 0) co_return amended.job.record();
  engine::Record record;
  Listening listening(call);
  listening.needs_store();
  listening.add(amended.job, [&](const Event& event) {
    if (event.type != Event::kStored || event.receipt != amended.receipt) return false;
    record = event.job.record();
    return true;
  });
  co_await listening.finish();
  co_return record;
}

Routine<> answer_from_store(Call& call, engine::UserId user, std::string request_id) {
  const auto record = co_await read_store(call, &store::Reader::find, user, request_id);
  if (!record) throw unknown_job(request_id);
  call.answer_outcome(*record, record->attempts, record->outcome());
}

Routine<> replay(Call& call, engine::Record job, std::uint64_t after_seq, ReplayEnd end) {
  // One that is not accepted yet has no output, and its refusal must not be missed.
  auto unfinished = call.engine().find(job.serial);
  if (unfinished && !unfinished->is_accepted() && end == ReplayEnd::kWithOutcome) {
    co_await await_news(call, *unfinished);
  }
  ReplayStep step;
  while (!call.is_answered()) {
    step = co_await read_store(call, &read_step, job.serial, after_seq, end);
    if (!step.pieces.empty()) {
      send_pieces(call, job, step);
      after_seq = step.pieces.back().seq;
      step.pieces.clear();
      continue;
    }
    unfinished = call.engine().find(job.serial);
    if (!unfinished || end == ReplayEnd::kNow) break;
    job.state = co_await await_news(call, *unfinished);
  }
  if (call.is_answered()) co_return;
  if (end == ReplayEnd::kWithOutcome) {
    co_await answer_from_store(call, job.user, job.request_id());
    co_return;
  }
  const engine::State state =
      unfinished ? unfinished->state() : step.final_state.value_or(job.state);
  JsonObject result;
  result.text("request_id", job.request_id()).text("state", name_of(state));
  call.answer(result.scalar("last_seq", after_seq).scalar("truncated", step.is_cut).close());
}

}  // namespace jobmill::api
