#include "cluster/host.hpp"

#include <unistd.h>

#include <climits>

#include "base/json_object.hpp"
#include "protocol/params.hpp"
#include "protocol/records.hpp"
#include "protocol/requests.hpp"

namespace jobmill::cluster {
namespace {

// A host asks for as many jobs as it started in the last one or two of these, and one more.
constexpr Duration kPaceWindow = std::chrono::milliseconds(25);
constexpr std::size_t kMostUnstarted = 1024;
constexpr Duration kStartCheckInterval = std::chrono::milliseconds(2);

// Jobs that have not started for this long go back for other hosts.
constexpr Duration kLongestHoarding = std::chrono::seconds(1);
constexpr Duration kRest = std::chrono::seconds(5);

// A job that needs more than this host has is offered again after this long, to any host.
constexpr Duration kBeforeOfferingAgain = std::chrono::milliseconds(500);

constexpr Duration kBeforeAnnouncing = std::chrono::milliseconds(50);
constexpr std::size_t kDeliveriesWithoutClaim = 2;

std::string machine_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

}  // namespace

Host::Host(Bus& bus, Streams& streams, engine::Engine& engine, const engine::Authority& authority)
    : bus_(bus),
      streams_(streams),
      engine_(engine),
      authority_(authority),
      name_(streams.settings().host.empty() ? machine_name() : streams.settings().host),
      client_(engine.add_client(*this)) {
  for (const std::string& task :
       std::set(streams.settings().tasks.begin(), streams.settings().tasks.end())) {
    Source& source = sources_.emplace_back(Source{&engine.task(task)});
    source.puller =
        std::make_unique<Puller>(bus, streams, streams.jobs_stream(), Streams::token_for(task),
                                 [this, &source](Message& message) { on_job(source, message); });
  }
  bus.subscribe(streams.subject("cancel", "all"),
                [this](const Message& message) { on_cancel(message.data); });
  bus.subscribe(streams.subject("asking", "all"), [this](const Message& question) {
    const Guest* guest = find(question.data);
    if (guest != nullptr && guest->claimed) bus_.publish({question.reply_to, "{}"});
  });
}

void Host::pump() {
  const Instant now = engine_.now();
  next_pump_ = Instant::max();
  const bool window_ended = now >= window_end_;
  for (Source& source : sources_) {
    if (window_ended) {
      source.earlier_starts = now < window_end_ + kPaceWindow ? source.starts : 0;
      source.starts = 0;
    }
    note_starts(source);
    if (!source.unstarted.empty()) {
      // A start shows only when looked for; one that is not quick is looked for less often.
      next_pump_ = std::min(
          next_pump_,
          now + (source.starts + source.earlier_starts > 0 ? kStartCheckInterval : kPaceWindow));
    }
    if (streams_.ready() && !engine_.is_shutting_down()) pull(source);
  }
  if (window_ended) window_end_ = now + kPaceWindow;
  announce_due();
}

// A job that would only wait here for a limit is better left to other hosts. Local jobs do not
// count, or a steady supply of them would keep the cluster's out.
void Host::pull(Source& source) {
  const Instant now = engine_.now();
  const engine::GuestLoad load = engine_.guest_load(source.task->name);
  if (!load.is_open || now < source.rests_until) return;
  const std::size_t concurrency = source.task->policy.concurrency;
  const std::size_t recent = source.starts + source.earlier_starts;
  if (load.sent >= concurrency && recent <= concurrency) return;
  if (load.next_start > now + kPaceWindow) {
    next_pump_ = std::min(next_pump_, load.next_start - kPaceWindow);
    return;
  }
  const std::size_t target = std::min(1 + recent, kMostUnstarted);
  const std::size_t count = target - std::min(target, source.unstarted.size());
  next_pump_ = std::min(next_pump_, source.puller->want(count, now));
}

void Host::announce_due() {
  const Instant now = engine_.now();
  for (; !to_announce_.empty(); to_announce_.pop_front()) {
    Guest* guest = find(to_announce_.front().second);
    if (guest != nullptr && to_announce_.front().first > now) {
      next_pump_ = std::min(next_pump_, to_announce_.front().first);
      break;
    }
    if (guest != nullptr) announce(*guest);
  }
}

void Host::sweep() {
  for (Source& source : sources_) give_back_hoarded(source);
  if (!bus_.connected()) return;
  for (const auto& [id, guest] : guests_) bus_.publish({guest.message.reply_to, "+WPI"});
  if (!streams_.ready()) return;
  for (auto& [id, guest] : guests_) {
    announce(guest);
    if (guest.stage == Stage::kUnclaimed) claim(guest);
    if (guest.stage == Stage::kUnreported) report(guest);
    if (guest.stage == Stage::kUnreleased) give_back(guest);
  }
}

void Host::give_back_hoarded(Source& source) {
  for (const std::string& id : std::set(source.unstarted)) {
    const Guest& guest = *find(id);
    const auto job = engine_.find(guest.serial);
    if (!job || engine_.now() - guest.arrived <= kLongestHoarding) continue;
    engine_.cancel_if_unstarted(*job);
    source.rests_until = engine_.now() + kRest;
  }
}

Host::Guest* Host::find(std::string_view id) {
  const auto found = guests_.find(id);
  return found != guests_.end() ? &found->second : nullptr;
}

void Host::on_job(Source& source, Message& message) {
  AttemptId id;
  engine::Options options;
  Delivery delivery;
  try {
    const protocol::JsonValue job = json_.read(message.data);
    id = AttemptId::of(job);
    if (!job["options"].is_object() || !job["args"].present()) throw Error("it is not a job");
    options = protocol::read_options(job["options"]);
    delivery = Delivery::of(message.reply_to);
  } catch (const Error& error) {
    log_dropped_message(error);
    bus_.publish({message.reply_to, "+TERM"});
    return;
  }
  if (delivery.count > 1 && recently_settled_.contains({id.serial, delivery.stored_at})) {
    bus_.publish({message.reply_to, "+ACK"});
    return;
  }
  const auto [place, is_new] = guests_.try_emplace(id.text());
  Guest& guest = place->second;
  if (!is_new) {
    guest.message.reply_to = message.reply_to;  // delivered again while it is still here
    return;
  }
  guest = {.id = id,
           .source = &source,
           .message = std::move(message),
           .delivery = delivery,
           .arrived = engine_.now()};
  // An earlier pull brought it. If we claimed it and then ended, it would count as cut short.
  if (engine_.is_shutting_down()) {
    give_back(guest);
    return;
  }
  if (!engine::can_ever_be_met(options.needs, engine_.supplies())) {
    put_off(guest, kBeforeOfferingAgain);
    return;
  }
  // Its host may only have had no way to say that it is alive.
  const Duration grace = bus_.presence().certain_grace(engine_.now());
  if (delivery.count > 1 && grace > Duration::zero()) {
    put_off(guest, grace);
    return;
  }
  source.unstarted.insert(place->first);
  options.fill_from(source.task->policy.defaults);
  guest.rerun = source.task->policy.rerun_of(options);
  // A claim on a job that keeps coming back tells whether hosts gave it back or died with it.
  if (guest.runs_once() || delivery.count > kDeliveriesWithoutClaim) {
    guest.signature = bus_.new_inbox();
    claim(guest);
  } else {
    admit(guest);
  }
}

// It is reported, since an owner that has been restarted may since have retried the same attempt.
void Host::decline_cancelled(Guest& guest) {
  conclude(guest, {engine::Kind::kInterrupted, "it was cancelled"});
}

void Host::on_cancel(const std::string& id) {
  recently_cancelled_.add(id);
  const Guest* guest = find(id);
  if (guest == nullptr) return;
  if (const auto job = engine_.find(guest->serial)) engine_.cancel(*job);
}

// Only one message can be the first on its subject, so only one host ever starts this attempt.
void Host::claim(Guest& guest) {
  guest.stage = Stage::kClaiming;
  const std::string id = guest.id.text();
  const Message message{streams_.subject("claims", id), guest.signature, "",
                        "Nats-Expected-Last-Subject-Sequence", "0"};
  bus_.request(message, [this, id](const Answer& answer) {
    Guest& claimant = *find(id);
    if (answer.code == kWrongLastSequence) {
      on_claim_taken(id);
    } else if (!answer.error.empty()) {
      if (answer.code != 0) bus_.note_refusal("a claim: " + answer.error);
      claimant.stage = Stage::kUnclaimed;
      streams_.set_up_later();
    } else {
      claimant.claimed = true;
      admit(claimant);
    }
  });
}

// It may be our own, if the answer to an earlier try was lost.
void Host::on_claim_taken(const std::string& id) {
  const std::string query =
      JsonObject().text("last_by_subj", streams_.subject("claims", id)).close();
  streams_.call("STREAM.MSG.GET", streams_.claims_stream(), query,
                [this, id](const Answer& answer) {
                  Guest& guest = *find(id);
                  if (!answer.error.empty()) {
                    guest.stage = Stage::kUnclaimed;
                  } else if (answer.body["message"]["data"].string_or_empty() ==
                             encode_base64(guest.signature)) {
                    guest.claimed = true;
                    admit(guest);
                  } else {
                    ask_claimant(guest);
                  }
                });
}

// Once NATS has thought a host dead, it delivers its jobs again whatever it hears from it later.
void Host::ask_claimant(Guest& guest) {
  const std::string id = guest.id.text();
  guest.source->unstarted.erase(id);
  bus_.request({streams_.subject("asking", "all"), id}, [this, id](const Answer& answer) {
    Guest& asked = *find(id);
    const Duration grace =
        answer.error.empty() ? streams_.settings().ack_wait : bus_.presence().grace(engine_.now());
    if (grace > Duration::zero()) {
      put_off(asked, grace);
      return;
    }
    asked.host_lost = true;
    conclude(asked, {engine::Kind::kInterrupted, "the host that had the job died or was cut off",
                     asked.runs_once()});
  });
}

void Host::admit(Guest& guest) {
  const std::string id = guest.id.text();
  if (recently_cancelled_.contains(id)) {
    decline_cancelled(guest);
    return;
  }
  const std::string data = std::move(guest.message.data);
  const protocol::JsonValue job = json_.read(data);
  const std::string request_id = job["request_id"].string_or_empty().substr(0, UINT8_MAX);
  engine::Options options = protocol::read_options(job["options"]).for_host();
  if (!engine::can_ever_be_met(options.needs, engine_.supplies())) {
    give_back(guest);  // a reload came while it was being claimed
    return;
  }
  options.retries = 0;  // the owner's business
  engine::Guest brought{.is_our_own = guest.id.owner == streams_.identity(),
                        .earlier_attempts = guest.id.attempt - 1,
                        .prerequisites_json = job["prerequisites"].string_or_empty()};
  const engine::TaskInfo& task = *guest.source->task;
  engine::Submission submission{.user = ::geteuid(),
                                .task = task.name,
                                .request_id = request_id,
                                .args = job["args"].raw(),
                                .options = &options,
                                .call = {id},
                                .guest = &brought};
  try {
    const protocol::JsonValue users_cwd = job["users_cwd"];
    if (users_cwd.present() && task.policy.takes_callers_folder(false)) {
      options.cwd = protocol::Param{"cwd", users_cwd}.bytes();
    }
    guest.serial = engine_.submit(authority_, client_, submission).serial();
    guest.stage = Stage::kAdmitted;
  } catch (const Error& error) {
    if (error.reason() == Reason::kTooLarge) {
      conclude(guest, {engine::Kind::kTooLarge, error.what(), true});
    } else if (error.reason() == Reason::kInvalidParams) {
      conclude(guest, {engine::Kind::kException, error.what(), true});
    } else {
      give_back(guest);
    }
  }
}

void Host::note_starts(Source& source) {
  source.starts += std::erase_if(source.unstarted, [this](const std::string& id) {
    const auto job = engine_.find(find(id)->serial);
    if (!job) return false;
    engine_.refresh(*job);
    if (job->state() != engine::State::kRunning) return false;
    to_announce_.emplace_back(engine_.now() + kBeforeAnnouncing, id);
    return true;
  });
}

void Host::announce(Guest& guest) {
  const auto job = engine_.find(guest.serial);
  if (!job || job->state() != engine::State::kRunning) return;
  JsonObject notice;
  notice.text("id", guest.id.text()).text("host", name_);
  if (guest.runs_once()) notice.scalar("once", true);
  if (guest.progress) {
    notice.scalar("fraction", guest.progress->fraction).text("note", guest.progress->note);
    guest.progress.reset();
  }
  bus_.publish({streams_.subject("running", guest.id.owner), notice.close()});
}

void Host::on_refused(engine::JobView job, const Error& /*error*/) {
  give_back(*find(job.call().id));
}

void Host::on_output(engine::JobView job, std::uint64_t /*seq*/, std::string_view data) {
  Guest& guest = *find(job.call().id);
  if (guest.output_attempt != job.attempts()) {
    guest.output_attempt = job.attempts();
    guest.output = {};
  }
  guest.output.add(data, bus_.max_payload() / 2);
}

void Host::on_progress(engine::JobView job, const engine::Progress& progress) {
  find(job.call().id)->progress = progress;
}

void Host::on_outcome(engine::JobView job, const engine::Outcome& outcome) {
  Guest& guest = *find(job.call().id);
  if (recently_cancelled_.contains(guest.id.text())) {
    decline_cancelled(guest);
  } else if (job.attempts() < guest.id.attempt) {
    give_back(guest);
  } else if (outcome.state == engine::State::kSucceeded) {
    conclude(guest, outcome);
  } else {
    engine::Failure failure =
        outcome.failure != nullptr
            ? *outcome.failure
            : engine::Failure{engine::Kind::kInterrupted, "its host stopped it"};
    failure.permanent |= failure.kind == engine::Kind::kInterrupted && guest.runs_once();
    conclude(guest, failure);
  }
}

void Host::conclude(Guest& guest, const engine::Outcome& outcome) {
  guest.source->rests_until = {};
  guest.source->starts += guest.source->unstarted.erase(guest.id.text());
  const std::size_t room = bus_.max_content();
  const engine::Failure too_large{
      engine::Kind::kTooLarge, "the result is larger than a message of the cluster may be", true};
  const engine::Failure* failure = outcome.value.size() > room ? &too_large : outcome.failure;
  JsonObject body;
  body.text("id", guest.id.text()).text("host", name_);
  const std::string result =
      failure != nullptr ? failure_json(*failure) : std::string(outcome.value);
  body.raw(failure != nullptr ? "error" : "value", result);
  if (failure != nullptr && failure->permanent) body.scalar("permanent", true);
  if (failure != nullptr && failure->retry_after) {
    body.scalar("retry_after", to_seconds(*failure->retry_after));
  }
  // It comes beside `permanent`, so that an owner of an older release does not rerun the job.
  const bool was_interrupted = failure != nullptr && failure->kind == engine::Kind::kInterrupted;
  if (was_interrupted && guest.rerun == engine::Rerun::kWithRetry) body.scalar("uses_retry", true);
  if (guest.host_lost) body.scalar("host_lost", true);
  if (guest.claimed || guest.host_lost) body.text("claim_for", guest.message.subject);
  guest.output.write(body, room - std::min(room, result.size()));
  guest.report = body.close();
  report(guest);
}

void Host::report(Guest& guest) {
  guest.stage = Stage::kReporting;
  bus_.request({streams_.subject("outcomes", guest.id.owner), guest.report},
               [this, id = guest.id.text()](const Answer& answer) {
                 Guest& reported = *find(id);
                 reported.stage = Stage::kUnreported;
                 if (answer.code != 0) bus_.note_refusal("an outcome: " + answer.error);
                 if (!answer.error.empty()) return;
                 recently_settled_.add({reported.id.serial, reported.delivery.stored_at});
                 let_go(reported, "+ACK");
               });
}

// For a job that has not started here.
void Host::give_back(Guest& guest) {
  if (!guest.claimed) {
    let_go(guest, "-NAK");
    return;
  }
  guest.stage = Stage::kClaiming;
  const std::string id = guest.id.text();
  guest.source->unstarted.erase(id);
  streams_.remove_claim(id, [this, id](const Answer& answer) {
    find(id)->stage = Stage::kUnreleased;
    if (answer.error.empty()) let_go(*find(id), "-NAK");
  });
}

// It comes again after the delay, unless its host has meanwhile said that it is alive.
void Host::put_off(Guest& guest, Duration delay) {
  let_go(guest, fmt::format(R"(-NAK {{"delay":{}}})", delay.count()));
}

void Host::let_go(Guest& guest, std::string acknowledgement) {
  const std::string id = guest.id.text();
  bus_.publish({std::move(guest.message.reply_to), std::move(acknowledgement)});
  guest.source->unstarted.erase(id);
  guests_.erase(id);
}

}  // namespace jobmill::cluster
