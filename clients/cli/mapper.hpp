// Runs a job for each line of input, with a bounded number in flight.
#pragma once

#include "cli/line_reader.hpp"
#include "cli/map_jobs.hpp"
#include "cli/map_report.hpp"

namespace jobmill::cli {

struct MapPlan {
  std::string task;
  ObjectText params;  // less the arguments
  ArgumentMaker make_arguments;
  std::string environment;  // members to add to the arguments, from the comma to the last brace
  bool names_variables = false;
  bool durable = false;
  std::size_t in_flight = 4096;
  MapReport::Style style;
};

// Gives the exit code.
int map_lines(client::Connection& connection, LineReader& input, const MapPlan& plan);

}  // namespace jobmill::cli
