// Runs one job on the calling thread, with no daemon. Serves <jobmill/testing.hpp> and
// `jobmill try`; the methods receive what a runner would send to the daemon.
#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <jobmill/abi.hpp>
#include <jobmill/local_family.hpp>
#include <nlohmann/json.hpp>
#include <span>
#include <string>

namespace jobmill {

class LocalJob {
 public:
  LocalJob() = default;
  LocalJob(const LocalJob&) = delete;
  LocalJob& operator=(const LocalJob&) = delete;
  virtual ~LocalJob() { ::close(wake_); }

  // True if it succeeded. `value` and `error` then hold the outcome. Its children run one by one
  // after each of its runs, with no retries.
  bool run(const abi::Task& task, std::string_view args) {
    bool succeeded = false;
    do {
      gathers_ = false;
      value = "null";
      error.clear();
      permanent = false;
      family.start_run();
      succeeded = run_once(task, args);
      if (succeeded || gathers_) run_children();
    } while (gathers_ && !cancelled());
    return succeeded && !gathers_;
  }

  std::span<const abi::Task> tasks;  // that children can be of
  LocalFamily family;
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
  class Child;

  static constexpr int kGreatestDepth = 100;

  bool run_once(const abi::Task& task, std::string_view args) {
    void* instance = task.create(&host(), reinterpret_cast<abi::Job*>(this), abi::text(args));
    if (instance == nullptr) return false;
    abi::Step step = abi::Step::kAgain;
    for (; step == abi::Step::kAgain && !cancelled() && !gathers_; ++steps) {
      step = task.step(instance);
    }
    task.destroy(instance);
    return step == abi::Step::kDone;
  }

  void run_children();

  const abi::Task* find_task(std::string_view name) const {
    const auto found = std::ranges::find(tasks, name, &abi::Task::name);
    return found != tasks.end() ? &*found : nullptr;
  }

  abi::Reply spawn(LocalFamily::Child child, abi::TakeAnswer take, void* target) {
    std::string refusal;
    if (find_task(child.task) == nullptr) {
      refusal =
          "with no daemon, a child must be of the same plugin, and '" + child.task + "' is not";
    } else if (depth_ == kGreatestDepth) {
      refusal = "a tree of jobs may be " + std::to_string(kGreatestDepth) + " deep";
    } else {
      family.spawn(std::move(child));
      return abi::Reply::kDone;
    }
    take(target, abi::text(refusal));
    return abi::Reply::kRefused;
  }

  std::string answer(abi::Question question, std::string_view params) {
    constexpr std::string_view kBeforeData = R"({"data":)";
    if (question == abi::Question::kGather) {
      gathers_ = family.has_unfinished();
      return family.counts_json();
    }
    if (question == abi::Question::kOutcomes) return family.outcomes_json();
    if (question == abi::Question::kLastCheckpoint) {
      return std::string(kBeforeData) + family.checkpoint + "}";
    }
    if (question == abi::Question::kCheckpoint) {
      params.remove_suffix(1);
      family.set_checkpoint(params.substr(kBeforeData.size()));
    }
    return "{}";
  }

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
        nullptr,
        [](Job* job, Text task, Text args, Text options, abi::TakeAnswer take, void* target) {
          using std::string;
          return of(job).spawn({string(view(task)), string(view(args)), string(view(options))},
                               take, target);
        },
        [](Job* job, abi::Question question, Text params, abi::TakeAnswer take, void* target) {
          take(target, abi::text(of(job).answer(question, view(params))));
          return of(job).gathers_ ? abi::Reply::kRunEnds : abi::Reply::kDone;
        },
    };
    return functions;
  }

  int wake_ = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  int depth_ = 0;
  bool gathers_ = false;  // its run ends, to be repeated after the children
};

// Only its log and its sleeps go to the parent.
class LocalJob::Child final : public LocalJob {
 public:
  Child(LocalJob& parent, std::size_t place) : parent_(parent) {
    request_id = parent.request_id + "." + std::to_string(place + 1);
    cwd = parent.cwd;
    tasks = parent.tasks;
    depth_ = parent.depth_ + 1;
  }

  std::string outcome_json(bool succeeded) const {
    const std::string start = R"({"attempts":1,"request_id":)" + quoted(request_id);
    if (succeeded) return start + R"(,"state":"succeeded","value":)" + value + "}";
    return start + R"(,"state":"failed","error":{"kind":"exception","message":)" + quoted(error) +
           "}}";
  }

 private:
  static std::string quoted(const std::string& text) {
    return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  void on_output(std::string_view /*json*/) override {}
  void on_progress(double /*fraction*/, std::string_view /*note*/) override {}
  void on_log(std::string_view message) override { parent_.on_log(message); }
  void on_resume_after(double seconds) override { parent_.on_resume_after(seconds); }

  LocalJob& parent_;
};

inline void LocalJob::run_children() {
  for (std::size_t place = 0; place < family.children.size(); ++place) {
    LocalFamily::Child& child = family.children[place];
    if (!child.outcome.empty()) continue;
    Child job(*this, place);
    child.succeeded = job.run(*find_task(child.task), child.args);
    child.outcome = job.outcome_json(child.succeeded);
  }
}

}  // namespace jobmill
