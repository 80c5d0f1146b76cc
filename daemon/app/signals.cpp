#include "app/signals.hpp"

#include <span>

namespace jobmill::app {
namespace {

void mask_signals(int how, std::span<const int> numbers) {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : numbers) ::sigaddset(&signals, number);
  ::pthread_sigmask(how, &signals, nullptr);
}

}  // namespace

void hold_signals() { mask_signals(SIG_BLOCK, kSignals); }
void take_signals() { mask_signals(SIG_UNBLOCK, kSignals); }
void hold_orders() { mask_signals(SIG_BLOCK, std::array{SIGTERM, SIGINT, SIGHUP}); }

}  // namespace jobmill::app
