// Lets a test decide when a job goes on: the job waits until a file exists.
#pragma once

#include <unistd.h>

#include <fstream>
#include <jobmill/task.hpp>

// Appends a line to args.trace, if given, so that a test can count and order the starts.
inline void trace(const nlohmann::json& args, const std::string& line) {
  if (args.contains("trace")) std::ofstream(args["trace"], std::ios::app) << line + "\n";
}

// Waits for args.gate, if given.
inline void pass_gate(const nlohmann::json& args, const jobmill::Task& task) {
  const std::string gate = args.value("gate", "/");
  while (::access(gate.c_str(), F_OK) != 0 && !task.cancelled()) ::usleep(2000);
}
