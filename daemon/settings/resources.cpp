// The section `resources`.
#include <fmt/core.h>

#include <charconv>
#include <set>

#include "base/text.hpp"
#include "settings/sections.hpp"

namespace jobmill::settings {
namespace {

constexpr std::size_t kLongestResourceText = 64;  // a name or an item
constexpr std::size_t kMostItems = 1024;
constexpr std::size_t kMostOfResource = 1'000'000'000;

std::string in_upper_case(std::string text) {
  for (char& letter : text) {
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  }
  return text;
}

double read_cpus(const Node& node) {
  const std::string text = node.text();
  const char* end = text.data() + text.size();
  double cpus = 0;
  const bool is_number = std::from_chars(text.data(), end, cpus).ptr == end;
  const bool is_in_range = cpus >= engine::kLeastAmount && cpus <= kMostOfResource;
  if (!is_number || !is_in_range) {
    node.refuse("must be auto, or a number of cores such as 4 or 1.5, not " + quoted_name(text));
  }
  return cpus;
}

// A job gets its items on one line, with commas between.
std::vector<std::string> read_items(const Node& node) {
  std::vector<std::string> items;
  for (const Node& element : node.elements()) {
    const std::string item = element.text();
    const bool is_plain = !item.contains(',') && printable(item) == item;
    if (item.empty() || item.size() > kLongestResourceText || !is_plain) {
      element.refuse(fmt::format("an item has 1 to {} bytes, and no comma or control character",
                                 kLongestResourceText));
    }
    if (std::ranges::contains(items, item)) element.refuse(quoted_name(item) + " is listed twice");
    if (items.size() == kMostItems) {
      element.refuse(fmt::format("a list has at most {} items", kMostItems));
    }
    items.push_back(item);
  }
  return items;
}

void read_resource(const std::string& name, const Node& node, Resources& resources) {
  if (name == engine::kCpusName) {
    if (node.text() != "auto") resources.cpus = read_cpus(node);
  } else if (name == engine::kMemoryName) {
    if (node.text() != "auto") resources.memory = node.size(kMiB);
  } else if (node.is_list()) {
    std::vector<std::string> items = read_items(node);
    const auto count = static_cast<double>(items.size());
    resources.others.push_back({name, count, std::move(items)});
  } else {
    resources.others.push_back({name, static_cast<double>(node.count(0, kMostOfResource))});
  }
}

}  // namespace

Resources read_resources(const Node& node) {
  Resources resources;
  std::set<std::string> variables{"CPUS", "MEMORY"};
  node.for_each_entry([&](const std::string& name, const Node& value) {
    if (!is_variable_name(name) || name.size() > kLongestResourceText) {
      value.refuse(
          fmt::format("use only letters, digits and _, and at most {}", kLongestResourceText));
    }
    const bool is_built_in = name == engine::kCpusName || name == engine::kMemoryName;
    if (!is_built_in && !variables.insert(in_upper_case(name)).second) {
      value.refuse("another resource has the variable JOBMILL_RESOURCE_" + in_upper_case(name));
    }
    if (variables.size() > engine::kMostResources) {
      value.refuse(fmt::format("there may be {} resources", engine::kMostResources));
    }
    value.here([&] { read_resource(name, value, resources); });
  });
  return resources;
}

engine::Supplies Resources::on(const Machine& machine) const {
  engine::Supplies all{
      {std::string(engine::kCpusName), cpus.value_or(machine.cpus)},
      {std::string(engine::kMemoryName), static_cast<double>(memory.value_or(machine.memory))}};
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

bool Resources::names(std::string_view resource) const {
  if (resource == engine::kCpusName) return cpus.has_value();
  if (resource == engine::kMemoryName) return memory.has_value();
  return std::ranges::contains(others, resource, &engine::Supply::name);
}

}  // namespace jobmill::settings
