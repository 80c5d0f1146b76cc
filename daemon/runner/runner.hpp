// The process that holds one plugin and its pool. While traffic is hot, a worker that runs dry
// reads the link itself, so a job changes threads nowhere. The main thread reads it otherwise,
// and runs none of the plugin's code, so it always notices when the daemon has gone.
#pragma once

#include <memory>
#include <mutex>

#include "pool/board.hpp"
#include "runner/attempt.hpp"
#include "runner/plugin.hpp"
#include "runner/process.hpp"

namespace jobmill::runner {

class Runner final : private pool::Hooks {
 public:
  Runner();
  [[noreturn]] void serve();

 private:
  void worker_started() override;
  void worker_stopping() override;
  void poll() override;
  void parking() override;
  void state_changed() override;
  bool has_suspended_work() override { return waiting_room_.has_suspended_work(); }

  void load(const Setup& setup);
  void wake_main_thread() const;
  void sleep_until(Instant deadline, bool watches_link);
  void read_link();
  void handle(link::Frame& frame);
  void report();
  void purge();
  void tidy();
  [[noreturn]] void shut_down();

  const Descriptor main_thread_event_;
  link::Table table_{link::kTableDescriptor};
  pool::Board board_{link::kBoardDescriptor};
  Outbox outbox_;
  WaitingRoom waiting_room_;
  LargeTexts large_texts_;
  Workshop workshop_{table_, outbox_, waiting_room_, large_texts_, [this] { parking(); }};
  Plugin plugin_;
  std::atomic<bool> ready_ = false;  // publishes plugin_ and the workshop's pool and tasks
  std::atomic<bool> worker_polled_ = false;
  std::atomic<bool> owes_pool_state_ = false;
  std::atomic<bool> link_unwatched_ = false;

  std::mutex read_mutex_;  // guards the rest
  link::RingReader reader_{table_.ring_to_runner(), Descriptor(link::kReadingBellDescriptor),
                           link::RingReader::Writer::kTrusted};
  std::vector<pool::Work*> arrivals_;
  std::uint64_t received_ = 0;
};

}  // namespace jobmill::runner
