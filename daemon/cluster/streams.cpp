#include "cluster/streams.hpp"

#include "io/log.hpp"
#include "protocol/json_object.hpp"

namespace jobmill::cluster {
namespace {

constexpr int kStreamExists = 10058;
constexpr int kReplicasNeedCluster = 10074;
constexpr std::size_t kRepairsBetweenChecks = 5;
constexpr std::size_t kUsualReplicas = 3;
constexpr Duration kClaimLifetime = std::chrono::days(30);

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
    for (const Consumer& consumer : consumers_) check(consumer);
  }
  if (ready_ || !bus_.connected() || std::exchange(setting_up_, true)) return;
  create_stream(0, settings_.replicas != 0 ? settings_.replicas : kUsualReplicas);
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

void Streams::create_stream(std::size_t which, std::size_t replicas) {
  const std::array names{jobs_stream(), outcomes_stream(), claims_stream()};
  const std::array kinds{"jobs", "outcomes", "claims"};
  if (which == names.size()) {
    create_consumer(0);
    return;
  }
  protocol::JsonObject config;
  config.text("name", names[which])
      .list("subjects", std::array{subject(kinds[which], ">")}, json_string);
  config.text("storage", "file").scalar("num_replicas", replicas);
  if (names[which] == claims_stream()) {
    config.scalar("max_age", kClaimLifetime.count());
  } else {
    config.text("retention", "workqueue");
  }
  call("STREAM.CREATE", names[which], config.close(), [=, this](const Answer& answer) {
    if (answer.code == kReplicasNeedCluster && settings_.replicas == 0 && replicas > 1) {
      create_stream(which, 1);
    } else if (answer.error.empty() || answer.code == kStreamExists) {
      create_stream(which + 1, replicas);
    } else {
      fail(answer);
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
  const Consumer& consumer = consumers_[which];
  protocol::JsonObject config;
  config.text("durable_name", consumer.name).text("filter_subject", consumer.filter);
  config.text("ack_policy", "explicit").text("deliver_policy", "all");
  config.scalar("ack_wait", settings_.ack_wait.count()).scalar("max_ack_pending", -1);
  protocol::JsonObject body;
  body.text("stream_name", consumer.stream).raw("config", config.close());
  call("CONSUMER.DURABLE.CREATE", consumer.stream + "." + consumer.name, body.close(),
       [=, this](const Answer& answer) {
         answer.error.empty() ? create_consumer(which + 1) : fail(answer);
       });
}

// After a crash, a server can keep messages that it will never deliver again. Left there, they
// would count as backlog, and hide from its owner that a job was lost.
void Streams::check(const Consumer& consumer) {
  call("CONSUMER.INFO", consumer.stream + "." + consumer.name, "",
       [this, &consumer](const Answer& answer) {
         if (answer.code != 0) set_up_later();
         const bool awaits_acks = answer.body["num_ack_pending"].number_or_zero<std::size_t>() > 0;
         const protocol::JsonValue done = answer.body[awaits_acks ? "ack_floor" : "delivered"];
         delete_through(consumer, done["stream_seq"].number_or_zero<std::uint64_t>());
       });
}

// One by one, because a purge makes NATS 2.9 forget all deliveries that are not yet acknowledged.
void Streams::delete_through(const Consumer& consumer, std::uint64_t last) {
  if (last == 0) return;
  const auto delete_it = [this, &consumer, last](const Answer& first) {
    const auto sequence = first.body["message"]["seq"].number_or_zero<std::uint64_t>();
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

std::string Streams::first_message_query(std::uint64_t from_sequence, std::string_view filter) {
  return protocol::JsonObject().scalar("seq", from_sequence).text("next_by_subj", filter).close();
}

void Streams::fail(const Answer& answer) {
  setting_up_ = false;
  if (std::exchange(error_, answer.error) != answer.error) {
    log::warn("cannot set up the cluster: {}", error_);
  }
}

}  // namespace jobmill::cluster
