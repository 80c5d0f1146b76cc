// The readers of the file's larger sections.
#pragma once

#include "settings/node.hpp"
#include "settings/settings.hpp"

namespace jobmill::settings {

Environment read_env_file(const Node& node, const Trust& trust);
Resources read_resources(const Node& node);
void read_grant(const Node& node, Grant& grant);
Task read_task(const Node& node, const engine::Supplies& supplies);
commands::Command read_command(const Node& node, const Trust& trust);

// After the commands and the cluster, which its jobs are checked against.
schedules::Schedule read_schedule(const Node& node, const Settings& settings,
                                  const engine::Supplies& supplies);

}  // namespace jobmill::settings
