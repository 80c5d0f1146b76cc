// How much of each resource a job must have to itself in order to start, and how much there is.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace jobmill::engine {

// The two resources that every machine has.
inline constexpr std::string_view kCpusName = "cpus";
inline constexpr std::string_view kMemoryName = "memory";

// Amounts are counted in steps of the first, and these bounds keep that within 64 bits.
inline constexpr double kLeastAmount = 0.001;
inline constexpr double kMostAmount = 1e15;
inline constexpr std::size_t kMostResources = 32;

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

// What this machine has of one resource.
struct Supply {
  std::string name;
  double total = 0;
  std::vector<std::string> items;  // of a listed resource, which has as many as its total

  bool operator==(const Supply&) const = default;
};

using Supplies = std::vector<Supply>;

// Throws Error for a need that could never be met.
void check_need(const Need& need, const Supplies& supplies);
bool can_ever_be_met(const Needs& needs, const Supplies& supplies);

}  // namespace jobmill::engine
