// Counts what operator new has handed out, so that tests can hold the ledger against it.
#pragma once

#include <cstddef>

namespace jobmill::engine {

// With the allocator's own bytes for each block.
std::size_t heap_in_use();

}  // namespace jobmill::engine
