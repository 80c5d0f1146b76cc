#include "cluster/owner.hpp"

#include "base/json_object.hpp"
#include "protocol/records.hpp"
#include "protocol/users.hpp"

namespace jobmill::cluster {
namespace {

constexpr std::size_t kMostBytesSending = 8 * kMiB;
constexpr std::size_t kBytesPerPublish = 8 * kKiB;  // so that small jobs are limited in number too
constexpr std::size_t kForHeaders = kKiB;
constexpr std::size_t kOutcomesInPull = 512;

// Once a job has been published some host may have it, so there are no controls.
constexpr engine::Abilities kAbilities{.applies_limits = true, .most_for_lane = 8192};

}  // namespace

Owner::Owner(Bus& bus, Streams& streams, engine::Engine& engine)
    : bus_(bus),
      streams_(streams),
      engine_(engine),
      outcomes_(bus, streams, streams.outcomes_stream(), streams.identity(),
                [this](Message& message) { on_outcome(message); }),
      group_(engine.add_group()),
      slots_(engine.add_executor(*this, kAbilities, group_)) {
  bus.subscribe(streams.subject("running", streams.identity()),
                [this](const Message& message) { on_notice(message); });
  engine.assign_remote_jobs(group_);
  slots_.set_role(engine::Role::kServing);
}

bool Owner::pump() {
  const bool ends_jobs = !to_withdraw_.empty();
  for (const engine::Serial serial : std::exchange(to_withdraw_, {})) withdraw(serial);
  for (; !to_acknowledge_.empty(); to_acknowledge_.pop_front()) {
    const auto job = engine_.find(to_acknowledge_.front().first);
    if (job && job->is_ending()) break;
    bus_.publish({std::move(to_acknowledge_.front().second), "+ACK"});
  }
  next_pull_ = Instant::max();
  if (!streams_.ready()) return ends_jobs;
  if (start_ == Start::kUnknown) find_earlier(1);
  if (start_ >= Start::kFetchingOutcomes && engine_.storage_error().empty() &&
      !engine_.is_shutting_down()) {
    const bool is_busy = engine_.now() - last_outcome_ < std::chrono::seconds(1);
    next_pull_ = outcomes_.want(is_busy ? kOutcomesInPull : 1, engine_.now());
  }
  return ends_jobs;
}

bool Owner::has_credit() const {
  return start_ == Start::kDone && streams_.ready() && bytes_sending_ < kMostBytesSending;
}

std::optional<engine::Failure> Owner::send(engine::JobView job,
                                           const engine::Sending& /*sending*/) {
  // A subject of its own, since NATS 2.9 loses sight of a message once those on both sides of it
  // in its subject are removed.
  const std::string place = fmt::format("{}.{}.{}", Streams::token_for(job.task().name),
                                        streams_.identity(), job.serial());
  Dispatch dispatch{{streams_.identity(), job.serial(), job.attempts() + 1},
                    streams_.subject("jobs", place)};
  const auto earlier = earlier_messages_.extract(dispatch.id.text());
  if (earlier || has_outcome_in_hand_) {
    dispatch.stage = Stage::kStored;
    dispatch.sequence = earlier ? earlier.mapped() : 0;
    dispatches_[job.serial()] = std::move(dispatch);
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
  publish(job, dispatches_[job.serial()] = std::move(dispatch));
  return std::nullopt;
}

void Owner::order(std::uint32_t slot, engine::Orders orders, bool /*wakes*/) {
  const auto job = slots_.job_in(slot);
  if (job && orders.cancel) to_withdraw_.push_back(job->serial());
}

std::optional<engine::JobView> Owner::sent_job(engine::Serial serial) const {
  return slots_.slot_of(serial) ? engine_.find(serial) : std::nullopt;
}

// A later attempt's news may come first, if the daemon died before it had stored a failure.
std::optional<std::uint32_t> Owner::slot_awaiting(const AttemptId& id) const {
  const auto slot = slots_.slot_of(id.serial);
  return slot && id.attempt >= dispatches_.at(id.serial).id.attempt ? slot : std::nullopt;
}

std::string Owner::payload_of(engine::JobView job, const Dispatch& dispatch) {
  const engine::Options& all = job.options();
  const bool is_operator = protocol::is_operator(job.user());
  engine::Options for_host = all.for_host();
  if (!is_operator) for_host.cwd.clear();
  JsonObject payload;
  payload.text("id", dispatch.id.text()).text("request_id", job.request_id());
  payload.raw("options", protocol::options_json(for_host));
  // The host decides whether an ordinary user may choose this task's folder.
  if (!is_operator && !all.cwd.empty()) payload.raw("users_cwd", json_bytes(all.cwd));
  payload.text_if_any("prerequisites", job.prerequisites_json());
  return payload.raw("args", job.args()).close();
}

void Owner::publish(engine::JobView job, Dispatch& dispatch) {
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

void Owner::withdraw(engine::Serial serial) {
  const auto slot = slots_.slot_of(serial);
  if (!slot) return;
  if (const auto entry = dispatches_.extract(serial)) {
    const Dispatch& dispatch = entry.mapped();
    if (dispatch.stage == Stage::kSending) withdrawn_unsent_.insert(dispatch.id.text());
    if (dispatch.stage == Stage::kStored) delete_message(dispatch.sequence, dispatch.id.text());
    bus_.publish({streams_.subject("cancel", "all"), dispatch.id.text()});
  }
  // The cause is for a job that was not cancelled.
  slots_.interrupted(*slot, "NATS lost the job while a host was running it");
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
    // After a restart, outcomes come for jobs that this run has not sent.
    if (const auto job = engine_.find(serial); job && id.attempt > job->attempts()) {
      has_outcome_in_hand_ = true;
      slots_.claim(*job);
      has_outcome_in_hand_ = false;
    }
    if (const auto slot = slot_awaiting(id)) {
      dispatches_.erase(serial);
      apply_outcome(*slot, outcome);
    }
  } catch (const Error& error) {
    log_dropped_message(error);
  }
  to_acknowledge_.emplace_back(serial, std::move(message.reply_to));
}

protocol::ClusterHost& Owner::hear_from(std::uint32_t slot, const std::string& name) {
  constexpr std::size_t kMostHosts = 1000;  // containers come and go, each with a name of its own
  slots_.runs_on(slot, name);
  auto host = std::ranges::find(hosts_, name, &protocol::ClusterHost::name);
  if (host == hosts_.end()) {
    if (hosts_.size() == kMostHosts) {
      hosts_.erase(std::ranges::min_element(hosts_, {}, &protocol::ClusterHost::heard_at));
    }
    host = hosts_.insert(hosts_.end(), {name});
  }
  host->heard_at = engine_.wall();
  return *host;
}

void Owner::apply_outcome(std::uint32_t slot, protocol::JsonValue outcome) {
  // The outcome of a loss names the host that noticed it.
  const bool host_was_lost = outcome["host_lost"].present();
  if (!host_was_lost) ++hear_from(slot, outcome["host"].string_or_empty()).attempts;
  const auto pass_on = [&](protocol::JsonValue pieces) {
    if (!pieces.is_array()) return;
    pieces.for_each_element([&](protocol::JsonValue piece) {
      slots_.output(slot, protocol::on_one_line(piece.raw()));
    });
  };
  pass_on(outcome["output"]);
  if (outcome["truncated"].present()) slots_.output(slot, "");
  pass_on(outcome["last_output"]);
  if (const protocol::JsonValue value = outcome["value"]; value.present()) {
    slots_.succeeded(slot, protocol::on_one_line(value.raw()));
    return;
  }
  engine::Failure failure = protocol::read_failure(outcome["error"]);
  const bool uses_retry = outcome["uses_retry"].present();
  failure.permanent = outcome["permanent"].present() && !uses_retry;
  if (const protocol::JsonValue wait = outcome["retry_after"]; wait.present()) {
    const auto seconds = wait.number_or_zero<double>();
    failure.retry_after = from_seconds(std::clamp(seconds, 0.0, to_seconds(kLongestDuration)));
  }
  if (uses_retry) {
    slots_.failed(slot, std::move(failure));
    return;
  }
  if (host_was_lost) {
    slots_.host_lost(slot, std::move(failure));
  } else if (failure.kind == engine::Kind::kInterrupted && !failure.permanent) {
    slots_.interrupted(slot, failure.message);
  } else {
    slots_.failed(slot, std::move(failure));
  }
}

// A host says that it is running a job. Nothing depends on these arriving.
void Owner::on_notice(const Message& message) {
  try {
    const protocol::JsonValue notice = json_.read(message.data);
    const AttemptId id = AttemptId::of(notice);
    if (const auto slot = slot_awaiting(id)) {
      dispatches_.at(id.serial).has_run_once = notice["once"].present();
      hear_from(*slot, notice["host"].string_or_empty());
      slots_.started(*slot);
      if (const protocol::JsonValue fraction = notice["fraction"]; fraction.present()) {
        slots_.progress(*slot,
                        {fraction.number_or_zero<double>(), notice["note"].string_or_empty()});
      }
    } else if (sent_job(id.serial) || !engine_.find(id.serial)) {
      bus_.publish({streams_.subject("cancel", "all"), id.text()});
    }
  } catch (const Error& error) {
    log_dropped_message(error);
  }
}

}  // namespace jobmill::cluster
