// Tasks that make children.
#include <jobmill/task.hpp>

namespace {

using nlohmann::json;

// Makes `count` equal children, and gives their outcomes unless `gather` is false.
class Fan : public jobmill::Task {
 public:
  explicit Fan(json args) : args_(std::move(args)) {}

  bool run() override {
    for (int made = 0; made < args_.value("count", 1); ++made) {
      spawn(args_.at("task").get<std::string>(), args_.value("args", json::object()),
            args_.value("options", json::object()));
    }
    if (args_.value("gather", true)) set_result(gather().outcomes());
    return true;
  }

 private:
  json args_;
};
JOBMILL_TASK(Fan, "fan");

// Gives how many jobs its tree has.
int branch(int width, int depth) {
  auto& job = jobmill::this_job();
  for (int child = 0; depth > 0 && child < width; ++child) {
    job.spawn("branch", {{"width", width}, {"depth", depth - 1}});
  }
  int count = 1;
  for (const json& outcome : job.gather().outcomes()) {
    if (outcome.contains("error")) {
      throw jobmill::PermanentError(outcome["error"]["message"].get<std::string>());
    }
    count += outcome["value"].get<int>();
  }
  return count;
}
JOBMILL_FUNCTION(branch, "branch", "width", "depth");

}  // namespace
