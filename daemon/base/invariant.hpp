// Stops the program where its own reasoning has failed, in every build. To go on with wrong books
// could lose a job or run one twice, while a restart recovers from the store.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace jobmill {

[[noreturn, gnu::cold, gnu::noinline]] inline void abort_for(const char* invariant) {
  std::fprintf(stderr, "jobmill: a bug: it does not hold that %s\n", invariant);
  std::abort();
}

inline void invariant(bool holds, const char* what) {
  if (!holds) [[unlikely]] {
    abort_for(what);
  }
}

}  // namespace jobmill
