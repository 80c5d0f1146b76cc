#include "engine/options.hpp"

#include <algorithm>

#include "base/job_options.hpp"
#include "engine/sizes.hpp"

namespace jobmill::engine {

namespace {

template <typename Value>
bool is_given(const Value& value) {
  if constexpr (requires { value.empty(); }) {
    return !value.empty();
  } else {
    return static_cast<bool>(value);
  }
}

}  // namespace

std::size_t Lineage::bytes() const {
  return node_bytes(sizeof *this) + heap_bytes(ancestors) + heap_bytes(parent_id);
}

bool Options::empty() const {
  bool has_any = lineage != nullptr;
  for_each_job_option([&](const JobOption& /*option*/, auto /*form*/, auto member) {
    has_any |= is_given(*member(*this));
  });
  return !has_any;
}

void Options::fill_from(const Options& defaults) {
  if (!defaults.needs.empty()) needs.fill_from(defaults.needs);
  for_each_job_option([&](const JobOption& option, auto /*form*/, auto member) {
    if (option.has(JobOption::kTaskDefault) && is_given(*member(defaults)) &&
        !is_given(*member(*this))) {
      *member(*this) = *member(defaults);
    }
  });
}

Options Options::for_host() const {
  Options some;
  for_each_job_option([&](const JobOption& option, auto /*form*/, auto member) {
    if (option.has(JobOption::kHost)) *member(some) = *member(*this);
  });
  return some;
}

std::vector<std::string_view> Options::callback_ids() const {
  std::array<std::vector<std::string_view>, kTriggerNames.size()> ids;
  for (std::size_t trigger = 0; trigger < callbacks.size(); ++trigger) {
    if (!callbacks[trigger]) continue;
    ids[trigger] = callbacks[trigger]->options.callback_ids();
    if (!callbacks[trigger]->request_id.empty()) {
      ids[trigger].emplace_back(callbacks[trigger]->request_id);
    }
    std::ranges::sort(ids[trigger]);
  }
  std::ranges::set_union(ids[kOnSuccess], ids[kOnFailure], std::back_inserter(ids[kOnFinish]));
  return std::move(ids[kOnFinish]);
}

void Options::drop_callback_ids() {
  for (auto& callback : callbacks) {
    if (!callback) continue;
    Blueprint unnamed{callback->task, callback->args, "", callback->options};
    unnamed.options.drop_callback_ids();
    callback = std::make_shared<const Blueprint>(std::move(unnamed));
  }
}

std::size_t Options::bytes() const {
  std::size_t total = heap_bytes(tag) + heap_bytes(cwd) + heap_bytes(key) + heap_bytes(unique_key);
  if (lineage) total += lineage->bytes();
  total += needs.bytes() + heap_bytes(after) + heap_bytes(after_finished);
  for (std::size_t place = 0; place < prerequisite_count(); ++place) {
    total += heap_bytes(prerequisite_id(place));
  }
  for (const auto& callback : callbacks) {
    if (!callback) continue;
    total += node_bytes(sizeof(Blueprint)) + callback->options.bytes();
    total += heap_bytes(callback->task) + heap_bytes(callback->args);
    total += heap_bytes(callback->request_id);
  }
  return total;
}

std::size_t Options::stored_bytes() const {
  constexpr std::size_t kForOption = 24;
  constexpr std::size_t kForLink = 64;
  std::size_t total = tag.size() + cwd.size() + key.size() + unique_key.size();
  for_each_job_option([&](const JobOption& /*option*/, auto /*form*/, auto member) {
    if (is_given(*member(*this))) total += kForOption;
  });
  if (lineage) {
    total += kForLink + lineage->parent_id.size() + kForOption * lineage->ancestors.size();
  }
  for (const Need& need : needs) total += kForOption + need.name.size();
  for (std::size_t place = 0; place < prerequisite_count(); ++place) {
    total += kForLink + prerequisite_id(place).size();
  }
  for (const auto& callback : callbacks) {
    if (!callback) continue;
    total += callback->task.size() + callback->args.size() + callback->request_id.size();
    total += kForOption + callback->options.stored_bytes();
  }
  return total;
}

}  // namespace jobmill::engine
