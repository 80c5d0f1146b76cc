// How much of each resource a job must have to itself in order to start.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jobmill::engine {

// The two resources that every machine has.
inline constexpr std::string_view kCpusName = "cpus";
inline constexpr std::string_view kMemoryName = "memory";

struct Need {
  std::string name;
  double amount = 0;  // bytes of memory; a whole number for all but cpus

  bool operator==(const Need&) const = default;
};

// Sorted by name. An amount of zero is kept, since it overrides the task's.
class Needs {
 public:
  Needs() = default;
  Needs(std::initializer_list<Need> needs);

  void set(std::string_view name, double amount);
  // Takes those that it does not name itself.
  void fill_from(const Needs& defaults);

  // These give zero for what is not needed.
  double amount_of(std::string_view name) const;
  double cpus() const { return amount_of(kCpusName); }
  std::size_t memory() const { return static_cast<std::size_t>(amount_of(kMemoryName)); }

  bool empty() const { return needs_.empty(); }
  auto begin() const { return needs_.begin(); }
  auto end() const { return needs_.end(); }
  std::size_t bytes() const;  // beside its own

  bool operator==(const Needs&) const = default;

 private:
  std::vector<Need> needs_;
};

}  // namespace jobmill::engine
