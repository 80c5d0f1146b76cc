// One daemon's side of the cluster, with a NATS that says what the test tells it to.
#pragma once

#include <nlohmann/json.hpp>

#include "../engine/fakes.hpp"
#include "cluster/cluster.hpp"

namespace jobmill::cluster {

using Json = nlohmann::json;

class FakeNats {
 public:
  std::unique_ptr<Transport> open(std::vector<std::string> subjects, Transport::Handlers given) {
    subjects_ = std::move(subjects);
    handlers = std::move(given);
    return std::make_unique<Line>(sent_);
  }

  void deliver(Message message) {
    const auto covers = [&](const std::string& subject) {
      return subject == message.subject ||
             (subject.ends_with('*') &&
              message.subject.starts_with(subject.substr(0, subject.size() - 1)));
    };
    const auto found = std::ranges::find_if(subjects_, covers);
    ASSERT_NE(found, subjects_.end()) << message.subject;
    handlers.on_message(found - subjects_.begin(), message);
  }

  void answer(const Message& request, const Json& body) {
    deliver({request.reply_to, body.dump()});
  }

  // Answers as an empty JetStream does, and keeps the rest for the test. True if anything came.
  bool serve() {
    const std::vector<Message> messages = std::exchange(sent_, {});
    for (const Message& message : messages) {
      if (message.subject.starts_with(kPull)) {
        inboxes[message.subject.substr(kPull.size())] = message.reply_to;
      } else if (message.subject.starts_with("$JS.API.STREAM.MSG.GET")) {
        answer(message, {{"error", {{"err_code", kNoSuchMessage}}}});
      } else if (message.subject.starts_with("$JS.API.")) {
        answer(message, Json::object());
      } else {
        published_.push_back(message);
      }
    }
    return !messages.empty();
  }

  // Takes what was published on subjects that start so.
  std::vector<Message> take(std::string_view start) {
    const auto is_wanted = [start](const Message& message) {
      return message.subject.starts_with(start);
    };
    std::vector<Message> taken;
    std::ranges::copy_if(published_, std::back_inserter(taken), is_wanted);
    std::erase_if(published_, is_wanted);
    return taken;
  }

  Transport::Handlers handlers;
  std::map<std::string, std::string> inboxes;  // of the pulls, by STREAM.CONSUMER

 private:
  static constexpr std::string_view kPull = "$JS.API.CONSUMER.MSG.NEXT.";

  class Line final : public Transport {
   public:
    explicit Line(std::vector<Message>& sent) : sent_(sent) {}
    void send(std::vector<Message> messages) override {
      std::ranges::move(messages, std::back_inserter(sent_));
    }

   private:
    std::vector<Message>& sent_;
  };

  std::vector<std::string> subjects_;
  std::vector<Message> sent_;
  std::vector<Message> published_;
};

class Outcomes final : public engine::QuietObserver {
 public:
  void on_outcome(engine::JobView job, const engine::Outcome& /*outcome*/) override {
    ended.push_back(job.record());
  }

  std::vector<engine::Record> ended;
};

class Rules : public testing::Test {
 public:
  static constexpr const char* kOwner = "00000000000000aa";
  static constexpr const char* kAcknowledgement = "$JS.ACK.stream.consumer.1.1.1.1.0";

  Rules() {
    log::configure("error", false);
    engine.set_time(Clock::now(), wall_now());
    engine.set_watched(std::nullopt, true);
    engine.set_policies([](std::string_view) { return engine::TaskPolicy(); });
    engine.assign_tasks({{"work", {runner.group, 0}}});
    const auto open = [this](io::Loop&, const settings::Cluster&, auto subjects, auto handlers) {
      return nats.open(std::move(subjects), std::move(handlers));
    };
    cluster.emplace(loop, engine, authority, settings::Cluster{.url = "fake", .tasks = {"work"}},
                    kOwner, open);
    nats.handlers.on_connected(kMiB);
    settle();
  }

  // Goes on until nothing more happens.
  void settle() {
    for (bool is_moving = true; is_moving;) {
      engine.settle();
      is_moving = cluster->pump();
      is_moving |= nats.serve();
      if (disk_works && engine.has_changes()) {
        engine.batch_committed(engine.take_batch());
        is_moving = true;
      }
      engine.audit();
    }
  }

  // What was said about delivered messages since the last time.
  std::vector<std::string> acknowledgements() {
    settle();
    std::vector<std::string> words;
    for (const Message& message : nats.take(kAcknowledgement)) words.push_back(message.data);
    return words;
  }

  // The one message on such a subject.
  Message published(std::string_view start) {
    settle();
    const std::vector<Message> messages = nats.take(start);
    EXPECT_EQ(messages.size(), 1U) << start;
    return messages.empty() ? Message{.data = "{}"} : messages.front();
  }

  bool is_silent_on(std::string_view start) {
    settle();
    return nats.take(start).empty();
  }

  io::Loop loop;
  Outcomes outcomes;
  engine::Engine engine{outcomes, 1};
  engine::FakeRunner runner{engine, engine.add_group(), engine::Role::kServing};
  engine::FakeAuthority authority;
  FakeNats nats;
  std::optional<Cluster> cluster;
  bool disk_works = true;
};

using Words = std::vector<std::string>;

}  // namespace jobmill::cluster
