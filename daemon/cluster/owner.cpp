#include "cluster/owner.hpp"

#include "protocol/json_object.hpp"
#include "protocol/records.hpp"
#include "protocol/users.hpp"

namespace jobmill::cluster {
namespace {

constexpr std::size_t kMostBytesSending = 8 * kMiB;
constexpr std::size_t kBytesPerPublish = 8 * kKiB;  // so that small jobs are limited in number too
constexpr std::size_t kForHeaders = kKiB;
constexpr std::uint32_t kMostHostsLost = 3;
constexpr std::size_t kOutcomesInPull = 512;

}  // namespace

Owner::Owner(Bus& bus, Streams& streams, engine::Engine& engine)
    : bus_(bus),
      streams_(streams),
      engine_(engine),
      outcomes_(bus, streams, streams.outcomes_stream(), streams.identity(),
                [this](Message& message) { on_outcome(message); }) {
  bus.subscribe(streams.subject("running", streams.identity()),
                [this](const Message& message) { on_notice(message); });
  engine.queue().cluster().serving = this;
}

bool Owner::pump() {
  const bool ends_jobs = !to_withdraw_.empty();
  for (const auto& [slot, serial] : std::exchange(to_withdraw_, {})) {
    const engine::Job* job = job_in(slot);
    if (in_use(slot) && (job == nullptr || job->serial == serial)) withdraw(slot, serial);
  }
  for (; !to_acknowledge_.empty(); to_acknowledge_.pop_front()) {
    const engine::Job* job = engine_.table().find(to_acknowledge_.front().first);
    if (job != nullptr && job->phase == engine::Phase::kFinishing) break;
    bus_.publish({std::move(to_acknowledge_.front().second), "+ACK"});
  }
  next_pull_ = Instant::max();
  if (!streams_.ready()) return ends_jobs;
  if (start_ == Start::kUnknown) find_earlier(1);
  if (start_ >= Start::kFetchingOutcomes && engine_.storage_error().empty() &&
      !engine_.shutting_down()) {
    const bool is_busy = engine_.now() - last_outcome_ < std::chrono::seconds(1);
    next_pull_ = outcomes_.want(is_busy ? kOutcomesInPull : 1, engine_.now());
  }
  return ends_jobs;
}

bool Owner::has_credit() const {
  return start_ == Start::kDone && streams_.ready() && bytes_sending_ < kMostBytesSending;
}

std::optional<engine::Failure> Owner::send(const engine::Job& job, bool /*announces_start*/) {
  // A subject of its own, since NATS 2.9 loses sight of a message once those on both sides of it
  // in its subject are removed.
  const std::string place = fmt::format("{}.{}.{}", Streams::token_for(job.lane->task->name),
                                        streams_.identity(), job.serial);
  Dispatch dispatch{{streams_.identity(), job.serial, job.attempts + 1},
                    streams_.subject("jobs", place)};
  const auto earlier = earlier_messages_.extract(dispatch.id.text());
  if (earlier || has_outcome_in_hand_) {
    dispatch.stage = Stage::kStored;
    dispatch.sequence = earlier ? earlier.mapped() : 0;
    dispatches_[job.serial] = std::move(dispatch);
    return std::nullopt;
  }
  try {
    const std::string payload = payload_of(job, dispatch);
    if (payload.size() + kForHeaders > bus_.max_payload()) {
      throw Error("it is larger than a message may be");
    }
    json_.read(payload);
  } catch (const Error& error) {
    return engine::Failure{engine::Kind::kTooLarge,
                           fmt::format("the job does not fit the cluster: {}", error.what()), true};
  }
  publish(job, dispatches_[job.serial] = std::move(dispatch));
  return std::nullopt;
}

// Once a job has been published, some host may have it.
bool Owner::recall(std::uint32_t /*slot*/) { return false; }

void Owner::order(std::uint32_t slot, engine::Orders orders, bool /*wakes*/) {
  if (orders.cancel) to_withdraw_.emplace_back(slot, job_in(slot)->serial);
}

engine::Job* Owner::sent_job(engine::Serial serial) {
  engine::Job* job = engine_.table().find(serial);
  return job != nullptr && job->phase == engine::Phase::kSent && job->executor == this ? job
                                                                                       : nullptr;
}

std::string Owner::payload_of(const engine::Job& job, const Dispatch& dispatch) {
  const engine::Options& all = *job.options;
  const bool is_operator = protocol::is_operator(job.lane->user->id);
  const engine::Options for_host{.priority = all.priority,
                                 .timeout = all.timeout,
                                 .rerun = all.rerun,
                                 .cwd = is_operator ? all.cwd : ""};
  protocol::JsonObject payload;
  payload.text("id", dispatch.id.text()).text("request_id", job.request_id());
  payload.raw("options", protocol::options_json(for_host));
  // The host decides whether an ordinary user may choose this task's folder.
  if (!is_operator && !all.cwd.empty()) payload.raw("users_cwd", json_bytes(all.cwd));
  payload.text_if_any("prerequisites", engine::prerequisites_json(job));
  return payload.raw("args", job.args()).close();
}

void Owner::publish(const engine::Job& job, Dispatch& dispatch) {
  if (dispatch.stage == Stage::kMissing || dispatch.publication.empty()) {
    dispatch.publication =
        fmt::format("{}.{}", dispatch.id.text(), engine_.wall().time_since_epoch().count());
  }
  dispatch.stage = Stage::kSending;
  Message message{dispatch.subject, payload_of(job, dispatch), "", "Nats-Msg-Id",
                  dispatch.publication};
  const std::size_t bytes = message.data.size() + kBytesPerPublish;
  bytes_sending_ += bytes;
  bus_.request(std::move(message), [this, bytes, id = dispatch.id](const Answer& answer) {
    bytes_sending_ -= bytes;
    if (answer.code != 0) bus_.note_refusal("a job: " + answer.error);
    const auto sequence = answer.body["seq"].number_or_zero<std::uint64_t>();
    const auto found = dispatches_.find(id.serial);
    if (found != dispatches_.end() && found->second.id.attempt == id.attempt) {
      found->second.stage = answer.error.empty() ? Stage::kStored : Stage::kUnsent;
      found->second.sequence = sequence;
      found->second.sweep = sweeps_;
    } else if (withdrawn_unsent_.erase(id.text()) > 0 && answer.error.empty()) {
      delete_message(sequence, id.text());
    }
  });
}

void Owner::withdraw(std::uint32_t slot, engine::Serial serial) {
  if (const auto entry = dispatches_.extract(serial)) {
    const Dispatch& dispatch = entry.mapped();
    if (dispatch.stage == Stage::kSending) withdrawn_unsent_.insert(dispatch.id.text());
    if (dispatch.stage == Stage::kStored) delete_message(dispatch.sequence, dispatch.id.text());
    bus_.publish({streams_.subject("cancel", "all"), dispatch.id.text()});
  }
  // The cause is for a job that was not cancelled.
  engine_.attempt_interrupted(*this, slot, "NATS lost the job while a host was running it");
}

void Owner::on_outcome(Message& message) {
  last_outcome_ = engine_.now();
  engine::Serial serial = 0;
  try {
    const protocol::JsonValue outcome = json_.read(message.data);
    const AttemptId id = AttemptId::of(outcome);
    serial = id.serial;
    if (const protocol::JsonValue subject = outcome["claim_for"]; subject.is_string()) {
      spent_claims_.add(id.text(), subject.string_or_empty(), engine_.now());
    }
    engine::Job* job = engine_.table().find(serial);
    // After a restart, outcomes come for jobs that this run has not sent.
    if (job != nullptr && job->lane->in_cluster && job->phase == engine::Phase::kQueued &&
        id.attempt > job->attempts) {
      has_outcome_in_hand_ = true;
      engine_.send_now(*job, *this);
      has_outcome_in_hand_ = false;
    }
    // A later attempt's may come first, if the daemon died before it had stored a failure.
    if (sent_job(serial) != nullptr && id.attempt >= dispatches_.at(serial).id.attempt) {
      apply_outcome(*job, outcome);
    }
  } catch (const Error& error) {
    log_dropped_message(error);
  }
  to_acknowledge_.emplace_back(serial, std::move(message.reply_to));
}

void Owner::apply_outcome(engine::Job& job, protocol::JsonValue outcome) {
  const std::uint32_t slot = job.slot;
  dispatches_.erase(job.serial);
  // Otherwise it names the host that noticed the loss.
  if (!outcome["host_lost"].present()) {
    job.details().history.host = outcome["host"].string_or_empty();
  }
  const auto pass_on = [&](protocol::JsonValue pieces) {
    if (!pieces.is_array()) return;
    pieces.for_each_element([&](protocol::JsonValue piece) {
      engine_.attempt_output(*this, slot, protocol::on_one_line(piece.raw()));
    });
  };
  pass_on(outcome["output"]);
  if (outcome["truncated"].present()) engine_.attempt_output(*this, slot, "");
  pass_on(outcome["last_output"]);
  if (const protocol::JsonValue value = outcome["value"]; value.present()) {
    engine_.attempt_succeeded(*this, slot, protocol::on_one_line(value.raw()));
    return;
  }
  engine::Failure failure = protocol::read_failure(outcome["error"]);
  failure.permanent = outcome["permanent"].present();
  if (outcome["host_lost"].present() && ++job.details().history.daemon_deaths >= kMostHostsLost) {
    failure = {engine::Kind::kCrash, "one host after another died while it had this job", true};
  }
  if (failure.kind == engine::Kind::kInterrupted && !failure.permanent) {
    engine_.attempt_interrupted(*this, slot, failure.message);
  } else {
    engine_.attempt_failed(*this, slot, std::move(failure));
  }
}

// A host says that it is running a job. Nothing depends on these arriving.
void Owner::on_notice(const Message& message) {
  try {
    const protocol::JsonValue notice = json_.read(message.data);
    const AttemptId id = AttemptId::of(notice);
    engine::Job* job = sent_job(id.serial);
    if (job != nullptr && id.attempt >= dispatches_.at(id.serial).id.attempt) {
      dispatches_.at(id.serial).has_run_once = notice["once"].present();
      job->details().history.host = notice["host"].string_or_empty();
      engine_.attempt_started(*this, job->slot);
      if (const protocol::JsonValue fraction = notice["fraction"]; fraction.present()) {
        engine_.attempt_progress(
            *this, job->slot,
            {fraction.number_or_zero<double>(), notice["note"].string_or_empty()});
      }
    } else if (job != nullptr || engine_.table().find(id.serial) == nullptr) {
      bus_.publish({streams_.subject("cancel", "all"), id.text()});
    }
  } catch (const Error& error) {
    log_dropped_message(error);
  }
}

}  // namespace jobmill::cluster
