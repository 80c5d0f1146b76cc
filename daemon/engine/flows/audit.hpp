// Counts the jobs afresh, and compares that with what the parts have kept.
#pragma once

#include "parts/parts.hpp"

namespace jobmill::engine {

void audit_books(Parts& parts);

}  // namespace jobmill::engine
