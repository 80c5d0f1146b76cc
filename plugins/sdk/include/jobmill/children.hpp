// What Task::gather() gives. Include <jobmill/task.hpp> to use it.
#pragma once

#include <jobmill/binding.hpp>

namespace jobmill {

// It lasts as long as the task does.
class Children {
 public:
  explicit Children(detail::Binding binding) : binding_(binding) {
    const nlohmann::json counts = binding_.ask(abi::Question::kGather);
    counts.at("succeeded").get_to(succeeded);
    counts.at("failed").get_to(failed);
    counts.at("cancelled").get_to(cancelled);
  }

  // A list, in the order in which they were made. Each has `request_id`, `state`, `attempts`, and
  // `value` or `error`.
  nlohmann::json outcomes() const {
    nlohmann::json all = nlohmann::json::array();
    for_each_outcome([&all](nlohmann::json& outcome) { all.push_back(std::move(outcome)); });
    return all;
  }

  // The same with only some in memory at a time, for very many children.
  template <typename Visit>
  void for_each_outcome(Visit&& visit) const {
    nlohmann::json cursor;
    do {
      nlohmann::json page =
          binding_.ask(abi::Question::kOutcomes, R"({"cursor":)" + cursor.dump() + "}");
      for (nlohmann::json& outcome : page["outcomes"]) visit(outcome);
      cursor = page["cursor"];
    } while (!cursor.is_null());
  }

  std::size_t succeeded = 0;
  std::size_t failed = 0;
  std::size_t cancelled = 0;

 private:
  detail::Binding binding_;
};

}  // namespace jobmill
