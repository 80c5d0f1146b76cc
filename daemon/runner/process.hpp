// What every runner does as a process, whatever its plugin is written in.
#pragma once

#include "link/frames.hpp"
#include "pool/board.hpp"
#include "pool/report.hpp"
#include "runner/outbox.hpp"

namespace jobmill::runner {

// Call it once the table and the board are mapped.
void become_runner();

[[noreturn]] void kill_descendants_and_exit();

// The start of a kSetup frame.
struct Setup {
  explicit Setup(link::Frame& frame);

  pool::Settings pool;
  Duration kill_grace;
  std::size_t stack_size;
  std::optional<std::uint32_t> row;
  std::string plugin_settings;
};

void send_report(Outbox& outbox, const pool::Report& whole,
                 const std::vector<pool::KindReport>& kinds);

}  // namespace jobmill::runner
