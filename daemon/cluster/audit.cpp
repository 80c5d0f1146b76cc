// How the owner finds out what NATS still holds of its jobs.
#include <jobmill/bytes.hpp>

#include "cluster/owner.hpp"

namespace jobmill::cluster {
namespace {

constexpr std::size_t kVerifiedInSweep = 50;

// A job that is younger than this is not worth a look.
constexpr std::uint64_t kSweepsBeforeDoubt = 2;

constexpr std::uint64_t kSweepsOfPatience = 20;

}  // namespace

void Owner::sweep() {
  if (!streams_.ready()) return;
  ++sweeps_;
  for (auto& [serial, dispatch] : dispatches_) {
    const auto job = sent_job(serial);
    if (job && dispatch.stage == Stage::kUnsent && has_credit()) publish(*job, dispatch);
  }
  for (const auto& [sequence, id] : std::exchange(to_delete_, {})) delete_message(sequence, id);

  if (engine_.storage_error().empty()) spent_claims_.remove_due(engine_.now());
  check_stream();
  check_outcomes();
}

void Owner::read_message(const std::string& query,
                         std::function<void(const Answer&, std::optional<AttemptId>)> done) {
  streams_.call("STREAM.MSG.GET", streams_.jobs_stream(), query,
                [this, done = std::move(done)](const Answer& answer) {
                  std::optional<AttemptId> id;
                  try {
                    id = AttemptId::of(json_.read(
                        decode_base64(answer.body["message"]["data"].string_or_empty())));
                  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): no message, or
                                                     // not one of ours
                  }
                  done(answer, id);
                });
}

void Owner::find_earlier(std::uint64_t from_sequence) {
  start_ = Start::kSearching;
  const std::string query = Streams::first_message_query(
      from_sequence, streams_.subject("jobs", "*." + streams_.identity() + ".>"));
  read_message(query, [this](const Answer& answer, const std::optional<AttemptId>& id) {
    if (answer.code == kNoSuchMessage) {
      start_ = Start::kFetchingOutcomes;
      check_outcomes();
      return;
    }
    if (!answer.error.empty()) {
      start_ = Start::kUnknown;
      streams_.set_up_later();
      return;
    }
    const auto sequence = answer.body["message"]["seq"].number_or_zero<std::uint64_t>();
    if (id && !engine_.find(id->serial)) {
      delete_message(sequence, id->text());
    } else if (id) {
      earlier_messages_[id->text()] = sequence;
    }
    find_earlier(sequence + 1);
  });
}

// A host stores an outcome before it lets go of the job. So a job that had left the stream before
// this question, with no outcome waiting after it, is lost.
void Owner::check_outcomes() {
  const std::string consumer = streams_.outcomes_stream() + "." + streams_.identity();
  streams_.call("CONSUMER.INFO", consumer, "", [this, asked_in = sweeps_](const Answer& answer) {
    if (!answer.error.empty()) {
      if (answer.code != 0) streams_.set_up_later();
      return;
    }
    const auto undelivered = answer.body["num_pending"].number_or_zero<std::size_t>();
    const auto delivered = answer.body["num_ack_pending"].number_or_zero<std::size_t>();
    const bool has_all = undelivered == 0 && delivered <= to_acknowledge_.size();
    if (start_ == Start::kFetchingOutcomes && has_all) start_ = Start::kDone;
    // Under steady traffic some are always on their way, but none for longer than this.
    const auto patience = kSweepsOfPatience +
                          static_cast<std::uint64_t>(2 * to_seconds(streams_.settings().ack_wait));
    for (auto& [serial, dispatch] : dispatches_) {
      if (dispatch.stage != Stage::kMissing ||
          dispatch.sweep + (has_all ? 1 : patience) > asked_in) {
        continue;
      }
      const auto job = sent_job(serial);
      if (!job || !has_credit() || !engine_.storage_error().empty()) continue;
      if (dispatch.has_run_once) {
        to_withdraw_.push_back(serial);
      } else {
        publish(*job, dispatch);
      }
    }
  });
}

void Owner::check_stream() {
  streams_.call(
      "STREAM.INFO", streams_.jobs_stream(), "", [this, asked_in = sweeps_](const Answer& answer) {
        if (!answer.error.empty()) {
          if (answer.code != 0) streams_.set_up_later();
          return;
        }
        const protocol::JsonValue state = answer.body["state"];
        backlog_ = state["messages"].number_or_zero<std::uint64_t>();
        const auto first = state["first_seq"].number_or_zero<std::uint64_t>();
        const auto last = state["last_seq"].number_or_zero<std::uint64_t>();
        std::size_t verified = 0;
        const engine::Serial resume_after = std::exchange(last_verified_, 0);
        for (auto& [serial, dispatch] : dispatches_) {
          if (dispatch.stage != Stage::kStored || dispatch.sweep + kSweepsBeforeDoubt > asked_in) {
            continue;
          }
          if (backlog_ == 0 || dispatch.sequence < first || dispatch.sequence > last) {
            dispatch.stage = Stage::kMissing;
            dispatch.sweep = sweeps_;
          } else if (serial > resume_after && verified < kVerifiedInSweep) {
            verify(dispatch);
            if (++verified == kVerifiedInSweep) last_verified_ = serial;
          }
        }
      });
}

void Owner::verify(const Dispatch& dispatch) {
  const auto check = [this, id = dispatch.id,
                      sequence = dispatch.sequence](std::optional<bool> is_there) {
    if (is_there != false) return;
    const auto found = dispatches_.find(id.serial);
    if (found == dispatches_.end() || found->second.stage != Stage::kStored ||
        found->second.sequence != sequence) {
      return;
    }
    found->second.stage = Stage::kMissing;
    found->second.sweep = sweeps_;
  };
  streams_.look_for_job(dispatch.subject, check);
}

// Looks first, since a stream that was made anew gives the sequence to some other job.
void Owner::delete_message(std::uint64_t sequence, const std::string& id) {
  constexpr std::size_t kMostDeleting = 256;
  if (sequence == 0) return;
  if (deleting_ == kMostDeleting || !streams_.ready()) {
    to_delete_[sequence] = id;
    return;
  }
  ++deleting_;
  const auto finish = [=, this](bool settled) {
    --deleting_;
    if (!settled) {
      to_delete_[sequence] = id;
    } else if (!to_delete_.empty()) {
      const auto next = to_delete_.extract(to_delete_.begin());
      delete_message(next.key(), next.mapped());
    }
  };
  read_message(fmt::format(R"({{"seq":{}}})", sequence),
               [=, this](const Answer& answer, const std::optional<AttemptId>& held) {
                 if (!held || held->text() != id) {
                   finish(answer.error.empty() || answer.code == kNoSuchMessage);
                   return;
                 }
                 streams_.delete_message(
                     streams_.jobs_stream(), sequence,
                     [finish](const Answer& deleted) { finish(deleted.error.empty()); });
               });
}

}  // namespace jobmill::cluster
