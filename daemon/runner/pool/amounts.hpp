// The units in which the machine is shared out.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace jobmill::pool {

// Demand for the CPU, in parts of a core. Whole numbers, so that a running sum stays exact.
using Load = std::uint64_t;
inline constexpr Load kWholeCore = 1 << 16;

// What a job holds for as long as it runs. Threads count as processes, as they do for the kernel's
// limits. Only descriptors are limited for each runner, and not for all together.
enum Stock : std::size_t { kMemory, kProcesses, kDescriptors };
inline constexpr std::array kStocks{kMemory, kProcesses, kDescriptors};
using Amounts = std::array<std::int64_t, kStocks.size()>;

// More than any machine has, and small enough to be added up.
inline constexpr std::int64_t kPlenty = std::int64_t{1} << 50;

// What the kernel has to give.
struct Supply {
  Amounts limit{kPlenty, kPlenty, kPlenty};
  Amounts free{kPlenty, kPlenty, kPlenty};
};

}  // namespace jobmill::pool
