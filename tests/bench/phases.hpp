// A job of the suite `shapes` is a list of phases, which a task or a command goes through.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>

#include "base/descriptor.hpp"
#include "workloads.hpp"

namespace bench {

// Counts a job as running while it lives. All processes share the count through the file that
// BENCH_GAUGE names, so the figure does not rest on what the daemon says of itself.
class Running {
 public:
  Running() {
    const std::int64_t now = ++gauge_.now;
    std::int64_t most = gauge_.most;
    while (most < now) {
      if (gauge_.most.compare_exchange_weak(most, now)) break;
    }
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { --gauge_.now; }

 private:
  struct Gauge {
    std::atomic<std::int64_t> now;
    std::atomic<std::int64_t> most;
  };

  static Gauge& map_gauge() {
    const char* path = std::getenv("BENCH_GAUGE");
    if (path == nullptr) throw std::runtime_error("BENCH_GAUGE is not set");
    const jobmill::Descriptor file(::open(path, O_RDWR | O_CLOEXEC));
    if (file.get() < 0) jobmill::throw_errno("open");
    void* page = ::mmap(nullptr, sizeof(Gauge), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (page == MAP_FAILED) jobmill::throw_errno("mmap");
    return *static_cast<Gauge*>(page);
  }

  static Gauge& shared_gauge() {
    static Gauge& gauge = map_gauge();
    return gauge;
  }

  Gauge& gauge_ = shared_gauge();
};

// A kind of work and its amount: bytes for `hold`, and microseconds for the others.
using Phase = std::pair<std::string, std::int64_t>;

// A job that ignored its timeout would be killed with its runner, and stay counted as running.
inline void compute_until(Microseconds amount, const std::function<bool()>& is_cancelled) {
  constexpr Microseconds kSlice(5000);
  for (; amount > Microseconds::zero() && !is_cancelled(); amount -= kSlice) {
    compute(std::min(amount, kSlice));
  }
}

inline void go_through(const std::vector<Phase>& phases,
                       const std::function<bool()>& is_cancelled) {
  const Running running;
  std::vector<std::string> held;
  for (const auto& [kind, amount] : phases) {
    const Microseconds length(amount);
    if (kind == "compute") {
      compute_until(length, is_cancelled);
    } else if (kind == "sleep") {
      std::this_thread::sleep_for(length);
    } else if (kind == "lock") {
      compute_under_lock(length);
    } else if (kind == "helper") {
      std::thread(compute, length).join();
    } else if (kind == "hold") {
      held.emplace_back(static_cast<std::size_t>(amount), 'x');
    } else {
      throw std::invalid_argument("no phase is called " + kind);
    }
  }
}

}  // namespace bench
