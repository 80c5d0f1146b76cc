// A parent keeps its turn in an ordered key while it waits for its children. So a child must not
// need the turn of an ancestor, nor that of a job whose own tree waits for one.
#pragma once

#include "parts/parts.hpp"

namespace jobmill::engine {

// For a child that `parent` is about to put behind the jobs of `key`.
bool would_wait_for_itself(Parts& parts, const Job& parent, const Key& key);

}  // namespace jobmill::engine
