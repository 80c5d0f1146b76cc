// The tasks that the benchmarks run through the daemon. None tells the pool how it behaves.
#include <atomic>
#include <jobmill/task.hpp>

#include "workloads.hpp"

namespace {

using bench::Microseconds;

class JsonEcho : public jobmill::Task {
 public:
  explicit JsonEcho(nlohmann::json args) : args_(std::move(args)) {}

  bool run() override {
    set_result(args_);
    return true;
  }

 private:
  nlohmann::json args_;
};

class Stream : public jobmill::Task {
 public:
  explicit Stream(const nlohmann::json& args) : count_(args.at("count")) {}

  bool run() override {
    for (int index = 0; index < count_; ++index) emit(index);
    return true;
  }

 private:
  int count_;
};

class Steps : public jobmill::Task {
 public:
  explicit Steps(const nlohmann::json& args)
      : steps_(args.at("steps")), pause_(args.value("pause_us", 0)) {}

  bool run() override {
    if (--steps_ <= 0) return true;
    if (pause_ > Microseconds::zero()) resume_after(pause_);
    return false;
  }

 private:
  int steps_;
  Microseconds pause_;
};

// Gives the time at which it started, on the machine's steady clock.
double work(int compute_us, int sleep_us) {
  const std::chrono::duration<double> start = std::chrono::steady_clock::now().time_since_epoch();
  bench::compute_then_sleep(Microseconds(compute_us), Microseconds(sleep_us));
  return start.count();
}

void convoy(int compute_us) { bench::compute_under_lock(Microseconds(compute_us)); }

std::string text(std::size_t bytes) {
  std::string letters(bytes, 'x');
  return letters;
}

// Gives how many jobs its tree has.
std::size_t tree(int width, int depth) {
  if (depth == 0) return 1;
  auto& job = jobmill::this_job();
  const nlohmann::json args{{"width", width}, {"depth", depth - 1}};
  for (int child = 0; child < width; ++child) job.spawn("tree", args);
  std::size_t count = 1;
  job.gather().for_each_outcome(
      [&count](const nlohmann::json& child) { count += child.at("value").get<std::size_t>(); });
  return count;
}

std::atomic<std::uint64_t> failures_so_far;

void fail(std::size_t bytes) {
  ++failures_so_far;
  throw std::runtime_error(text(bytes));
}

std::uint64_t failures() { return failures_so_far; }

}  // namespace

JOBMILL_TASK(JsonEcho, "json_echo", "Parses its arguments and writes them out again");
JOBMILL_TASK(Stream, "stream", "Emits `count` numbers");
JOBMILL_TASK(Steps, "steps", "Takes `steps` empty steps, `pause_us` apart");
JOBMILL_FUNCTION(work, "work", "compute_us", "sleep_us");
JOBMILL_FUNCTION(convoy, "convoy", "compute_us");
JOBMILL_FUNCTION(text, "text", "bytes");
JOBMILL_FUNCTION(tree, "tree", "width", "depth");
JOBMILL_FUNCTION(fail, "fail", "bytes");
JOBMILL_FUNCTION(failures, "failures");
