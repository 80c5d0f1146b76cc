#include <jobmill/task.hpp>

namespace {

class Echo : public jobmill::Task {
 public:
  explicit Echo(jobmill::RawJson args) : args_(args) {}

  bool run() override {
    set_result(args_);
    return true;
  }

 private:
  jobmill::RawJson args_;
};

}  // namespace

JOBMILL_TASK(Echo, "echo", "Returns its arguments");
