// The signals that the daemon acts on. They are blocked except while its loop runs, so a handler
// never runs on another thread, or while the loop is being made or destroyed.
#pragma once

#include <array>
#include <csignal>

namespace jobmill::app {

inline constexpr std::array kSignals{SIGTERM, SIGINT, SIGHUP, SIGCHLD};

// Call this before any thread starts.
void hold_signals();
void take_signals();

// Holds those that an operator sends. They stay pending through an exec, for the next program.
void hold_orders();

}  // namespace jobmill::app
