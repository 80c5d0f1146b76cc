// Times one workload in one bare thread pool, from the pool's start to the end of the last job.
//   pools pool=jobmill|asio|tbb threads=N work=NAME jobs=N
// For jobmill, `threads` is the ceiling, and `unit` and `batch` select the classic rule.
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <deque>
#include <functional>
#include <vector>

#include "driver.hpp"
#include "pool/pool.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

using Workload = std::function<void(std::size_t number)>;

Workload choose_workload(const Options& options) {
  const Microseconds length(options.count("microseconds"));
  const std::size_t half = options.count("jobs") / 2;
  const std::map<std::string, Workload> workloads{
      {"empty", [](std::size_t) {}},
      {"compute", [=](std::size_t) { compute(length); }},
      {"memory", [](std::size_t) { write_at_random(); }},
      {"sleep", [=](std::size_t) { compute_then_sleep(0us, length); }},
      {"mixed", [](std::size_t) { compute_then_sleep(200us, 2ms); }},
      {"convoy", [](std::size_t) { compute_under_lock(100us); }},
      {"rare-sleep", [](std::size_t job) { compute_then_sleep(0us, job % 100 == 0 ? 20ms : 0ms); }},
      {"changing",
       [=](std::size_t job) { job < half ? compute_then_sleep(0us, 5ms) : compute(500us); }},
  };
  return workloads.at(options.text("work"));
}

// One timed run, which notes how often each job ran and on how many threads.
class Run {
 public:
  explicit Run(const Options& options)
      : workload_(choose_workload(options)), times_run_(options.count("jobs")) {}

  std::size_t jobs() const { return times_run_.size(); }

  void perform(std::size_t number) {
    thread_local bool counted = false;
    if (!std::exchange(counted, true)) ++threads_;
    workload_(number);
    ++times_run_[number];
    if (++done_ == jobs()) finished_.post();
  }

  Figures finish() {
    finished_.wait();
    const double seconds = seconds_since(start_);
    const double cpu = jobmill::to_seconds(cpu_time(CLOCK_PROCESS_CPUTIME_ID) - cpu_before_);
    require(std::ranges::all_of(times_run_, [](int times) { return times == 1; }),
            "a job did not run exactly once");
    return {{"seconds", seconds}, {"cpu", cpu}, {"jobs", jobs()}, {"threads", threads_.load()}};
  }

 private:
  Workload workload_;
  std::vector<int> times_run_;
  Instant start_ = Clock::now();
  jobmill::Duration cpu_before_ = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
  jobmill::pool::Semaphore finished_;
  std::atomic<int> threads_ = 0;
  alignas(64) std::atomic<std::size_t> done_ = 0;
};

// Like its peers, the pool is given one job at a time, each allocated on the way.
Figures run_jobmill(const Options& options, Run& run) {
  struct Job final : jobmill::pool::Work {
    Job(Run& of, std::size_t index) : owner(of), number(index) {}
    void run() noexcept override { owner.perform(number); }
    Run& owner;
    std::size_t number;
  };
  struct NoHooks final : jobmill::pool::Hooks {};

  jobmill::pool::Settings settings;
  settings.max_threads = options.count("threads", settings.max_threads);
  if (options.count("unit") > 0) {
    settings.grow_when = jobmill::pool::GrowWhen::kBusy;
    settings.tasks_per_request = options.count("unit");
    settings.min_threads = {2, true};
    settings.grow_step = {1, true};
  }
  settings.batch = options.count("batch");
  NoHooks hooks;
  std::deque<Job> jobs;
  jobmill::pool::Pool pool(settings, hooks);
  for (std::size_t number = 0; number < run.jobs(); ++number) {
    jobmill::pool::Work* const job = &jobs.emplace_back(run, number);
    pool.submit({&job, 1});
  }
  return run.finish();
}

Figures run_asio(std::size_t threads, Run& run) {
  boost::asio::thread_pool pool(threads);
  for (std::size_t number = 0; number < run.jobs(); ++number) {
    boost::asio::post(pool, [&run, number] { run.perform(number); });
  }
  return run.finish();
}

Figures run_tbb(std::size_t threads, Run& run) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads + 1);
  tbb::task_arena arena(static_cast<int>(threads), 0);
  for (std::size_t number = 0; number < run.jobs(); ++number) {
    arena.enqueue([&run, number] { run.perform(number); });
  }
  return run.finish();
}

Figures run_pool(const Options& options) {
  static Run run(options);  // oneTBB's threads outlive its arena
  const std::string pool = options.text("pool");
  if (pool == "asio") return run_asio(options.count("threads"), run);
  if (pool == "tbb") return run_tbb(options.count("threads"), run);
  return run_jobmill(options, run);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::drive(argc, argv, bench::run_pool); }
