#include <jobmill/task.hpp>
#include <thread>

namespace {

class Sleep : public jobmill::Task {
 public:
  explicit Sleep(const nlohmann::json& args) : length_(jobmill::checked<double>(args, "ms", -1)) {
    if (length_.count() < 0) {
      throw jobmill::PermanentError(R"(sleep takes {"ms": N}, where N is a number of 0 or more)");
    }
  }

  bool run() override {
    const auto start = std::chrono::steady_clock::now();
    for (Milliseconds left = length_; left.count() > 0 && !cancelled();
         left = length_ - (std::chrono::steady_clock::now() - start)) {
      std::this_thread::sleep_for(std::min(left, kCancelCheck));
    }
    return true;
  }

 private:
  using Milliseconds = std::chrono::duration<double, std::milli>;
  static constexpr Milliseconds kCancelCheck{50};

  Milliseconds length_;
};

}  // namespace

JOBMILL_TASK(Sleep, "sleep", "Blocks its thread");
JOBMILL_PARAMETERS("sleep", jobmill::parameter<double>("ms"));
