// Sends a job's stored output a step at a time, so that a slow reader costs no memory.
#include "protocol/json_object.hpp"
#include "server/methods.hpp"

namespace jobmill::server {
namespace {

struct Replay {
  struct Step {
    std::vector<engine::StoredOutput> pieces;
    std::optional<engine::State> final_state;
    bool is_cut = false;
  };

  void next() const {
    reply.read_store(
        [serial = serial, after = last_seq, end = end](store::Reader& reader) {
          Step step{reader.output(serial, after), reader.finished_state(serial)};
          const bool is_last = step.pieces.empty() && (step.final_state || end == ReplayEnd::kNow);
          step.is_cut = is_last && reader.output_is_cut(serial);
          return step;
        },
        [self = *this](Session& session, const Step& step) { Replay(self).send(session, step); });
  }

  void send(Session& session, const Step& step) {
    for (const engine::StoredOutput& piece : step.pieces) {
      last_seq = piece.seq;
      if (reply.call().id.empty()) continue;
      session.notify([&](ByteBuffer& out) {
        protocol::write_output(out, reply.call().id, {serial, request_id}, piece.attempt, piece.seq,
                               piece.data);
      });
    }
    engine::Job* job = session.service().engine.table().find(serial);
    if (!step.pieces.empty()) {
      next();
    } else if (job != nullptr && end != ReplayEnd::kNow) {
      follow(session, *job);
    } else if (end == ReplayEnd::kWithOutcome) {
      answer_from_store(reply, user, request_id);
    } else {
      protocol::JsonObject result;
      result.text("request_id", request_id);
      result.text("state", name_of(job != nullptr ? job->state : step.final_state.value_or(state)));
      reply.result(result.scalar("last_seq", last_seq).scalar("truncated", step.is_cut).close());
    }
  }

  void follow(Session& session, engine::Job& job) const {
    session.service().events.listen(job, reply, [self = *this](const Event& event) mutable {
      self.state = event.job.state;
      if (event.refusal != nullptr) self.reply.error(*event.refusal);
      const bool is_news = event.is_last() || event.type == Event::kOutputStored;
      if (is_news) self.next();
      return is_news;
    });
  }

  Reply reply;
  engine::Serial serial;
  engine::UserId user;
  std::string request_id;
  engine::State state;
  std::uint64_t last_seq;
  ReplayEnd end;
};

}  // namespace

void replay_to_outcome(Session& session, engine::Job& job, const Reply& reply) {
  const Replay from_start{reply,     job.serial, job.lane->user->id,     job.request_id(),
                          job.state, 0,          ReplayEnd::kWithOutcome};
  // One that is not accepted yet has no output, and its refusal must not be missed.
  job.accepted() ? from_start.next() : from_start.follow(session, job);
}

void replay(const Reply& reply, const engine::Record& job, std::uint64_t after_seq, ReplayEnd end) {
  Replay{reply, job.serial, job.user, job.request_id(), job.state, after_seq, end}.next();
}

}  // namespace jobmill::server
