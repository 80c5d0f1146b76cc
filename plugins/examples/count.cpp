#include <jobmill/task.hpp>

class CountTo : public jobmill::Task {
 public:
  explicit CountTo(const nlohmann::json& args) : limit_(jobmill::checked<int>(args, "limit")) {}

  bool run() override {  // called until it returns true, then the object is destroyed
    emit(++count_);
    if (count_ < limit_) return false;
    set_result({{"counted", count_}});
    return true;
  }

 private:
  int limit_;
  int count_ = 0;
};
JOBMILL_TASK(CountTo, "count_to", "Counts up to a limit");

double add(double a, double b) { return a + b; }
JOBMILL_FUNCTION(add, "add", "a", "b");  // takes [1, 2] or {"a": 1, "b": 2}
