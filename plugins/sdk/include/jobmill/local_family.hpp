// The children and the checkpoint of a job that runs with no daemon.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace jobmill {

class LocalFamily {
 public:
  struct Child {
    std::string task;
    std::string args;
    std::string options;
    std::string outcome{};  // as JSON; empty until it has run
    bool succeeded = false;
  };

  void start_run() { spawned_ = spawned_at_checkpoint_; }

  // The k-th such call of a run stands for the job's k-th such child.
  void spawn(Child child) {
    const std::string call = child.task + '\n' + child.args;
    if (++spawned_[call] <= made_[call]) return;
    ++made_[call];
    children.push_back(std::move(child));
  }

  void set_checkpoint(std::string_view data) {
    checkpoint = data;
    spawned_at_checkpoint_ = spawned_;
  }

  bool has_unfinished() const { return !children.empty() && children.back().outcome.empty(); }

  std::string counts_json() const {
    const std::size_t succeeded = std::ranges::count_if(children, &Child::succeeded);
    return R"({"succeeded":)" + std::to_string(succeeded) + R"(,"failed":)" +
           std::to_string(children.size() - succeeded) + R"(,"cancelled":0})";
  }

  std::string outcomes_json() const {
    std::string list;
    for (const Child& child : children) {
      if (!child.outcome.empty()) list.append(list.empty() ? "" : ",").append(child.outcome);
    }
    return R"({"outcomes":[)" + list + R"(],"cursor":null})";
  }

  std::vector<Child> children;
  std::string checkpoint = "null";

 private:
  using Counts = std::map<std::string, std::size_t>;

  Counts made_;
  Counts spawned_;
  Counts spawned_at_checkpoint_;
};

}  // namespace jobmill
