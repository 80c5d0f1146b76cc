// Counts what operator new has handed out, so that tests can hold the ledger against it.
#pragma once

#include <cstddef>

// Clang's ThreadSanitizer lets nobody replace its operator new.
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define JOBMILL_HEAP_IS_NOT_COUNTED
#endif
#endif

namespace jobmill::engine {

// With the allocator's own bytes for each block.
std::size_t heap_in_use();

}  // namespace jobmill::engine
