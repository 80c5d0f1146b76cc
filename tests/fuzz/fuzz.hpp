// Each target defines try_input(). It may throw Error; anything else is a finding.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "base/error.hpp"

void try_input(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    try_input({data, size});
  } catch (const jobmill::Error&) {
    return 0;
  }
  return 0;
}
