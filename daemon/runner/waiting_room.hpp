// The jobs that wait for a time or for word from the daemon. Other jobs are in no table at all,
// which keeps the common path free of this lock. A waiter enters first and checks its condition
// after, so no wake is lost.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <jobmill/abi.hpp>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "pool/pool.hpp"

namespace jobmill::runner {

class WaitingRoom {
 public:
  struct Input {
    std::string bytes;
    bool last = false;
  };

  struct Answer {
    abi::Reply reply = abi::Reply::kRefused;
    std::string text;
  };

  // `reschedule` is called when resume_due() is needed earlier than it last said.
  explicit WaitingRoom(std::function<void()> reschedule) : reschedule_(std::move(reschedule)) {}

  // For the job in a slot, from its own thread. After any of these it must call leave().
  bool block_until(std::uint32_t slot, Instant deadline, const std::function<bool()>& condition);
  bool suspend_unless(std::uint32_t slot, pool::Work& work, Instant until,
                      const std::function<bool()>& condition);
  int wake_descriptor(std::uint32_t slot, const std::function<bool()>& cancelled);
  std::optional<Input> take_input(std::uint32_t slot);
  Answer await_answer(std::uint32_t slot);
  void leave(std::uint32_t slot);

  // For the reader of the link. Suspended work that is to go on is added to `resumed`.
  void wake(std::uint32_t slot, std::vector<pool::Work*>& resumed);
  void deliver(std::uint32_t slot, Input input);
  void deliver(std::uint32_t slot, Answer answer);

  bool has_suspended_work();

  // For the main thread. Gives the next time at which to call it.
  Instant resume_due(std::vector<pool::Work*>& resumed);

 private:
  using Timers = std::multimap<Instant, std::uint32_t>;

  struct Waiter {
    std::condition_variable woken;
    Descriptor event;
    std::optional<Input> input;
    std::optional<Answer> answer;
    pool::Work* suspended = nullptr;
    Timers::iterator timer;  // valid while suspended
  };

  static void signal(Waiter& waiter);
  void resume(Waiter& waiter, std::vector<pool::Work*>& resumed);

  const std::function<void()> reschedule_;
  std::mutex mutex_;  // guards the rest
  std::unordered_map<std::uint32_t, Waiter> waiters_;
  Timers timers_;
};

}  // namespace jobmill::runner
