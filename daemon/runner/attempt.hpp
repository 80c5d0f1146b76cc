// One attempt of one job inside the runner: makes the task, runs its steps as pool work, and
// serves the calls that the task makes. It destroys itself as it sends its last frame.
#pragma once

#include <atomic>
#include <jobmill/abi.hpp>
#include <span>
#include <string>

#include "link/frames.hpp"
#include "link/table.hpp"
#include "pool/pool.hpp"
#include "runner/attempt_memory.hpp"
#include "runner/large_texts.hpp"
#include "runner/order.hpp"
#include "runner/outbox.hpp"
#include "runner/questions.hpp"
#include "runner/wait_clock.hpp"
#include "runner/waiting_room.hpp"

namespace jobmill::runner {

// What all attempts of a runner share.
struct Workshop {
  link::Table& table;
  Outbox& outbox;
  WaitingRoom& waiting_room;
  LargeTexts& large_texts;
  const std::function<void()> watch_link;  // for a worker that waits for a frame, and reads none
  pool::Pool* pool = nullptr;
  std::span<const abi::Task> tasks;
  std::size_t failure_size = 0;  // of the plugin's abi::Failure
  std::atomic<Duration> kill_grace{};
  std::atomic<std::uint64_t> taken = 0;  // jobs started or dropped
  std::atomic<std::uint64_t> ended = 0;
  AttemptMemory memory;
};

class Attempt final : public pool::Work {
 public:
  // From a kJob frame, whose bytes it copies.
  static Attempt* create(Workshop& workshop, link::Frame& frame);

  void run() noexcept override;
  pool::Needs needs() const override { return order_.needs(); }

  bool recalled() const { return slot().recalled(order_.fields.ticket); }
  void drop();

 private:
  Attempt(Workshop& workshop, link::Frame& frame, std::size_t bytes, std::string&& large_frame);

  link::Slot& slot() const { return workshop_.table[slot_]; }
  bool ordered(std::uint32_t orders) const { return (slot().orders.load() & orders) != 0; }
  WaitingRoom& waiting_room();

  bool begin();
  void await_go();
  bool give_way();
  void end(abi::Step step);
  void destroy();

  static const abi::Host& host();
  void await_release();
  void emit(std::string_view json);
  Questions& questions();
  Questions::Answer ask(abi::Question question, std::string_view params);
  void set_result(std::string_view json);
  void fail(link::FailureFields fields, std::string_view message);
  bool refuse_if_too_large(std::string_view json, std::string_view what);
  abi::Input read_input(abi::Text& bytes);
  bool wait_for_room();

  Workshop& workshop_;
  const std::uint32_t slot_;
  const std::uint32_t bytes_;  // of this object, and of the frame if that lies behind it
  std::string large_frame_;    // the frame, if it is too large to lie there
  const Order order_;
  WaitClock wait_clock_;

  void* task_ = nullptr;
  Instant resume_at_;
  Instant lacks_alone_since_ = Instant::max();
  std::string result_;  // the value, or the message once it has failed
  std::optional<link::FailureFields> failure_;
  WaitingRoom::Input input_;
  Questions questions_;
  bool input_requested_ = false;
  std::atomic<bool> has_waited_ = false;
};

}  // namespace jobmill::runner
