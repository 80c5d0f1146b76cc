#include "pool/bell.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace jobmill::pool {

void Bell::ring() {
  if (has_rung_.exchange(1) == 0) knock();
}

void Bell::knock() const { ::syscall(SYS_futex, &has_rung_, FUTEX_WAKE, 1); }

void Bell::wait(std::optional<Duration> timeout) {
  const auto nanoseconds = timeout.value_or(Duration()).count();
  const timespec length{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
  ::syscall(SYS_futex, &has_rung_, FUTEX_WAIT, 0, timeout ? &length : nullptr);
  has_rung_ = 0;
}

}  // namespace jobmill::pool
