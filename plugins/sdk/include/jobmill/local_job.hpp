// Runs one job on the calling thread, with no daemon. Serves <jobmill/testing.hpp> and
// `jobmill try`; the methods receive what a runner would send to the daemon.
#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <jobmill/abi.hpp>
#include <string>

namespace jobmill {

class LocalJob {
 public:
  LocalJob() = default;
  LocalJob(const LocalJob&) = delete;
  LocalJob& operator=(const LocalJob&) = delete;
  virtual ~LocalJob() { ::close(wake_); }

  // True if it succeeded. `value` and `error` then hold the outcome.
  bool run(const abi::Task& task, std::string_view args) {
    void* instance = task.create(&host(), reinterpret_cast<abi::Job*>(this), abi::text(args));
    if (instance == nullptr) return false;
    abi::Step step = abi::Step::kAgain;
    for (; step == abi::Step::kAgain && !cancelled(); ++steps) step = task.step(instance);
    task.destroy(instance);
    return step == abi::Step::kDone;
  }

  std::string request_id = "local";
  std::string cwd;
  std::string prerequisites;
  std::string shares;  // as abi::Host::shares gives them
  std::string value = "null";
  std::string error;
  bool permanent = false;
  double retry_after = 0;
  int steps = 0;

 protected:
  virtual void on_output(std::string_view json) = 0;
  virtual void on_progress(double fraction, std::string_view note) = 0;
  virtual void on_log(std::string_view message) = 0;
  virtual void on_resume_after(double seconds) = 0;
  virtual bool cancelled() const { return false; }

 private:
  static LocalJob& of(abi::Job* job) { return *reinterpret_cast<LocalJob*>(job); }

  static const abi::Host& host() {
    using abi::Job;
    using abi::Text;
    static const abi::Host functions{
        [](Job* job, Text json) { of(job).value = view(json); },
        [](Job* job, const abi::Failure* failure) {
          of(job).error = view(failure->message);
          of(job).permanent = failure->permanent;
          of(job).retry_after = failure->retry_after;
        },
        [](Job* job, Text json) { of(job).on_output(view(json)); },
        [](Job* job, double fraction, Text note) { of(job).on_progress(fraction, view(note)); },
        [](Job* job, abi::Level, Text message) { of(job).on_log(view(message)); },
        [](Job* job) { return of(job).cancelled(); },
        [](Job* job, double seconds) { of(job).on_resume_after(seconds); },
        [](Job* job, abi::Fact fact) {
          if (fact == abi::Fact::kRequestId) return abi::text(of(job).request_id);
          return abi::text(fact == abi::Fact::kCwd ? of(job).cwd : of(job).prerequisites);
        },
        [](Job*) { return 1U; },
        [](Job*, Text*) { return abi::Input::kEnd; },
        [](Job* job) { return of(job).wake_; },
        [](Job*, std::int32_t) {},
        [](Job*) { return 1.0; },
        [](Text, void (*)(void*, const abi::Token*), void*) {},
        sizeof(abi::Host),
        [](Job* job) { return abi::text(of(job).shares); },
    };
    return functions;
  }

  int wake_ = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
};

}  // namespace jobmill
