// Turns what a runner says into reports to the engine. Nothing that the runner says is trusted.
#pragma once

#include <jobmill/abi.hpp>

#include <map>

#include "engine/handles.hpp"
#include "engine/tasks.hpp"
#include "io/log.hpp"
#include "link/frames.hpp"
#include "pool/report.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::supervisor {

struct TaskEntry {
  std::string name;
  std::string description;
  std::string defaults;         // JSON, or empty
  std::string parameters;       // likewise
  engine::TaskPolicy declared;  // what the defaults say, once they have been read
};

class FrameHandler {
 public:
  // Hears the frames that are about the runner as a whole, and what jobs ask.
  class Listener {
   public:
    virtual void on_loaded(std::vector<TaskEntry> tasks) = 0;
    virtual void on_load_failed(std::string cause, bool worth_retrying) = 0;
    virtual void on_warning(std::string_view text) = 0;
    virtual void on_last_words(std::string_view cause) = 0;
    virtual void on_credit(std::uint64_t credit) = 0;
    virtual void on_pool_state(bool is_held, bool is_stalled) = 0;
    virtual void on_report(const pool::Report& report, std::vector<pool::KindReport> kinds) = 0;
    virtual void on_spawn(std::uint32_t slot, std::string_view params) = 0;
    virtual void on_question(std::uint32_t slot, abi::Question question,
                             std::string_view params) = 0;
    virtual void on_slot_ended(std::uint32_t slot, bool has_run) = 0;

   protected:
    ~Listener() = default;
  };

  FrameHandler(engine::ExecutorHandle& slots, protocol::JsonReader& json, Listener& listener)
      : slots_(slots), json_(json), listener_(listener) {}

  // Takes the whole frames off `bytes`. Throws link::Corrupt.
  void handle_all(std::string_view& bytes);

  bool has_heard_of_a_job() const { return has_heard_of_a_job_; }

 private:
  void handle(link::Frame& frame);
  void on_ready(std::string_view entries);
  void on_report(link::Frame& frame);
  void on_news(link::Frame& frame);
  void on_end(link::Frame& frame);
  void on_log(link::Frame& frame);
  std::optional<std::string_view> take_json(link::Frame& frame);

  engine::ExecutorHandle& slots_;
  protocol::JsonReader& json_;
  Listener& listener_;
  std::map<std::uint32_t, engine::Failure> bad_json_;  // by slot, until the attempt ends
  std::string one_line_;
  bool has_heard_of_a_job_ = false;
  log::Throttle task_log_{1000, 200};
};

}  // namespace jobmill::supervisor
