#include <jobmill/task.hpp>
#include <thread>

namespace {

class Sleep : public jobmill::Task {
 public:
  explicit Sleep(const nlohmann::json& args) {
    const nlohmann::json ms = args.is_object() ? args.value("ms", nlohmann::json()) : nullptr;
    if (!ms.is_number() || ms < 0) {
      throw jobmill::PermanentError(R"(sleep takes {"ms": N}, where N is a number of 0 or more)" +
                                    jobmill::detail::advice_for_text("ms", ms));
    }
    length_ = Milliseconds(ms.get<double>());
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

  Milliseconds length_{};
};

}  // namespace

JOBMILL_TASK(Sleep, "sleep", "Blocks its thread");
JOBMILL_PARAMETERS("sleep", jobmill::parameter<double>("ms"));
