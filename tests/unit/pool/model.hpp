// A machine with its jobs, as arithmetic: cores that are shared evenly, memory, a server with a
// queue, and a lock that is polled for. Pools run the real rule on it, with no threads or clocks.
#pragma once

#include <deque>
#include <list>
#include <random>
#include <vector>

#include "pool/admission.hpp"
#include "pool/sizing.hpp"

namespace jobmill::pool {

struct Phase {
  enum Type { kCompute, kSleep, kTake, kCall, kPoll };

  Type type;
  Duration length{};       // of its computing or sleep, or of its turn at the server or the lock
  std::int64_t bytes = 0;  // that kTake holds until the job ends
};

struct ModelJob final : Work {
  void run() noexcept override {}
  Needs needs() const override { return declared; }

  Needs declared;
  std::vector<Phase> phases;
  Instant arrival;
  std::optional<Instant> start;
  std::optional<Instant> end;
  bool has_failed = false;

  Duration wait() const { return start.value_or(Instant::max()) - arrival; }
};

class Model {
 public:
  static constexpr Instant kDawn = Instant() + std::chrono::hours(1);

  struct Hardware {
    std::uint32_t cores = 2;
    std::int64_t memory = std::int64_t{64} << 30;
    std::uint32_t server_places = 16;
    Duration lock_patience = std::chrono::seconds(5);
  };

  // With a fixed size, each pool runs that many jobs whatever happens.
  Model(const Hardware& hardware, std::uint32_t pools, std::uint32_t seed,
        std::optional<std::uint32_t> fixed_size = std::nullopt);

  // Add them in the order of their arrival.
  ModelJob& add(std::uint32_t pool, std::uint32_t kind, std::vector<Phase> phases,
                Duration arrival = {});

  // Gives the time until the last job has ended, or the limit.
  Duration run(Duration limit = std::chrono::minutes(5));

  const std::deque<ModelJob>& jobs() const { return jobs_; }
  std::size_t failures() const;
  bool books_are_empty();

  std::int64_t peak_memory = 0;
  std::size_t most_runnable = 0;
  std::size_t most_running = 0;
  std::vector<std::size_t> running_by_tick;
  std::vector<std::size_t> runnable_by_tick;

 private:
  struct Running {
    ModelJob* job;
    Claim claim;
    std::size_t phase = 0;
    Duration done{};  // of this phase
    Duration cpu{};
    Duration waited{};
    std::int64_t bytes = 0;
    bool has_slept = false;
    bool is_served = false;
    std::uint64_t place_in_queue = 0;
    Instant next_poll;
    int polls = 0;

    bool is_over() const { return phase == job->phases.size(); }
    bool is_in(Phase::Type type) const { return !is_over() && job->phases[phase].type == type; }
    bool is_runnable() const { return is_in(Phase::kCompute) || is_in(Phase::kTake); }
  };

  struct Runner {
    Runner(const Board& board, std::uint32_t row, std::uint32_t cores)
        : admission(board, row, cores), width(width_for(0, cores)) {}

    Admission admission;
    Backlog backlog;
    std::list<Running> running;
    std::uint32_t threads = 2;
    std::uint32_t width;
    std::uint64_t completed = 0;
    Memory memory;
    Instant next_look;
  };

  static Crew crew_of(const Runner& runner, std::uint32_t width);
  void start_jobs(Runner& runner);
  void look(Runner& runner);
  void serve();
  void poll(Running& job);
  void advance(Running& job, double share_of_core);
  void end_jobs(Runner& runner);

  Hardware hardware_;
  std::optional<std::uint32_t> fixed_size_;
  std::mt19937 chance_;
  Descriptor board_memory_ = Board::create();
  Board board_{board_memory_.get()};
  std::deque<Runner> runners_;
  std::deque<ModelJob> jobs_;
  std::vector<std::uint32_t> pool_of_job_;
  std::size_t ended_ = 0;
  Instant now_ = kDawn;
  std::int64_t memory_used_ = 0;
  std::uint32_t being_served_ = 0;
  std::uint64_t calls_ = 0;
  Instant lock_is_free_from_;
};

}  // namespace jobmill::pool
