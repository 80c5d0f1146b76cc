// Bytes from a runner that has four jobs, through the daemon's handler into a real engine. Whatever
// they say, the engine's books stay right and a client gets only JSON on one line.
#include <mutex>

#include "../unit/engine/fakes.hpp"
#include "fuzz.hpp"
#include "is_json.hpp"
#include "supervisor/frame_handler.hpp"

using namespace jobmill;

namespace {

class StrictClient final : public engine::QuietClient {
  static void check(std::string_view json) { require(is_json(json) && !json.contains('\n')); }

  void on_output(engine::JobView /*job*/, std::uint64_t /*seq*/, std::string_view data) override {
    check(data);
  }

  void on_outcome(engine::JobView /*job*/, const engine::Outcome& outcome) override {
    if (outcome.state == engine::State::kSucceeded) check(outcome.value);
  }
};

class QuietListener final : public supervisor::FrameHandler::Listener {
  void on_loaded(std::vector<supervisor::TaskEntry> /*tasks*/) override {}
  void on_load_failed(std::string /*cause*/, bool /*worth_retrying*/) override {}
  void on_spawn(std::uint32_t /*slot*/, std::string_view /*params*/) override {}
  void on_question(std::uint32_t /*slot*/, jobmill::abi::Question /*question*/,
                   std::string_view /*params*/) override {}
  void on_slot_ended(std::uint32_t /*slot*/, bool /*has_run*/) override {}
  void on_warning(std::string_view /*text*/) override {}
  void on_last_words(std::string_view /*cause*/) override {}
  void on_credit(std::uint64_t /*credit*/) override {}
  void on_pool_state(bool /*is_held*/, bool /*is_stalled*/) override {}
  void on_report(const pool::Report& report, std::vector<pool::KindReport> /*kinds*/) override {
    require(report.last_change.back() == '\0');
  }
};

}  // namespace

void try_input(std::string_view input) {
  static protocol::JsonReader reader;
  static std::once_flag once;
  std::call_once(once, [] { log::configure("error", false); });

  engine::QuietObserver observer;
  engine::Engine engine(observer, 1);
  engine::FakeRunner runner(engine, engine.add_group(), engine::Role::kServing);
  engine.assign_tasks({{"task", {runner.group, 0}}});
  StrictClient client;
  engine::ClientHandle jobs = engine.add_client(client);
  for (std::size_t count = 0; count < runner.window; ++count) {
    engine::Options options;
    engine::Submission submission{.task = "task", .args = "{}", .options = &options};
    engine.submit(engine::FakeAuthority(), jobs, submission);
  }
  engine.settle();

  ByteBuffer received;
  received.append(input);
  std::string_view bytes = received.view();
  QuietListener listener;
  try {
    supervisor::FrameHandler(runner.handle, reader, listener).handle_all(bytes);
  } catch (const link::Corrupt&) {
    runner.handle.lost({});
  }
  engine.settle();
  engine.audit();
}
