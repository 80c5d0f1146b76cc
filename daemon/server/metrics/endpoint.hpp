// Serves GET /metrics over HTTP, one request a connection.
#pragma once

#include <string>

#include "io/loop.hpp"

namespace jobmill::metrics {

class Endpoint {
 public:
  using Deliver = std::function<void(std::string text)>;
  using Collect = std::function<void(Deliver)>;

  // Throws std::runtime_error if it cannot listen on "address:port".
  Endpoint(io::Loop& loop, const std::string& listen, Collect collect);
  ~Endpoint();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace jobmill::metrics
