// Ctrl-C and SIGTERM as events to poll for. A second one of a kind ends the program at once.
#pragma once

#include <poll.h>

namespace jobmill::cli {

void catch_interrupts();

// Becomes readable with the first interrupt, and stays so.
pollfd interrupt_event();
bool interrupted();

// Flushes the output and ends the program as the signal would have, so that a shell sees it.
[[noreturn]] void die_by_signal(int number);
void die_if_interrupted();

}  // namespace jobmill::cli
