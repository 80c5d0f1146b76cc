// An echo task whose name the benchmark rewrites in copies of the file, to get many plugins.
#include <jobmill/task.hpp>

// Not constant, so that the compiler keeps it in one piece.
[[gnu::used]] char task_name[] = "copy_#";

namespace {

class Copy : public jobmill::Task {
 public:
  explicit Copy(jobmill::RawJson args) : args_(args) {}

  bool run() override {
    set_result(args_);
    return true;
  }

 private:
  jobmill::RawJson args_;
};

}  // namespace

JOBMILL_TASK(Copy, task_name);
