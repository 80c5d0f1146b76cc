// When freed memory goes back to the system.
#pragma once

#include <malloc.h>

namespace jobmill {

// By default the allocator returns large blocks at once, and each large job faults them in again.
inline void keep_freed_memory(int largest_block) {
  ::mallopt(M_MMAP_THRESHOLD, largest_block);
  ::mallopt(M_TRIM_THRESHOLD, 2 * largest_block);
}

// The daemon and the runners call this when traffic stops.
inline void release_freed_memory() { ::malloc_trim(0); }

}  // namespace jobmill
