#include "cluster/streams.hpp"

#include "base/json_object.hpp"
#include "io/log.hpp"

namespace jobmill::cluster {
namespace {

constexpr int kStreamExists = 10058;
constexpr int kReplicasNeedCluster = 10074;
constexpr int kMaxBytesRequired = 10113;
constexpr std::array kNoRoomForStream{10002, 10005, 10023, 10047};
constexpr std::size_t kRepairsBetweenChecks = 5;
constexpr std::size_t kUsualReplicas = 3;
constexpr Duration kClaimLifetime = std::chrono::days(30);
constexpr std::size_t kMostClaims = 1'000'000;
constexpr std::array kStreamKinds{"jobs", "outcomes", "claims"};
constexpr std::uint64_t kSmallestStream = 2 * kMiB;

// A quarter of the account's tightest limit, so that jobs cannot take the room for their outcomes.
// NATS 2.9 holds all streams together to the limit for one.
std::uint64_t share_of_account(protocol::JsonValue account, std::size_t replicas) {
  const protocol::JsonValue tier = account["tiers"][fmt::format("R{}", replicas)];
  const protocol::JsonValue limits = (tier.present() ? tier : account)["limits"];
  const auto for_all = limits["max_storage"].number_or_zero<std::int64_t>();
  const auto for_one = limits["storage_max_stream_bytes"].number_or_zero<std::int64_t>();
  std::uint64_t share = for_all > 0 ? for_all / (4 * replicas) : kGiB;
  if (for_one > 0) share = std::min<std::uint64_t>(share, for_one / 4);
  return std::max<std::uint64_t>(share, 1);
}

}  // namespace

Streams::Streams(Bus& bus, settings::Cluster settings, std::string identity)
    : bus_(bus), settings_(std::move(settings)), identity_(std::move(identity)) {
  for (const std::string& task : settings_.tasks) {
    consumers_.push_back({jobs_stream(), token_for(task), subject("jobs", token_for(task) + ".>")});
  }
  consumers_.push_back({outcomes_stream(), identity_, subject("outcomes", identity_)});
}

void Streams::repair() {
  if (ready() && ++repairs_ % kRepairsBetweenChecks == 0) {
    for (Consumer& consumer : consumers_) check(consumer);
  }
  if (ready_ || !bus_.connected() || setting_up_) return;
  setting_up_ = true;
  largest_pull_ = SIZE_MAX;
  create_stream({.replicas = settings_.replicas != 0 ? settings_.replicas : kUsualReplicas});
}

std::string Streams::subject(std::string_view kind, std::string_view rest) const {
  return fmt::format("{}.{}.{}", settings_.name, kind, rest);
}

std::string Streams::token_for(std::string_view task) {
  constexpr std::size_t kLongestPlain = 64;
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  };
  if (task.size() <= kLongestPlain && std::ranges::all_of(task, is_plain)) return std::string(task);
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, which unlike std::hash is alike on all hosts
  for (const unsigned char letter : task) hash = (hash ^ letter) * 0x100000001b3;
  return fmt::format("task-{:016x}", hash);
}

void Streams::call(std::string_view operation, std::string_view target, std::string body,
                   Bus::OnAnswer done) {
  bus_.request({fmt::format("$JS.API.{}.{}", operation, target), std::move(body)}, std::move(done));
}

std::string Streams::stream_name(std::size_t which) const {
  return std::array{jobs_stream(), outcomes_stream(), claims_stream()}.at(which);
}

void Streams::create_stream(NewStream stream) {
  if (stream.which == kStreamKinds.size()) {
    create_consumer(0);
    return;
  }
  const std::string name = stream_name(stream.which);
  JsonObject config;
  config.text("name", name);
  config.list("subjects", std::array{subject(kStreamKinds[stream.which], ">")}, json_string);
  config.text("storage", "file").scalar("num_replicas", stream.replicas);
  if (stream.max_bytes > 0) config.scalar("max_bytes", stream.max_bytes);
  if (name == claims_stream()) {
    config.scalar("max_age", kClaimLifetime.count()).scalar("max_msgs", kMostClaims);
  } else {
    config.text("retention", "workqueue").text("discard", "new");
  }
  call("STREAM.CREATE", name, config.close(), [stream, this](const Answer& answer) {
    const bool is_too_large =
        stream.max_bytes >= kSmallestStream && std::ranges::contains(kNoRoomForStream, answer.code);
    if (answer.error.empty() || answer.code == kStreamExists) {
      create_stream({stream.which + 1, stream.replicas});
    } else if (answer.code == kReplicasNeedCluster && settings_.replicas == 0 &&
               stream.replicas > 1) {
      create_stream({stream.which, 1});
    } else if (answer.code == kMaxBytesRequired && stream.max_bytes == 0) {
      create_stream_within_limits(stream);
    } else if (is_too_large) {
      create_stream({stream.which, stream.replicas, stream.max_bytes / 2});
    } else {
      fail(answer);
    }
  });
}

// The account demands a size for each stream. One that is there already keeps its own.
void Streams::create_stream_within_limits(NewStream stream) {
  const auto create = [stream, this](const Answer& account) {
    if (account.error.empty()) {
      create_stream(
          {stream.which, stream.replicas, share_of_account(account.body, stream.replicas)});
    } else {
      fail(account);
    }
  };
  call("STREAM.INFO", stream_name(stream.which), "",
       [stream, create, this](const Answer& existing) {
         if (existing.error.empty()) {
           create_stream({stream.which + 1, stream.replicas});
         } else {
           bus_.request({"$JS.API.INFO"}, create);
         }
       });
}

void Streams::create_consumer(std::size_t which) {
  if (which == consumers_.size()) {
    ready_ = true;
    setting_up_ = false;
    error_.clear();
    return;
  }
  Consumer& consumer = consumers_[which];
  consumer.oldest_known = 0;  // the stream may be a new one
  JsonObject config;
  config.text("durable_name", consumer.name).text("filter_subject", consumer.filter);
  config.text("ack_policy", "explicit").text("deliver_policy", "all");
  config.scalar("ack_wait", settings_.ack_wait.count()).scalar("max_ack_pending", -1);
  JsonObject body;
  body.text("stream_name", consumer.stream).raw("config", config.close());
  call("CONSUMER.DURABLE.CREATE", consumer.stream + "." + consumer.name, body.close(),
       [=, this](const Answer& answer) {
         if (!answer.error.empty()) {
           fail(answer);
           return;
         }
         const auto most = answer.body["config"]["max_batch"].number_or_zero<std::size_t>();
         if (most > 0) largest_pull_ = std::min(largest_pull_, most);
         probe_acknowledgements(consumers_[which]);
         create_consumer(which + 1);
       });
}

// About a message that never was. It has no effect, but a lack of permission is then reported.
void Streams::probe_acknowledgements(const Consumer& consumer) {
  bus_.publish({fmt::format("$JS.ACK.{}.{}.1.0.0.0.0", consumer.stream, consumer.name), "+WPI"});
}

// After a crash, a server can keep messages that it will never deliver again. Left there, they
// would count as backlog, and hide from its owner that a job was lost.
void Streams::check(Consumer& consumer) {
  probe_acknowledgements(consumer);
  call("CONSUMER.INFO", consumer.stream + "." + consumer.name, "",
       [this, &consumer](const Answer& answer) {
         if (answer.code != 0) set_up_later();
         const bool awaits_acks = answer.body["num_ack_pending"].number_or_zero<std::size_t>() > 0;
         const protocol::JsonValue done = answer.body[awaits_acks ? "ack_floor" : "delivered"];
         delete_through(consumer, done["stream_seq"].number_or_zero<std::uint64_t>());
       });
}

// One by one, because a purge makes NATS 2.9 forget all deliveries that are not yet acknowledged.
void Streams::delete_through(Consumer& consumer, std::uint64_t last) {
  if (last == 0 || last < consumer.oldest_known) return;  // each look fetches a whole message
  const auto delete_it = [this, &consumer, last](const Answer& first) {
    const auto sequence = first.body["message"]["seq"].number_or_zero<std::uint64_t>();
    consumer.oldest_known = sequence;
    if (sequence == 0 || sequence > last) return;
    delete_message(consumer.stream, sequence, [this, &consumer, last](const Answer& deleted) {
      if (deleted.error.empty()) delete_through(consumer, last);
    });
  };
  call("STREAM.MSG.GET", consumer.stream, first_message_query(1, consumer.filter), delete_it);
}

void Streams::delete_message(std::string_view stream, std::uint64_t sequence, Bus::OnAnswer done) {
  call("STREAM.MSG.DELETE", stream, fmt::format(R"({{"seq":{},"no_erase":true}})", sequence),
       std::move(done));
}

void Streams::remove_claim(const std::string& attempt, Bus::OnAnswer done) {
  const std::string query = JsonObject().text("filter", subject("claims", attempt)).close();
  call("STREAM.PURGE", claims_stream(), query, std::move(done));
}

void Streams::look_for_job(const std::string& subject,
                           std::function<void(std::optional<bool>)> done) {
  const std::string query = JsonObject().text("subjects_filter", subject).close();
  call("STREAM.INFO", jobs_stream(), query,
       [subject, done = std::move(done)](const Answer& answer) {
         const bool is_there = answer.body["state"]["subjects"][subject].present();
         done(answer.error.empty() ? std::optional(is_there) : std::nullopt);
       });
}

std::string Streams::first_message_query(std::uint64_t from_sequence, std::string_view filter) {
  return JsonObject().scalar("seq", from_sequence).text("next_by_subj", filter).close();
}

void Streams::fail(const Answer& answer) {
  setting_up_ = false;
  if (error_ != answer.error) {
    error_ = answer.error;
    log::warn("cannot set up the cluster: {}", error_);
  }
}

}  // namespace jobmill::cluster
