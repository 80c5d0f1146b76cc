// Tasks that use the machine in ways that a pool has to find out for itself.
#include <sys/resource.h>

#include <ctime>
#include <mutex>
#include <thread>

#include "gate.hpp"

namespace {

using nlohmann::json;

double seconds_on(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

void compute(double milliseconds) {
  const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + milliseconds / 1000;
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end) continue;
}

// Does what its arguments name, in the order below, and gives the times at which it ran.
class Habit : public jobmill::Task {
 public:
  explicit Habit(const json& args) : args_(args) {}

  bool run() override {
    static std::mutex shared;
    const double start = seconds_on(CLOCK_MONOTONIC);
    [[maybe_unused]] const std::string held(args_.value("hold_bytes", 0UL), 'x');
    std::this_thread::sleep_for(std::chrono::milliseconds(args_.value("sleep_ms", 0)));
    compute(args_.value("compute_ms", 0.0));
    const int nice = ::getpriority(PRIO_PROCESS, 0);
    if (args_.contains("helper_ms")) std::thread(compute, args_["helper_ms"].get<double>()).join();
    if (args_.contains("locked_ms")) {
      const std::scoped_lock lock(shared);
      compute(args_["locked_ms"]);
    }
    pass_gate(args_, *this);
    set_result({{"start", start},
                {"end", seconds_on(CLOCK_MONOTONIC)},
                {"gpu", resource("gpu")},
                {"nice", nice}});
    return true;
  }

 private:
  const json& args_;
};

}  // namespace

JOBMILL_TASK(Habit, TASK_NAME);
