// The output of a job that runs here for the cluster. It travels with the outcome, in one message,
// so of much output only the start and the end are kept.
#pragma once

#include <deque>
#include <string>

#include "base/json_object.hpp"

namespace jobmill::cluster {

class GuestOutput {
 public:
  void add(std::string_view piece, std::size_t most_bytes);

  // Adds the members for as much as fits `room`.
  void write(JsonObject& outcome, std::size_t room);

 private:
  void trim(std::size_t most_bytes);

  std::deque<std::string> start_;
  std::deque<std::string> end_;
  std::size_t bytes_ = 0;
  bool has_gap_ = false;
};

}  // namespace jobmill::cluster
