#include "cli/interrupt.hpp"

#include <sys/eventfd.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>

#include "cli/output.hpp"

namespace jobmill::cli {
namespace {

volatile std::sig_atomic_t caught_signal = 0;
int interrupt_descriptor = -1;

void note_interrupt(int number) {
  caught_signal = number;
  ::eventfd_write(interrupt_descriptor, 1);
}

}  // namespace

void catch_interrupts() {
  interrupt_descriptor = ::eventfd(0, EFD_CLOEXEC);
  for (const int number : {SIGINT, SIGTERM}) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // as in a script's background job
    action.sa_handler = note_interrupt;
    action.sa_flags = static_cast<int>(SA_RESETHAND);
    ::sigaction(number, &action, nullptr);
  }
}

pollfd interrupt_event() { return {interrupt_descriptor, POLLIN, 0}; }

bool interrupted() { return caught_signal != 0; }

void die_by_signal(int number) {
  constexpr int kShellSignalBase = 128;
  show_status("");
  flush();
  ::prctl(PR_SET_DUMPABLE, 0);  // the crash was not this program's
  std::signal(number, SIG_DFL);
  std::raise(number);
  std::_Exit(kShellSignalBase + number);
}

void die_if_interrupted() {
  if (interrupted()) die_by_signal(caught_signal);
}

}  // namespace jobmill::cli
