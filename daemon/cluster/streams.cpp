#include "cluster/streams.hpp"

#include "io/log.hpp"
#include "protocol/json_object.hpp"

namespace jobmill::cluster {
namespace {

constexpr int kStreamExists = 10058;
constexpr int kReplicasNeedCluster = 10074;
constexpr std::size_t kUsualReplicas = 3;
constexpr Duration kClaimLifetime = std::chrono::days(30);

}  // namespace

Streams::Streams(Bus& bus, settings::Cluster settings, std::string identity)
    : bus_(bus), settings_(std::move(settings)), identity_(std::move(identity)) {}

void Streams::repair() {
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

// One for each task, and last the one for this owner's outcomes.
void Streams::create_consumer(std::size_t which) {
  if (which > settings_.tasks.size()) {
    ready_ = true;
    setting_up_ = false;
    error_.clear();
    return;
  }
  const bool for_task = which < settings_.tasks.size();
  const std::string stream = for_task ? jobs_stream() : outcomes_stream();
  const std::string name = for_task ? token_for(settings_.tasks[which]) : identity_;
  protocol::JsonObject config;
  config.text("durable_name", name).text("ack_policy", "explicit").text("deliver_policy", "all");
  config.text("filter_subject",
              for_task ? subject("jobs", name + ".*") : subject("outcomes", name));
  config.scalar("ack_wait", settings_.ack_wait.count()).scalar("max_ack_pending", -1);
  const std::string body =
      protocol::JsonObject().text("stream_name", stream).raw("config", config.close()).close();
  call("CONSUMER.DURABLE.CREATE", stream + "." + name, body, [=, this](const Answer& answer) {
    answer.error.empty() ? create_consumer(which + 1) : fail(answer);
  });
}

void Streams::fail(const Answer& answer) {
  setting_up_ = false;
  if (std::exchange(error_, answer.error) != answer.error) {
    log::warn("cannot set up the cluster: {}", error_);
  }
}

}  // namespace jobmill::cluster
