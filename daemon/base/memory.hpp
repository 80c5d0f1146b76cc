// Memory goes back to the system when traffic stops, and not in between.
#pragma once

#include <malloc.h>

namespace jobmill {

// By default the allocator returns large blocks at once, and each large job faults them in again.
inline void keep_freed_memory(int largest_block) {
  ::mallopt(M_MMAP_THRESHOLD, largest_block);
  ::mallopt(M_TRIM_THRESHOLD, 2 * largest_block);
}

inline void release_freed_memory() { ::malloc_trim(0); }

}  // namespace jobmill
