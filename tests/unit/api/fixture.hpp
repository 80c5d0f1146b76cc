// The methods with no socket and no process: callers, runner and surroundings are fakes.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "../engine/fakes.hpp"
#include "api/dispatch.hpp"
#include "api/events.hpp"

namespace jobmill::api {

using Json = nlohmann::json;

inline constexpr engine::UserId kRoot = 0;
inline constexpr engine::UserId kAlice = 61001;
inline constexpr engine::UserId kBob = 61002;

class FakeSurroundings final : public Surroundings {
 public:
  std::map<std::string, TaskListing> tasks() const override {
    return {{"open", {"", "plugin"}}, {"closed", {"", "plugin"}}};
  }
  std::vector<PluginListing> plugins() const override { return {{"plugin", "build", 1}}; }
  std::size_t memory_of(const std::string&) const override { return 0; }
  std::optional<protocol::ClusterStatus> cluster() const override { return std::nullopt; }
  void refresh_reports(io::Handler done) override { done(); }
  void apply_sizes() override {}
  void reload(std::function<void(Reloaded)> done) override { reloads.push_back(std::move(done)); }
  void restart(bool /*now*/, std::function<void(const std::optional<Error>&)> done) override {
    done(Error("this daemon cannot restart"));
  }
  std::optional<RestartStatus> restart_status() const override { return std::nullopt; }

  std::vector<std::function<void(Reloaded)>> reloads;
};

class FakeCaller final : private engine::QuietClient, public Caller {
 public:
  FakeCaller(Service& service, engine::UserId user) : Caller(service, named(user), *this) {}

  // Gives the call's id.
  std::string send(std::string_view method, const Json& params) {
    return send_text(method, params.dump());
  }

  std::string send_text(std::string_view method, const std::string& params) {
    const std::string id = std::to_string(++last_id_);
    try {
      call_method(*this, {id}, method, service().json.read(params));
    } catch (const Error& error) {
      keep({id},
           [&](ByteBuffer& out, std::string_view to) { protocol::write_error(out, to, error); });
    }
    return id;
  }

  using Caller::leave;
  using Caller::resume;

  std::map<std::string, Json> replies;
  std::vector<Json> notifications;
  bool backed_up = false;

 private:
  static Identity named(engine::UserId user) {
    Identity identity(user);
    identity.look_up_names({});
    return identity;
  }

  void keep(const engine::CallTag& call, const WriteReply& write) {
    ByteBuffer text;
    write(text, call.id);
    EXPECT_TRUE(replies.emplace(call.id, Json::parse(text.view())).second) << "answered twice";
  }

  void send_reply(const engine::CallTag& call, const WriteReply& write,
                  std::size_t /*bytes*/) override {
    keep(call, write);
  }

  void send_notification(const Write& write) override {
    ByteBuffer text;
    write(text);
    notifications.push_back(Json::parse(text.view()));
  }

  void on_detached(engine::JobView job) override {
    keep(job.call(), [&](ByteBuffer& out, std::string_view id) {
      protocol::write_acceptance(out, id, job, job.state(), nullptr);
    });
  }

  bool is_backed_up() const override { return backed_up; }
  void on_wait_over() override {}

  int last_id_ = 0;
};

class ScratchFolder {
 public:
  ScratchFolder() { EXPECT_NE(::mkdtemp(path_.data()), nullptr); }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "jobmill-XXXXXX";
};

// Alice and Bob may run the task `open`, and only operators `closed`.
class Methods : public testing::Test {
 public:
  Methods() {
    log::configure("error", false);
    settings.tasks["open"].allow.users = {std::to_string(kAlice), std::to_string(kBob)};
    engine.set_time(Clock::now(), wall_now());
    engine.set_policies([](std::string_view) { return engine::TaskPolicy(); });
    engine.assign_tasks({{"open", {runner.group, 0}}, {"closed", {runner.group, 1}}});
    store.start([](const engine::StoredJob&) {});
  }

  void run_until(const std::function<bool()>& condition) {
    loop.run([this] { engine.set_time(Clock::now(), wall_now()); },
             [&] {
               end_round();
               if (condition()) loop.stop();
             });
  }

  // The result, or else the error.
  Json await(FakeCaller& caller, const std::string& id) {
    run_until([&] { return caller.replies.contains(id); });
    const Json& reply = caller.replies.at(id);
    return reply.contains("result") ? reply["result"] : reply["error"];
  }

  Json call(FakeCaller& caller, std::string_view method, const Json& params) {
    return await(caller, caller.send(method, params));
  }

  // Why it was refused, or nothing.
  std::string refusal(FakeCaller& caller, std::string_view method, const Json& params) {
    return call(caller, method, params).value(Json::json_pointer("/data/reason"), "");
  }

  // Fails each job that is sent, until none is left.
  void fail_all() {
    fails_jobs = true;
    run_until([this] { return engine.job_count() == 0; });
    fails_jobs = false;
  }

  ScratchFolder folder;
  settings::Settings settings;
  io::Loop loop;
  io::Errands errands{loop};
  store::Store store{folder.path(), [this](io::Handler work) { loop.post(std::move(work)); }};
  Events events{settings};
  engine::Engine engine{events, 1};
  engine::FakeRunner runner{engine, engine.add_group(), engine::Role::kServing};
  engine::FakeAuthority authority;
  schedules::Scheduler scheduler{engine, kRoot, {}};
  FakeSurroundings surroundings;
  Service service{loop, errands, engine, events, store, scheduler, settings, surroundings};
  FakeCaller root{service, kRoot};
  FakeCaller alice{service, kAlice};
  FakeCaller bob{service, kBob};
  bool fails_jobs = false;

 private:
  void end_round() {
    for (FakeCaller* caller : {&root, &alice, &bob}) caller->resume();
    engine.settle();
    while (fails_jobs && !runner.attempts.empty()) {
      runner.fail(runner.attempts.begin()->first);
      engine.settle();
    }
    for (engine::Fetch& wanted : engine.take_fetches()) fetch(std::move(wanted));
    if (is_committing_ || !engine.has_changes()) return;
    is_committing_ = true;
    store.commit(engine.take_batch(), [this](const engine::Batch& batch, const std::string& error) {
      EXPECT_EQ(error, "");
      is_committing_ = false;
      engine.batch_committed(batch);
    });
  }

  void fetch(engine::Fetch wanted) {
    const auto shared = std::make_shared<engine::Fetch>(std::move(wanted));
    const auto read = [shared](store::Reader& reader) {
      store::Slice endless(kLongestDuration);
      reader.fetch(*shared, endless);
    };
    store.read(kRoot, read, [this, shared](const std::string&) { engine.fetched(*shared); });
  }

  bool is_committing_ = false;
};

}  // namespace jobmill::api
